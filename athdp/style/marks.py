"""All the marks of a post: those of its text, and those of its place."""

from zlib import crc32

import numpy as np

from athdp.forum.names import Place
from athdp.kernels.style.marks import ANCESTOR, KIND_BITS, MARKS_A_BYTE, SECTION, THREAD, list_marks
from streams.kernels.arrays import Array
from streams.text.tokenizers import to_utf8


def marks_of(text: bytes, place: Place) -> Array:
    key, places = 0, []
    for name in place.section:
        places.append(_mark(key := _key(name, key), ANCESTOR))
    places[-1:] = [_mark(key, SECTION)]
    if place.thread is not None:
        places.append(_mark(_key(place.thread, key), THREAD))
    places = list(dict.fromkeys(places))

    most = MARKS_A_BYTE * len(text) + 1
    marks, seen = np.empty(len(places) + most, np.int32), np.zeros(1 << most.bit_length(), np.int32)
    marks[: len(places)] = places
    return marks[: len(places) + list_marks(text, marks[len(places) :], seen)]


def _key(name: str, parent: int) -> int:
    return crc32(to_utf8(f"/{name}"), parent)


def _mark(key: int, kind: int) -> int:
    return key >> 1 & ~KIND_BITS | kind
