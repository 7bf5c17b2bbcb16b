"""Search, against a scan of the messages that the model should hold."""

import random

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support.contracts import ODD_TEXTS, reloaded, saved_bytes

from imm import Copy, InfiniteMarkovModel, Match
from language.corpora import BOOK, TEA
from streams import Post
from streams.errors import InputError

TOKENS = st.lists(st.integers(0, 2), max_size=14)
IDS = st.sampled_from("pqrstu")


def starts_in(tokens, phrase):
    return [at for at in range(len(tokens)) if phrase and tokens[at : at + len(phrase)] == phrase]


class Searching(RuleBasedStateMachine):
    """A token is one letter or one id, so that offsets in `text` count tokens."""

    @initialize(tokens=st.sampled_from(["chars", 4]), window=st.sampled_from([None, 12, 40]))
    def start(self, tokens, window):
        self.lm, self.window = InfiniteMarkovModel(tokens, adaptive=False, window=window), window
        self.spell = list if tokens == 4 else lambda ids: "".join("abcd"[id] for id in ids)
        self.learned, self.writers = {}, {}

    def scan(self, phrase):
        return [
            Match(id, id.upper(), at, at + len(phrase))
            for id in reversed(self.lm.ids())
            for at in reversed(starts_in(self.lm.text(id), self.spell(phrase)))
        ]

    @rule(messages=st.lists(st.tuples(IDS, TOKENS), min_size=1, max_size=4))
    def learn(self, messages):
        self.lm.learn_many([Post(self.spell(tokens), id, id.upper()) for id, tokens in messages])
        self.learned |= messages

    @rule(id=st.sampled_from("vw"), tokens=TOKENS)
    def write(self, id, tokens):
        if id not in self.writers:
            self.writers[id], self.learned[id] = self.lm.writer(id, id.upper()), []
        for token in tokens:
            self.learned[id] = [*self.learned[id] * (id in self.lm), token]
            self.writers[id].push(self.spell([token])[0])

    @precondition(lambda self: self.writers)
    @rule()
    def close(self):
        self.writers.popitem()[1].close()

    @rule(id=IDS | st.just("v"))
    def forget(self, id):
        self.lm.forget(id=id)

    @rule(phrase=st.lists(st.integers(0, 3), min_size=1, max_size=4))
    def forget_containing(self, phrase):
        before, holders = self.lm.ids(), {match.id for match in self.scan(phrase)}
        assert self.lm.forget(containing=self.spell(phrase)) == len(holders)
        assert self.lm.ids() == [id for id in before if id not in holders]

    @rule()
    def reload(self):
        self.lm, self.writers = reloaded(self.lm), {}

    @rule(phrase=TOKENS, k=st.integers(0, 3))
    def ask(self, phrase, k):
        for some in phrase[:1], phrase[:2], phrase[:4], [3, *phrase]:
            matches, text = self.scan(some), self.spell(some)
            assert self.lm.count(text) == len(matches)
            assert (self.lm.find(text, k), self.lm.find(text, 999)) == (matches[:k], matches)
        endings = (self.scan(phrase[at:]) for at in range(len(phrase)))
        assert self.lm.longest_match(self.spell(phrase)) == next(filter(None, endings), [None])[0]

    @rule(text=TOKENS, least=st.integers(1, 4))
    def copied(self, text, least):
        spans = [(start, end) for start in range(len(text)) for end in range(start + least, len(text) + 1)]
        found = {
            (start, end): matches[0].id for start, end in spans if (matches := self.scan(text[start:end]))
        }
        assert self.lm.copied(self.spell(text), least) == [
            Copy(start, end, id)
            for (start, end), id in found.items()
            if (start - 1, end) not in found and (start, end + 1) not in found
        ]

    @invariant()
    def texts_are_as_learned(self):
        for id in self.lm.ids():
            text, whole = self.lm.text(id), self.spell(self.learned[id])
            assert text == (whole[len(whole) - len(text) :] if self.window else whole)


TestSearching = Searching.TestCase
TestSearching.settings = settings(stateful_step_count=25)


@pytest.mark.parametrize(
    ("window", "steps"), [pytest.param(90, 8, marks=pytest.mark.kernels), (None, 120), (700, 120)]
)
def test_the_index_keeps_up_with_a_long_stream(window, steps):
    lm, draw = InfiniteMarkovModel(5, adaptive=False, window=window), random.Random(0)
    writers = [lm.writer(), lm.writer()]
    for step in range(steps):
        lm.learn(draw.choices(range(5), k=20), id=draw.randrange(60))
        draw.choice(writers).push(draw.randrange(5))
        if step % 3:
            phrase = draw.choices(range(5), k=draw.randint(1, 3))
            found = [(id, at) for id in lm.ids() for at in starts_in(lm.text(id), phrase)]
            assert lm.count(phrase) == len(found)
            assert [(match.id, match.start) for match in lm.find(phrase, 9999)] == found[::-1]


