"""`ShardedCheckpoint`: the lock, the journal and the sources' positions of a sharded model."""

import os
from collections.abc import Callable
from typing import cast

from streams.cluster.model import DRIVER, ShardedModel, make_folder
from streams.durable.checkpoint import Checkpoint


class ShardedCheckpoint(Checkpoint):
    """A `Checkpoint` in a sharded model's folder. `open_model` makes or loads it, once that is locked.

        with ShardedCheckpoint(folder, lambda: ShardedLanguageModel.load(folder)) as checkpoint:
            feed(read("chat.log", follow=True), checkpoint=checkpoint)

    Learning waits while the shards save. Closing it closes the model.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        open_model: Callable[[], ShardedModel],
        every: float = 60.0,
        journal: bool = True,
    ) -> None:
        super().__init__([make_folder(folder) / DRIVER], open_model, every=every, journal=journal)

    def close(self, save: bool = True) -> None:
        with cast(ShardedModel, self.models[0]):
            super().close(save)

    def _start_saving(self, journals: list[tuple[int, bool]]) -> Callable[[], None]:
        self.models[0].write(
            self.paths[0], journals[0]
        )  # not in a forked process, which could not talk to Ray
        return lambda: None
