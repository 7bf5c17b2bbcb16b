"""How large the models may grow before a feed stops."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from streams.base.model import StreamModel

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SHARE = 4  # an array doubles as it grows, and a save in the background may copy it


class MemoryLimitReached(MemoryError):
    """The models have outgrown their limit. Nothing was dropped."""


def default_limit() -> int:
    """A quarter of the memory that the machine, the container and `ulimit -v` allow."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0) // _SHARE


def check_memory(models: Sequence[StreamModel], limit: int) -> None:
    if (held := sum(model.stats().bytes + model.provenance.bytes_held() for model in models)) > limit:
        raise MemoryLimitReached(
            f"stopped with nothing lost: the model takes {held / 1e6:,.1f} MB, and the limit is "
            f"{limit / 1e6:,.1f} MB. Raise --max-memory (max_memory=), or make a model with "
            "--window TOKENS (window=), which keeps only the latest messages"
        )
