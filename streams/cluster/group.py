"""The shards of one model, each in a Ray actor.

Ray restarts an actor that dies, but empty. The group then has it load its latest snapshot, and repeats the
changes that were logged since. A snapshot is one file a shard, all with the same random generation in
their names, so writing a new one never touches the one that a saved model names.
"""

import pickle
import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import ray
from ray.exceptions import RayError, RayTaskError

from streams.cluster.connection import ClusterError, check_connected
from streams.cluster.host import Blank, Host, Shard, Worker
from streams.runtime.log import log

Arguments: TypeAlias = tuple[Any, ...]
# A tuple of arguments for each shard in order, or for some shards by number.
ByShard: TypeAlias = Sequence[Arguments] | Mapping[int, Arguments]

MOST_SHARDS = 1024
GENERATION = "[0-9a-f]{16}"
_FILE = re.compile(rf"\.?shard\.({GENERATION})\.\d+(\..{{8}}\.partial)?")
_LOG_BYTES_A_SHARD = 64 << 20
_RECOVERIES = 3  # in one call: a request that kills its worker each time must not be repeated for ever

# Shards reserve no CPU, so that a small cluster runs them slowly rather than never.
_Actor: Any = ray.remote(
    num_cpus=0, scheduling_strategy="SPREAD", max_restarts=-1, max_task_retries=_RECOVERIES
)(Host)


