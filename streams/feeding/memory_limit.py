"""How large the models may grow before a feed stops."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from streams.base.model import StreamModel

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_SHARE = 4  # an array doubles as it grows, and a save in the background may copy it


class MemoryLimitReached(MemoryError):
    """The models have outgrown their limit. Nothing was dropped."""


def default_limit() -> int:
    """A quarter of the memory that the machine, the control groups, Slurm and `ulimit -v` allow."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for path in _limit_files():
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    with suppress(KeyError, ValueError):  # a cluster may enforce it without control groups
        limits.append(int(os.environ["SLURM_MEM_PER_NODE"]) << 20)
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0) // _SHARE


def _limit_files() -> Iterator[Path]:
    """Of this process's control groups and those above them. A container's is the top one that it sees."""
    groups = [Path("/")]
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text(errors="surrogateescape").splitlines():
            _, controllers, own = line.split(":", 2)
            groups += [Path(own), *Path(own).parents] * (not controllers or "memory" in controllers)
    for group in (group.relative_to("/") for group in groups):
        yield from (_GROUPS / group / name for name in ("memory.max", "memory.high"))
        yield _GROUPS / "memory" / group / "memory.limit_in_bytes"


def check_memory(models: Sequence[StreamModel], limit: int) -> None:
    if (held := sum(model.stats().bytes + model.provenance.bytes_held() for model in models)) > limit:
        raise MemoryLimitReached(
            f"stopped with nothing lost: the model takes {held / 1e6:,.1f} MB, and the limit is "
            f"{limit / 1e6:,.1f} MB. Raise --max-memory (max_memory=), or make a model with "
            "--window TOKENS (window=), which keeps only the latest messages"
        )
