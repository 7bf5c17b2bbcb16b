"""The building blocks, each against a plain Python oracle."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streams.kernels import index as indexes
from streams.kernels.jit.decorators import entry
from streams.text import words
from streams.text.tokenizers import from_utf8, make_tokenizer

SPACES = "".join(chr(code) for code in range(0x3001) if chr(code).isspace())
TEXTS = st.text(
    st.sampled_from(SPACES) | st.sampled_from("ab.é\u200b\u2010日\0") | st.characters(exclude_categories=[])
)


def tokens_of(kind, messages):
    tokenizer = make_tokenizer(kind)
    batch = tokenizer.batch([tokenizer.pack(message) for message in messages])
    tokens = [from_utf8(batch.text[start:stop]) for start, stop in batch.tokens.tolist()]
    return [tokens[start:stop] for start, stop in zip(batch.bounds, batch.bounds[1:], strict=False)]


@pytest.mark.kernels
@given(st.lists(TEXTS, max_size=4))
def test_the_kernel_splits_as_python_does(texts):
    assert tokens_of("whitespace", [*texts, f"a{'a'.join(SPACES)}"]) == [
        *map(str.split, texts),
        ["a"] * len(SPACES),
    ]
    assert tokens_of("chars", texts) == [list(text) for text in texts]
    sequences = [[text for text in texts if text], []]
    assert tokens_of("words", sequences) == sequences


@given(TEXTS)
def test_words_lose_nothing_but_white_space(text):
    assert "".join(tokens_of("words", [text])[0]) == "".join(text.split())


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don't e-mail 1,000.5 users, e.g. @bo...", "Don't e-mail 1,000.5 users , e.g. @bo ..."),
        ("(see https://example.org/a?b=1).", "( see https://example.org/a?b=1 ) ."),
        ("नमस्ते दुनिया।", "नमस्ते दुनिया ।"),
        ("日本語です。", "日 本 語 で す 。"),
        ("¿Qué? «Sí» 👨‍👩‍👧", "¿ Qué ? « Sí » 👨‍👩‍👧"),
    ],
)
def test_words_split_and_join(text, tokens):
    assert words.split(text) == tokens.split()
    assert words.join("", tokens.split()) == text


def toggle(index, key, value, is_held):
    if is_held:
        indexes.remove(index, key, value)
    else:
        indexes.insert(index, key, value)


def holds(index, key, value):
    slot = indexes.first_match(index, key)
    while indexes.value_at(index, slot) not in (0, value):
        slot = indexes.next_match(index, key, slot)
    return indexes.value_at(index, slot) == value


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("toggle", "holds"), [(toggle, holds), (entry(toggle), entry(holds))], ids=["python", "compiled"]
)
@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 2**30, 2**31 - 2, 2**31 - 1]), st.integers(1, 4)), max_size=40)
)
def test_the_index_holds_what_a_set_would(toggle, holds, pairs):
    index, held = indexes.new_index(), set()
    for pair in pairs:
        index = indexes.index_with_room(index, 1)
        toggle(index, *pair, pair in held)
        held ^= {pair}
        assert {known for known in set(pairs) if holds(index, *known)} == held
    assert np.count_nonzero(index.slots["value"]) == index.entries[0] == len(held)
