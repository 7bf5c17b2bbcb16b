import io
from textwrap import fill

import pytest

from streaming.helpers import append, new_model, texts
from streams import feed, read

SENTENCES = [
    "Mr. Hale left the harbour before the tide had turned, and nobody saw him go.",
    '"Is the boat at the quay?" asked his sister, who had been up since 4.30 that day.',
    "It was not, and the whole village knew as much by noon.",
]
PARAGRAPHS = [" ".join(SENTENCES[turn:] + SENTENCES[:turn]) for turn in range(3)]
WRAPPED = "\n\n".join(fill(paragraph, 60) for paragraph in PARAGRAPHS) + "\n"
VERSE = ["The lamp is low\n  and so am I", "Night comes on slow\nacross the sky"]


@pytest.mark.parametrize("name", ["book.txt", "book"])
@pytest.mark.parametrize("text", [WRAPPED, "\ufeff" + WRAPPED.replace("\n", "\r\n")])
def test_wrapped_prose_is_read_as_paragraphs_unasked(saved, name, text):
    assert texts(saved(name, text)) == PARAGRAPHS
    assert texts(saved(name, text), format="text") == list(filter(None, WRAPPED.split("\n")))


@pytest.mark.parametrize(
    "text",
    [
        "\n\n".join(VERSE * 3),
        "\n".join(SENTENCES * 3),
        "\n\n".join(["\n".join(SENTENCES)] * 3),
        "\n\n".join(
            ["\n".join(f"worker {n} has finished its share of the nightly job" for n in range(5))] * 3
        ),
    ],
)
def test_other_text_stays_a_message_a_line(saved, text):
    assert texts(saved("a.txt", text)) == list(filter(None, text.split("\n")))


@pytest.mark.parametrize(("first", "count"), [(WRAPPED, 6), ("a note\n", 1 + 12)])
def test_a_known_file_keeps_its_format(saved, first, count):
    model, path = new_model(), saved("a.txt", first)
    feed(read(path), model)
    append(path, "\n" + WRAPPED.replace("the", "one"))
    feed(read(path), model)
    assert len(model.ids()) == count


def test_paragraphs_keep_the_breaks_that_were_meant():
    blocks = [*VERSE, "Take these along with you when you go down to the boat:\n- a rope\n- a lamp"]
    assert texts(io.StringIO("\n\n".join(blocks)), format="paragraphs") == blocks


@pytest.mark.parametrize("text", [WRAPPED, "\n".join(PARAGRAPHS)])
def test_sentences_however_the_prose_is_laid_out(text):
    expected = [
        "Chapter One",
        *(SENTENCES[(turn + at) % 3] for turn in range(3) for at in range(3)),
        "猫です。",
        "犬は？",
    ]
    assert texts(io.StringIO(f"Chapter One\n\n{text}\n猫です。犬は？"), format="sentences") == expected


@pytest.mark.parametrize("format", ["paragraphs", "sentences"])
@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("good-", "natured", "good-natured"),
        ("well -", "said", "well - said"),
        ("今日は", "晴れ", "今日は晴れ"),
    ],
)
def test_a_wrap_is_a_space_only_where_one_was(saved, format, end, start, joined):
    line = "and so the long line goes on until it is full "
    assert texts(saved("a.txt", f"{line}{end}\n{start}\n"), format=format) == [line + joined]
