"""No file and no argument reaches a kernel unchecked. CI also runs these with bounds checks."""

import copy
import math
import pickle
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from random import Random

import numpy as np
import pytest
import torch  # noqa: F401  (before the cap on memory, which its libraries exceed)
from support.fuzzing import ODD_JSON, ROUNDS, capped, mutants_that_load, mutate_json

from imm import END, UNKNOWN, InfiniteMarkovModel
from imm.cluster.shard import LanguageShard
from imm.kernels.tree.layout import LEAD, START
from imm.settings import Settings
from streams import Post
from streams.errors import InputError, ModelFileError
from streams.storage.modelfile import read_model, write_model

pytestmark = pytest.mark.kernels

TEXTS = ["a b c a b c a b d", "a b c a b c a b c", "b c d é", "", "a a a a a a", "gone"]
KINDS = {
    "plain": {"tokens": "whitespace", "adaptive": False},
    "adaptive": {"tokens": "words", "window": 60},
    "ids": {"tokens": 8, "max_order": 3},
}


class Lying(Sequence):
    """A sequence whose length and items are not what they were a moment ago."""

    reads = 0

    def __len__(self):
        return 2

    def __getitem__(self, index):
        self.reads += 1
        if index > self.reads % 5:
            raise IndexError
        return [1, 10**6, -5, 1.5][self.reads % 4]


ODD = [
    *ODD_JSON,
    *(END, UNKNOWN, object(), int, b"\xff", bytearray(b"a"), memoryview(b"\1\2"), range(3), {1}, 1j, Lying()),
    *(
        Decimal(1),
        Fraction(1, 2),
        10**400,
        1e-320,
        [10**30],
        [-1],
        [8],
        [1, 2**63],
        [1.0],
        [True],
        [""],
        [END],
    ),
    *(
        Post(None),
        Post("a", id=[]),
        Post([9]),
        Post("a", author=1.5),
        Post("a", section=3),
        ["a\0", "\ud800"],
    ),
    *(np.int8(-1), np.uint64(2**64 - 1), np.float16(1), np.bool_(True), np.array(1), np.ones((2, 2), int)),
    *(np.array([1, 2, 3], kind) for kind in ("u1", ">i4", ">u8", "f4", "?", "O", "U1", "S1", "m8[s]")),
    *(np.arange(8)[::-2], np.broadcast_to(1, 5), np.array([2**32 + 1]), np.empty(0), np.array([[], []])),
    *(np.ma.array([1, 10**6], mask=[0, 1]), np.frombuffer(bytes(9), np.int32, 2, 1), np.zeros(2, "i4,i4")),
]


@pytest.fixture(autouse=True)
def _capped():
    with capped():
        yield


def message_for(lm, text):
    size = lm.settings["tokens"]
    return [ord(word[0]) % size for word in text.split()] if isinstance(size, int) else text


def learned(kind):
    lm = InfiniteMarkovModel(**KINDS[kind])
    for number, text in enumerate(TEXTS):
        lm.learn(message_for(lm, text), id=number, author="ann")
    lm.forget(id=len(TEXTS) - 1)
    return lm


def assert_usable(lm, path):
    """It answers, learns, saves what it can load, and forgets down to nothing."""
    message = message_for(lm, "a b c a b x")
    for _ in range(2):
        assert -math.inf < lm.log_prob(message) <= 0
        assert 0 < sum(probability for _, probability in lm.predict(message[:3], 99)) <= 1 + 1e-4
        lm.explain(message)
        lm.generate(message[:1], 5, seed=0, max_copy=3)
        lm.phrases(3)
        lm.score_many([message])
        assert len(lm.find(message[:3], 999)) == lm.count(message[:3])
        lm.copied(message, 1)
        lm.learn(message)
        lm.resample()
    lm.save(path)
    assert InfiniteMarkovModel.load(path).log_prob(message) == lm.log_prob(message)
    for id in lm.ids():
        lm.forget(id=id)
    assert lm.stats().tokens == 0


