"""Learning and forgetting where the counts are in other processes."""

from collections.abc import Iterator
from contextlib import contextmanager

from streams.base.admission import Admission, Body, Call
from streams.cluster.group import ShardGroup
from streams.provenance.ledger import Ledger
from streams.runtime.interrupts import Uninterrupted


class ShardedAdmission(Admission[Body]):
    """Keeps the driver's ledger in step with the shards. It has no state of its own.

    Nothing is rolled back: after a change that fails half-way the group refuses all calls, and so the model
    that was last saved stays as it is.
    """

    def __init__(self, ledger: Ledger, group: ShardGroup) -> None:
        self.ledger, self.group = ledger, group

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Around a change to both the driver and the shards."""
        with Uninterrupted():
            self.group.check()
            try:
                yield
            except BaseException as error:
                self.group.fail(error)
                raise

    @staticmethod
    def _latest(ids: list[str]) -> dict[str, int]:
        """The number of each id's last message. The earlier ones need not be sent to the shards at all."""
        return {id: number for number, id in enumerate(ids)}

    def _undo(self, call: Call, error: Exception) -> None:
        if call.turns[::2] != call.turns[1::2]:
            self.group.fail(error)
