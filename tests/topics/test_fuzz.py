"""No model file reaches a kernel unchecked. CI also runs this with bounds checks."""

import json
import math
import pickle
from random import Random

import numpy as np
import pytest
import torch  # noqa: F401  (before the cap on memory, which its libraries exceed)
from support.contracts import reloaded, saved_bytes
from support.fuzzing import ROUNDS, capped, mutants_that_load, mutate_json

from athdp import ATHDP
from athdp.forum.checked_post import checked
from streams import ModelFileError, Post
from streams.errors import BadValue, InputError
from streams.storage.modelfile import Contents, damage_reported
from topics.recount import check_counts

pytestmark = pytest.mark.kernels

POSTS = [
    Post("1 2 3 1 2", "a", "ann", "s", "t", 1e9),
    Post("2 2 4", "b", "bo", "s", "t"),
    Post("5 1", "c", "ann", "s/u"),
    Post("", "d", None, "v", "t"),
    Post("3 3 1", "e"),
    Post("6 7", "gone", "cy", "w"),
]
KINDS = {
    "style": {"tokens": "whitespace"},
    "paper": {
        "tokens": "whitespace",
        "style": False,
        "author_weight": 1,
        "documents": "threads",
        "window": 30,
    },
    "ids": {"tokens": 9, "style": False},
}


@pytest.fixture(autouse=True)
def _capped():
    with capped():
        yield


def message_for(model, post):
    return list(map(int, post.text.split())) if isinstance(model.settings["tokens"], int) else post


def mutate(contents, draw):
    for _ in range(draw.choice([1, 1, 2])):
        if draw.random() < 0.3:
            mutate_json(contents.facts, draw)
        else:
            mutate_table(contents.arrays, draw)


def mutate_table(arrays, draw):
    """Change one cell, or the same row in all the columns of a table, which keeps them in step."""
    name = draw.choice(sorted(name for name in arrays if len(arrays[name])))
    table, rows = name.partition(".")[0], len(arrays[name])
    here, there, order = draw.randrange(rows), draw.randrange(rows), list(range(rows))
    if draw.random() < 0.6:
        array, cell = arrays[name].copy(), draw.randrange(arrays[name].size)
        old = array.flat[cell].item()
        values = [old - 1, old + 1, draw.choice(array.ravel()), 0] * 3 + [-1, 2**31 - 1, 1e300, math.nan]
        with np.errstate(all="ignore"):
            array.flat[cell], arrays[name] = np.array(draw.choice(values)).astype(array.dtype), array
        return
    order[here], order[there] = there, here
    order = draw.choice([order, order, [row for row in range(rows) if row != here], [*range(rows), here]])
    in_step = [other for other in arrays if other.startswith(table) and len(arrays[other]) == rows]
    for other in draw.choice([[name], in_step]):
        arrays[other] = arrays[other][order]


def assert_sound(model):
    """Its counts add up, it answers, learns, saves what it can load, and forgets down to nothing."""
    check_counts(model)
    message = message_for(model, Post("1 2 8", "new", "bo", "s", "t"))
    assert 1 <= model.perplexity([message]) < math.inf
    assert sum(topic.weight for topic in model.topics()) == pytest.approx(1)
    assert sum(chance for _, chance in model.attribute([message], 9)[0]) == pytest.approx(1)
    assert len(set(model.sections())) == len(model.sections())
    assert all(model.section_topics(post.section) for post in model.posts() if post.tokens)
    model.learn(message)
    model.resample()
    assert saved_bytes(reloaded(model)) == saved_bytes(model)
    for post in model.posts():
        model.forget(post.id)
    check_counts(model)
    assert model.stats().nodes == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_is_wrong_under_a_right_checksum_is_refused_or_sound(tmp_path, kind):
    model = ATHDP(concentration=3, revisits=1, **KINDS[kind])
    model.learn_many(message_for(model, post) for post in POSTS)
    model.forget(model.posts()[-1].id)
    for mutant in mutants_that_load(model, tmp_path / "model", mutate):
        assert_sound(mutant)


def test_a_shard_that_is_wrong_is_refused_or_harmless():
    shard_class = pytest.importorskip("athdp.cluster.shard").TopicShard
    draw, plain, refused = Random(0), ATHDP("whitespace", style=False, concentration=3), 0
    posts = [checked(plain.tokenizer, post) for post in POSTS]
    shard, other = (shard_class(number, 2, plain._settings, None) for number in range(2))
    shard.learn_round(posts[:3])
    shard.apply([other.learn_round(posts[2:])[0]])
    good = pickle.dumps(shard.export())
    for _ in range(25 * ROUNDS):
        mutate(contents := pickle.loads(good), draw)
        try:
            with damage_reported("shard"):
                shard = shard_class.restore(contents)
        except ModelFileError:
            refused += 1
            continue
        shard.learn_round(posts)
        shard.sweep(0, 1)
        assert -math.inf < shard.completion(posts)[0] < 0
        shard.forget_all(list(shard._ledger.entries))
        assert shard.answer("stats").tokens == 0
    assert 0 < refused < 25 * ROUNDS


@pytest.mark.parametrize("is_shard", [False, True])
def test_every_missing_or_odd_fact_of_a_forum_is_refused_by_a_check_or_accepted(is_shard):
    """Any exception but an InputError would be taken for a fault of the program."""
    model = ATHDP("whitespace", style=False, revisits=0)
    model.learn_many(POSTS[:2])
    good, restore = model._contents(), lambda contents: ATHDP.from_contents(contents, model.tokenizer)
    if is_shard:
        shard = pytest.importorskip("athdp.cluster.shard").TopicShard(0, 2, model._settings, None)
        shard.learn_round([checked(model.tokenizer, post) for post in POSTS[:2]])
        good, restore = shard.export(), shard.restore
    shared = {name: good.facts.pop(name) for name in ("tokenizer", "ledger", "notes")}
    facts, draw, refused = json.dumps(good.facts), Random(0), 0
    for _ in range(tries := 100 * ROUNDS):
        mutate_json(mutant := json.loads(facts), draw)
        try:
            restore(Contents(mutant | shared, good.arrays))
        except InputError:
            refused += 1
    assert tries / 2 < refused < tries


@pytest.mark.parametrize("name", ["", "a/b"])
def test_a_section_that_no_path_can_name_is_refused(name):
    model = ATHDP(revisits=0, style=False)
    model.learn(Post("tea", section="kitchen"))
    contents = model._contents()
    contents.facts["names"] = [name]
    with pytest.raises(ValueError, match="a section's name"):
        ATHDP.from_contents(contents, model.tokenizer)


@pytest.mark.parametrize(
    "spelling", [b"x", b"9", b"07", "²".encode(), "٧".encode(), pytest.param(b"7" * 5000, id="long")]
)
def test_a_word_that_is_no_id_of_the_vocabulary_is_refused(spelling):
    model = ATHDP(9, revisits=0, style=False)
    model.learn([7])
    contents = model._contents()
    contents.arrays["words.text"] = np.frombuffer(spelling, np.uint8)
    with pytest.raises(BadValue, match="an id"):
        ATHDP.from_contents(contents, model.tokenizer)