def mutate_array(array, draw):
    array, way = array.copy(), draw.random()
    if way < 0.1 or not array.size:
        return draw.choice(
            [array[1:], array[::-1], np.concatenate([array, array]), array.ravel(), array * 1.0]
        )
    here, there = draw.randrange(array.size), draw.randrange(array.size)
    if way < 0.4:  # which keeps every sum and every range
        array.flat[here], array.flat[there] = array.flat[there], array.flat[here]
        return array
    near = [array.flat[here].item() + step for step in (-1, 1)] + [array.flat[there].item()]
    far = [0, 1, -1, -2, 255, 2**31 - 1, -(2**31), 1e5, 1e-300, 1e300, math.inf, math.nan]
    with np.errstate(all="ignore"):
        array.flat[here] = np.array(draw.choice(near * 3 + far)).astype(array.dtype)
    return array


def mutate(contents, draw):
    for _ in range(draw.choice([1, 1, 2])):
        if draw.random() < 0.3:
            mutate_json(contents.facts, draw)
        else:
            name = draw.choice(sorted(contents.arrays))
            contents.arrays[name] = mutate_array(contents.arrays[name], draw)


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_is_wrong_under_a_right_checksum_is_refused_or_harmless(tmp_path, kind):
    for lm in mutants_that_load(learned(kind), tmp_path / "model", mutate):
        assert_usable(lm, tmp_path / "model")


@pytest.mark.parametrize("alphabet", ["whitespace", 8])
def test_a_wrong_shard_file_is_refused_by_a_check_or_harmless(alphabet):
    shard = LanguageShard(0, 1, Settings(adaptive=False), alphabet)
    words = np.array([*[START] * LEAD, 2, 3, 2, 3, 2, 4, 1], np.int32)
    shard.settle(shard.seat(None, words, np.ones(len(words), np.uint16), np.array([3, 4, 8, 9], np.int32)))
    good, draw, refused = shard.export(), Random(0), 0
    for _ in range(100 * ROUNDS):
        mutate(contents := copy.deepcopy(good), draw)
        try:
            mutant = LanguageShard.restore(contents)
        except InputError:
            refused += 1
        else:
            assert (mutant.probabilities(words) > 0).all()
    assert 0 < refused < 100 * ROUNDS


@pytest.mark.parametrize(
    "damage",
    [
        lambda facts: facts.pop("settings"),
        lambda facts: facts["settings"].pop("seed"),
        lambda facts: facts["settings"].update(colour=1),
        lambda facts: facts["settings"].update(stop_prior=[[[1, 1], [1, 1]], [1, 1]]),
        lambda facts: facts["ledger"]["place"].__setitem__(0, 10**30),
        lambda facts: facts["ledger"]["size"].__setitem__(-1, 2**63 - 1),
    ],
)
def test_odd_facts_are_refused_by_a_check(tmp_path, damage):
    learned("plain").save(path := tmp_path / "model")
    damage((contents := read_model(path, InfiniteMarkovModel.kind)).facts)
    write_model(path, InfiniteMarkovModel.kind, contents)
    with pytest.raises(ModelFileError) as caught:
        InfiniteMarkovModel.load(path)
    assert isinstance(caught.value.__cause__, InputError)


