"""`Learner`: the way by which a feed changes its models."""

import threading
from collections.abc import Iterator, Sequence

from streams.base.model import Portions, StreamModel
from streams.errors import InputError
from streams.events import Event, Post
from streams.journal.change import Change
from streams.provenance.ledger import made_id


class Learner:
    """Changes several models in step. A `Checkpoint` is one that also makes the changes last.

    Hold `changing` from working out a change until it is applied, so that no other comes in between.
    """

    def __init__(self, models: Sequence[StreamModel]) -> None:
        self.models = list(models)
        self.changing = threading.RLock()

    def made_ids(self, events: Sequence[Event] = ()) -> Iterator[tuple[int, str]]:
        """Ids, each with its number, that are free in all the models and among these events.

        So one id means one message in all of them. Each is reserved at once, since another thread may call
        `learn` before the change is applied. `Change.ids_made` must note the last number used.
        """
        ledgers = [model.provenance.ledger for model in self.models]
        given = {event.id for event in events if isinstance(event, Post) and isinstance(event.id, str)}
        taken, made = (*(ledger.entries for ledger in ledgers), given), max(it.ids_made for it in ledgers)
        locks = [model.reading() for model in self.models]
        while True:
            with locks[0]:
                made, id = made_id(taken, max(made, ledgers[0].ids_made))
                ledgers[0].ids_made = made
            for lock, ledger in zip(locks[1:], ledgers[1:], strict=True):
                with lock:
                    ledger.ids_made = max(made, ledger.ids_made)
            yield made, id

    def apply(self, changes: Sequence[Change], portions: Portions | None = None) -> list[InputError]:
        """Give each model its change. Return why posts were refused, by the model that refused most."""
        pairs = zip(self.models, changes, strict=True)
        return max([model.apply(change, portions) for model, change in pairs], key=len)
