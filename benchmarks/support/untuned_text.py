"""Texts that nothing was tuned on, of any size, as posts with ids, authors, sections and threads."""

import random
import re
import sysconfig
import zlib
from functools import cache
from pathlib import Path

from streams import Post

AUTHORS = 20


@cache
def _source_code():
    """The top level of Python's standard library: about 4 MB."""
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    random.Random(0).shuffle(paths)
    return "\n\n".join(path.read_text("utf-8") for path in paths)


def code(size):
    """A message is the code between two blank lines."""
    return [block for block in _source_code()[:size].split("\n\n") if block.strip()]


def logs(size):
    """A web server's log, in which each line has tokens of its own."""
    draw, names = random.Random(0), re.findall(r"[a-z_]{4,}", _source_code()[:100_000])
    return [
        f"10.{draw.randrange(4)}.{draw.randrange(256)}.7 [{1_700_000_000 + 3 * line}] "
        f'"GET /{draw.choice(names)}/{draw.choice(names)} HTTP/1.1" {draw.choice([200] * 9 + [404])} '
        f"{draw.randrange(10**5)} request={draw.getrandbits(64):016x}"
        for line in range(size // 100)
    ]


def unspaced(size):
    """A stand-in for Chinese: each word of the code becomes one to three Han characters."""

    def spelled(word):
        number = zlib.crc32(word.encode())
        return "".join(chr(0x4E00 + (number >> 9 * place) % 4000) for place in range(1 + len(word) // 4)[:3])

    return ["".join(map(spelled, re.findall(r"\w+", block))) + "。" for block in code(size)]


def long(size):
    """Twenty-two messages, whatever the size."""
    text, length = _source_code(), size // 22
    return [text[number * length : (number + 1) * length] for number in range(22)]


def short(size):
    """Two words a message, and so a fifth as much text."""
    return re.findall(r"\w+ \w+", _source_code()[:size])


TEXTS = {text.__name__: text for text in (code, logs, unspaced, long, short)}


def posts(text, size):
    """Those to learn, and every eleventh, to ask about."""
    learned, held_out = [], []
    for number, message in enumerate(TEXTS[text](size)):
        thread = number // 5
        place = f"part{thread % 3}/room{thread % 12}", f"thread{thread}"
        post = Post(message, f"post{number}", f"author{number % AUTHORS}", *place)
        (held_out if number % 11 == 1 else learned).append(post)
    return learned, held_out