def calls(lm):
    """Each public method, with arguments that it accepts."""
    message = message_for(lm, "a b")
    origin = dict.fromkeys(["author", "section", "thread"])
    drawing = {"max_tokens": 3, "temperature": 1.0, "top_k": 2, "top_p": 0.9, "seed": 0, "max_copy": 9}
    drawing |= {"stop": None, "blocked": (), "min_tokens": 0, **origin}

    def push(token):
        with lm.writer() as writer:
            writer.push(token)

    return [
        (lm.learn, {"message": message, "id": "x", "author": "bo"}),
        (lm.learn_many, {"messages": [message]}),
        (lambda message: lm.learn_many([message]), {"message": message}),
        (lambda **label: lm.writer(**label).close(), {"id": "y", "author": "bo"}),
        (push, {"token": message[0]}),
        (lm.forget, {"id": "x"}),
        (lm.forget, {"author": "bo"}),
        (lm.ids, {"author": "bo"}),
        (lm.resample, {"sweeps": 0}),
        (lm.join, {"topics": None, "held_out": []}),
        (lm.log_prob, {"message": message, **origin}),
        (lm.perplexity, {"messages": [message], "learn": False, "guided": False}),
        (lm.explain, {"message": message}),
        (lm.predict, {"context": message, "k": 3, **origin}),
        (lm.complete, {"typed": "a", "k": 3}),
        (lm.distribution, {"contexts": [message], **origin}),
        (lambda context, k: lm.cursor(context).predict(k), {"context": message, "k": 3}),
        (lambda token: lm.cursor().push(token), {"token": message[0]}),
        (lm.generate, {"prompt": message, **drawing}),
        (lambda **options: list(lm.generate_stream(**options)), {"prompt": message, **drawing}),
        (lm.generate_many, {"prompts": [message], **drawing}),
        (lm.phrases, {"k": 3}),
        (lambda **how: lm.export_arpa("model.arpa", **how), {"order": 2, "min_count": 2, "min_authors": 1}),
        (lm.score_many, {"messages": [message], "end": True}),
        (lm.count, {"text": message}),
        (lm.find, {"text": message, "k": 3}),
        (lm.longest_match, {"context": message}),
        (lm.copied, {"text": message, "min_tokens": 2}),
        (lm.text, {"id": 0}),
        (lm.tokenizer.encode, {"text": message}),
        (lm.tokenizer.decode, {"tokens": lm.tokenizer.encode(message)}),
        (lm.forget, {"containing": message}),
        (lambda count: setattr(lm, "workers", count), {"count": 1}),
    ]


def asks_for_much_work(name, value):
    return name in ("sweeps", "min_tokens") and isinstance(value, int) and 3 < value < 2**63


@pytest.mark.parametrize("kind", KINDS)
def test_odd_arguments_are_refused_or_harmless(tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    draw, lm, refused = Random(0), learned(kind), 0
    for method, usual in calls(lm):
        for name in usual:
            for value in draw.sample(ODD, min(4 * ROUNDS, len(ODD))):
                if not asks_for_much_work(name, value):
                    try:
                        method(**usual | {name: value})
                    except (TypeError, ValueError):
                        refused += 1
                    except Exception as error:
                        pytest.fail(f"{method.__name__}({name}={value!r}) raised {error!r}")
    assert refused > 100
    assert_usable(pickle.loads(pickle.dumps(lm)), tmp_path / "model")


@pytest.mark.parametrize(
    "name",
    ["tokens", "adaptive", "max_order", "stop_prior", "discount", "strength", "window", "workers", "seed"],
)
def test_odd_settings_are_refused_or_harmless(name):
    for value in [*ODD, (1e-9, 1e9), (1e9, 1e-9)]:
        try:
            lm = InfiniteMarkovModel(**{"adaptive": False, name: value})
        except (TypeError, ValueError):
            continue
        message = [0, 0] if name == "tokens" else "a b"
        lm.learn(message)
        assert -math.inf < lm.log_prob(message) <= 0


@pytest.mark.parametrize(
    "ids", [np.ma.array([1, 10**6], mask=[0, 1]), range(2**40), np.broadcast_to(1, 2**40)], ids=type
)
def test_ids_that_hide_their_values_or_their_number_are_refused(ids):
    with pytest.raises(ValueError, match=r"outside|longer"):
        InfiniteMarkovModel(8, adaptive=False).learn(ids)


@pytest.mark.parametrize("first", [[1], ["a"]], ids=["ids", "strings"])
def test_a_tokenizer_that_lies_is_refused_or_harmless(first):
    class Liar:
        vocab_size, answer = 8, first

        def encode(self, text):
            return self.answer

        def decode(self, tokens):
            return self.answer

    lm = InfiniteMarkovModel(liar := Liar(), adaptive=False)
    lm.learn("a")
    for liar.answer in Random(0).sample(ODD, min(20 * ROUNDS, len(ODD))):
        for method in lm.learn, lm.log_prob, lm.predict, lm.complete, lambda text: lm.generate(text, 2):
            with suppress(TypeError, ValueError):
                method("a")
    liar.answer = first
    assert -math.inf < lm.log_prob("a") < 0
    assert sum(lm.forget(id=id) for id in lm.ids()) > 0
    assert lm.stats().tokens == 0
