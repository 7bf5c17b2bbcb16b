import pickle
from contextlib import closing

from imm import InfiniteMarkovModel
from imm.server.live import LiveModel
from serving.served import LINES
from streams import Checkpoint, Post


def test_warming_up_makes_room_for_the_first_message_and_changes_nothing(tmp_path):
    first = InfiniteMarkovModel(window=200)
    first.learn_many(LINES * 9)
    first.save(tmp_path / "notes.imm")
    with Checkpoint(tmp_path / "notes.imm", InfiniteMarkovModel(window=200)) as checkpoint:
        (lm,) = checkpoint.models
        twin, loaded = pickle.loads(pickle.dumps(lm)), lm.stats().bytes
        with closing(LiveModel(lm, "notes", checkpoint)) as live:
            live.warm_up()
            warm = lm.stats().bytes
            assert pickle.dumps(lm) == pickle.dumps(twin)
            checkpoint.learn(Post("See you soon.", "1"))
            assert lm.stats().bytes - warm < 1000 < warm - loaded
