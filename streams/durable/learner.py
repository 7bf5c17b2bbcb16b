"""`Learner`: the way by which a feed changes its models."""

import threading
from collections.abc import Sequence

from streams.base.model import Portions, StreamModel
from streams.errors import InputError
from streams.journal.change import Change


class Learner:
    """Changes several models in step. A `Checkpoint` is one that also makes the changes last.

    Hold `changing` from working out a change until it is applied, so that no other comes in between.
    """

    def __init__(self, models: Sequence[StreamModel]) -> None:
        self.models = list(models)
        self.changing = threading.RLock()

    def ids_made(self) -> int:
        """Ids are made up from here on, so that one id means one message in all the models."""
        return max(model.provenance.ledger.ids_made for model in self.models)

    def apply(self, changes: Sequence[Change], portions: Portions | None = None) -> list[InputError]:
        """Give each model its change. Return why posts were refused, by the model that refused most."""
        pairs = zip(self.models, changes, strict=True)
        return max([model.apply(change, portions) for model, change in pairs], key=len)