class ShardGroup:
    """Shards that are new, from `arguments`, or else those that were `saved` as that generation."""

    def __init__(
        self,
        shard_class: type[Shard],
        folder: Path,
        count: int,
        arguments: Arguments = (),
        saved: str | None = None,
    ) -> None:
        check_connected()
        self.count = count
        self.bytes_exchanged = 0  # of requests and replies, without Ray's own framing
        self.recoveries = 0
        self.log_limit = count * _LOG_BYTES_A_SHARD  # bytes; a longer log gives way to a snapshot
        self._class, self._folder, self._arguments = shard_class, folder, arguments
        self._saved = self._latest = saved
        self._logs: list[list[tuple[int, bytes]]] = [[] for _ in range(count)]
        self._log_bytes = self._steps = 0
        self._refusal: str | None = None
        self._hosts = [_Actor.remote() for _ in range(count)]
        try:
            self._call({number: self._opening(number) for number in range(count)})
        except BaseException:
            self.close()
            raise

    def change(self, method: str, arguments: ByShard) -> list[Any]:
        """Call a method that changes the shards, on all at once and exactly once. Return their results.

        If it fails, some may have changed and others not, so the group refuses all further calls.
        """
        self.check()
        requests = _requests(method, arguments)
        try:
            if self._log_bytes > self.log_limit:
                self.snapshot()
            self._steps += 1
            replies = self._call({n: ("change", self._steps, request) for n, request in requests.items()})
        except BaseException as error:
            self.fail(error)
            if isinstance(error, Exception):
                raise ClusterError(self._refusal) from error
            raise
        for number, request in requests.items():
            self._logs[number].append((self._steps, request))
            self._log_bytes += len(request) + 128  # and what Python takes for an entry
        return self._opened(requests.values(), replies)

    def ask(self, method: str, arguments: ByShard) -> list[Any]:
        """Call a method that changes nothing. Return the results in the order of `arguments`."""
        requests = _requests(method, arguments)
        replies = self._call({number: ("ask", request) for number, request in requests.items()})
        return self._opened(requests.values(), replies)

    def to_all(self, *arguments: Any) -> list[Arguments]:
        """The same arguments for every shard."""
        return [arguments] * self.count

    def workers(self) -> list[Worker]:
        return self._call(dict.fromkeys(range(self.count), ("worker",)))

    def snapshot(self) -> str:
        """Have every shard write its file, and begin the log anew. Return the generation."""
        generation = secrets.token_hex(8)
        try:
            self._call({number: ("save", self._path(generation, number)) for number in range(self.count)})
            if not all(self._path(generation, number).exists() for number in range(self.count)):
                raise ClusterError(f"{self._folder} must be the same folder on every node")
        except BaseException:
            self._discard(generation)
            raise
        self._discard(self._latest)
        self._latest, self._logs, self._log_bytes = generation, [[] for _ in range(self.count)], 0
        return generation

    def keep(self, generation: str) -> None:
        """Note that a saved model may name this generation, which must therefore outlast the group."""
        self._saved = generation

    def delete_others(self) -> None:
        """Delete all but the kept generation: the rest may hold text that has been forgotten since."""
        for path, generation in self._files():
            if generation != self._saved:
                path.unlink(missing_ok=True)

    def fail(self, error: BaseException) -> None:
        """Refuse all further calls, because a change was left half done."""
        self._refusal = self._refusal or (
            f"a change to the shards failed ({str(error) or type(error).__name__}). "
            f"{self._folder} holds the model as it was last saved: load it again"
        )

    def check(self) -> None:
        if self._refusal:
            raise ClusterError(self._refusal)

    def close(self) -> None:
        hosts, self._hosts, self._refusal = self._hosts, [], "the model is closed"
        for host in hosts if ray.is_initialized() else ():
            ray.kill(host)
        self._discard(self._latest)

    def _call(self, calls: Mapping[int, Arguments]) -> list[Any]:
        """Each call is the name of a method of `Host`, and its arguments."""
        self.check()
        pending = {number: self._send(number, call) for number, call in calls.items()}
        results, errors = [], []
        for number, call in calls.items():
            try:
                results.append(self._result(number, call, pending[number]))
            except Exception as error:  # wait for the others, which may be writing files
                errors.append(error)
        if errors:
            raise errors[0]
        return results

    def _result(self, number: int, call: Arguments, pending: Any) -> Any:
        for attempt in range(1 + _RECOVERIES):
            try:
                return self._recover(number, call) if attempt else _wait(pending)
            except Blank:
                continue
        raise ClusterError(f"the worker of shard {number} keeps dying, perhaps for lack of memory")

    def _recover(self, number: int, call: Arguments) -> Any:
        self.recoveries += 1
        log.warning("The worker of shard %d has died. It comes back from its checkpoint.", number)
        try:
            _wait(self._send(number, self._opening(number)))
            for step, request in self._logs[number]:
                _wait(self._send(number, ("change", step, request)))
        except Blank:
            raise
        except BaseException as error:  # the shard may be behind the others
            self.fail(error)
            raise
        return _wait(self._send(number, call))

    def _opening(self, number: int) -> Arguments:
        if self._latest is None:
            return "make", self._class, self._folder, (number, self.count, *self._arguments)
        return "load", self._class, self._path(self._latest, number)

    def _send(self, number: int, call: Arguments) -> Any:
        return getattr(self._hosts[number], call[0]).remote(*call[1:])

    def _opened(self, requests: Iterable[bytes], replies: list[bytes]) -> list[Any]:
        self.bytes_exchanged += sum(map(len, requests)) + sum(map(len, replies))
        return list(map(pickle.loads, replies))

    def _path(self, generation: str, number: int) -> Path:
        return self._folder / f"shard.{generation}.{number}"

    def _files(self) -> list[tuple[Path, str]]:
        return [(path, match[1]) for path in self._folder.glob("*") if (match := _FILE.fullmatch(path.name))]

    def _discard(self, unwanted: str | None) -> None:
        for path, generation in self._files():
            if generation == unwanted != self._saved:
                path.unlink(missing_ok=True)


def _requests(method: str, arguments: ByShard) -> dict[int, bytes]:
    numbered = arguments.items() if isinstance(arguments, Mapping) else enumerate(arguments)
    return {number: pickle.dumps((method, own), pickle.HIGHEST_PROTOCOL) for number, own in numbered}


def _wait(pending: Any) -> Any:
    try:
        return ray.get(pending)
    except RayTaskError as error:
        raise error.cause from None
    except RayError as error:
        raise ClusterError(f"Ray has lost a shard: {error}") from error