@pytest.mark.parametrize("tokens", ["words", "chars", "bytes"])
def test_a_message_comes_back_as_written_and_offsets_count_characters(tokens):
    lm, texts = InfiniteMarkovModel(tokens, adaptive=False), [" Söö  «tëa»,\n日本 tëa!\n", *ODD_TEXTS]
    ids = [lm.learn(text, author="ann") for text in texts]
    assert [lm.text(id) for id, text in zip(ids, texts, strict=True) if text.strip()] == [
        text for text in texts if text.strip()
    ]
    assert lm.find("tëa") == [Match(ids[0], "ann", 16, 19), Match(ids[0], "ann", 7, 10)]
    assert lm.copied("ää«tëa»ß", 3) == [Copy(2, 7, ids[0])]


def test_bytes_that_are_no_text_stay_bytes():
    lm = InfiniteMarkovModel("bytes", adaptive=False)
    id = lm.learn(b"\xff\xc3\xa4 tea")
    assert (lm.text(id), lm.find("tea")) == (b"\xff\xc3\xa4 tea", [Match(id, None, 4, 7)])


class Lowered:
    """A tokenizer that tells no offsets, and loses case and spacing."""

    vocab_size, words = 6, ("a", "b", "the", "tea", "is", "hot")

    def encode(self, text):
        return [self.words.index(word) for word in text.lower().split()]

    def decode(self, ids):
        return " ".join(self.words[id] for id in ids)


def word_pieces():
    tokenizers = pytest.importorskip("tokenizers")
    pieces = {piece: id for id, piece in enumerate(["[UNK]", "the", "te", "##a", "is", "hot"])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(pieces))
    tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.decoder = tokenizers.decoders.WordPiece()
    return tokenizer


@pytest.mark.parametrize("make", [Lowered, word_pieces])
def test_offsets_with_a_tokenizer_of_the_callers(make):
    lm = InfiniteMarkovModel(make(), adaptive=False)
    id = lm.learn("The tea  is hot")
    assert (lm.text(id), lm.find("tea is")) == ("the tea is hot", [Match(id, None, 4, 10)])
    assert lm.copied("hot  TEA\n is the", 2) == [Copy(5, 12, id)]
    assert lm.tokenizer.decode(lm.tokenizer.encode("The  tea")) == "the tea"


def test_a_search_changes_nothing_and_its_index_is_counted():
    lm = InfiniteMarkovModel(adaptive=False)
    lm.learn_many(BOOK)
    saved, (_, tokens, _, before, _) = saved_bytes(lm), lm.stats()
    assert len(lm.find("of the", 5)) == 5
    assert 4 < (lm.stats().bytes - before) / tokens <= 12
    assert saved_bytes(lm) == saved


@pytest.mark.parametrize("tokens", ["words", "bytes"])
def test_a_failed_call_does_not_bring_back_a_phrase_that_was_forgotten_meanwhile(tokens, monkeypatch):
    def portions(items, workers):
        yield items
        lm.forget(containing="the key")
        raise MemoryError

    lm = InfiniteMarkovModel(tokens, adaptive=False)
    lm.learn_many([Post("see the key", "secret"), Post("see the tea", "other")])
    monkeypatch.setattr(lm._admission, "portions", portions)
    with pytest.raises(MemoryError):
        lm.learn_many([Post("an edit", "secret"), Post("an edit", "other")])
    assert list(map(lm.text, lm.ids())) == ["see the tea"]


def test_one_token_repeated_takes_linear_time():
    lm, text = InfiniteMarkovModel("whitespace", adaptive=False, max_order=3), "a " * 100_000
    id = lm.learn(text)
    assert lm.count("a a a") == 99_998
    assert lm.longest_match(f"b {text}") == Match(id, None, 0, 199_999)
    assert lm.copied(text) == [Copy(0, 199_999, id)]


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda lm: lm.forget(containing=""), "containing is empty"),
        (lambda lm: lm.forget(containing=" \n"), "containing is empty"),
        (lambda lm: lm.forget(author="ann", containing="tea"), "exactly one"),
        (lambda lm: lm.text("nobody"), "no message with the id 'nobody'"),
        (lambda lm: lm.count(None), "text"),
        (lambda lm: lm.find("tea", -1), "k"),
        (lambda lm: lm.copied("tea", 0), "min_tokens"),
        (lambda lm: lm.tokenizer.decode("tea"), "tokens"),
    ],
)
def test_a_bad_argument_is_named(call, named):
    lm = InfiniteMarkovModel(adaptive=False)
    lm.learn_many(TEA)
    with pytest.raises(InputError, match=named):
        call(lm)
    assert len(lm.ids()) == len(TEA)


@pytest.mark.parametrize(
    ("tokens", "text", "encoded"),
    [
        ("words", 'Tea, "hot"!', ["Tea", ",", '"', "hot", '"', "!"]),
        ("whitespace", "Tea, hot", ["Tea,", "hot"]),
        ("chars", "ä b", ["ä", " ", "b"]),
        ("bytes", "äb", [195, 164, 98]),
        (9, [1, 8], [1, 8]),
    ],
)
def test_the_tokenizer_splits_and_joins(tokens, text, encoded):
    tokenizer = InfiniteMarkovModel(tokens, adaptive=False).tokenizer
    assert (tokenizer.encode(text), tokenizer.decode(encoded)) == (encoded, text)
