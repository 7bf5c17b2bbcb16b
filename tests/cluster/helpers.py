import os
import signal

import numpy as np

from streams.storage.modelfile import Contents


def kill_worker(group, number):
    os.kill(group.workers()[number].pid, signal.SIGKILL)


def on_disk(folder, data):
    return any(data in path.read_bytes() for path in folder.iterdir())


class ListShard:
    """Shows every change that it was given, in order."""

    kind = "ListShard"

    def __init__(self, number, count):
        self.values = [number]

    def append(self, value, fuse=None):
        """Die just after the change, once, if the file `fuse` exists."""
        self.values.append(int(value))
        if fuse and fuse.exists():
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return len(self.values)

    def held(self):
        return self.values

    def export(self):
        return Contents({}, {"values": np.array(self.values)})

    @classmethod
    def restore(cls, contents):
        shard = cls(0, 0)
        shard.values = contents.array("values", np.int64).tolist()
        return shard
