"""`ShardedCheckpoint`: the lock, the journal and the sources' positions of a sharded model."""

import os
from collections.abc import Callable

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
        self._opened.callback(self.models[0].close)

    def save(self) -> None:
        # Not in a forked process, which could not talk to Ray.
        with self._saving, self._changing:
            if self._torn:
                return
            segment = self._note_progress()
            self.models[0].save_as_writer()
            self._journal.discard(before=segment)
            self._unsaved, self.failure = False, None
