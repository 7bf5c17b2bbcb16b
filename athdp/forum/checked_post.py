"""Checking posts and splitting their text, before the model is touched."""

import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from athdp.forum.names import Place
from streams import Post, checks
from streams.errors import BadValue
from streams.formats import frames
from streams.formats.fields import values
from streams.kernels.batch import AT_SPACES, SEPARATOR
from streams.text.tokenizers import Message, Tokenizer, text_of, to_utf8

LONGEST_NAME = 10_000  # characters of an author, a thread or a whole section path
# Well inside what `datetime` can hold, so that placeholders such as `datetime.min` count as no time.
EARLIEST, LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1000, 9000))


class Checked(NamedTuple):
    """A post that is safe to learn or to ask about."""

    packed: bytes  # its tokens, as `streams/kernels/batch.py` takes them
    id: str | None
    author: str | None
    place: Place
    text: bytes  # as it was written, for its style
    time: float = math.nan  # seconds since 1970 in UTC


def checked(tokenizer: Tokenizer, post: Message, argument: str = "post") -> Checked:
    packed = tokenizer.pack(post, argument)
    if tokenizer.size:  # ids are spelled in decimal, so that V counts the ones in use
        packed = AT_SPACES + " ".join(map(str, packed.tolist())).encode()
    text = to_utf8(text_of(post)) or packed[1:].replace(SEPARATOR, b" ")
    if not isinstance(post, Post):
        return Checked(packed, None, None, Place(()), text)
    place = Place(checks.section_path("section", post.section), _name("thread", post.thread))
    _name("section", "/".join(place.section))
    time = _seconds(post.time)
    return Checked(packed, checks.label("id", post.id), _name("author", post.author), place, text, time)


def all_checked(tokenizer: Tokenizer, posts: Iterable[Message]) -> Iterator[Checked]:
    return (checked(tokenizer, post, "each of posts") for post in frames.messages("posts", posts))


def _name(argument: str, value: Any) -> str | None:
    name = checks.label(argument, value)
    if name and len(name) > LONGEST_NAME:
        raise BadValue(f"{argument} is longer than {LONGEST_NAME:,} characters")
    return name


def _seconds(time: Any) -> float:
    """A time is parsed as in a file. What is no date, such as a counter or "yesterday", gives NaN."""
    moment = time if isinstance(time, datetime) else values.time(time)
    if not isinstance(moment, datetime):
        return math.nan
    if type(moment) is not datetime and moment != moment:  # pandas' NaT
        return math.nan
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return seconds if EARLIEST <= seconds <= LATEST else math.nan
