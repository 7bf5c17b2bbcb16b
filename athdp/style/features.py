"""A post as passages of about equal length, and the features of each: those of its text and of its place.

A feature is only present or absent. In a whole book every common word would be present, and say nothing.
"""

import re
from itertools import pairwise
from zlib import crc32

import numpy as np

from athdp.kernels.style.features import (
    FEATURES_PER_BYTE,
    IN_SECTION,
    IN_THREAD,
    KIND_BITS,
    UNDER_SECTION,
    list_features,
)
from streams.kernels.arrays import Array
from streams.text.tokenizers import to_utf8

_PASSAGE = 700  # bytes
_TO_NEXT_WORD = re.compile(rb"\S{0,64}\s|")


def passages_of(text: bytes) -> list[bytes]:
    """The last takes what is left over. If all shared it, their width would be a feature of the post."""
    gaps = (_TO_NEXT_WORD.match(text, cut) for cut in range(_PASSAGE, len(text) - _PASSAGE + 1, _PASSAGE))
    return [text[start:stop] for start, stop in pairwise([0, *(gap.end() for gap in gaps if gap), len(text)])]


def features_of(text: bytes, section: tuple[str, ...], thread: str | None) -> Array:
    """The features of one passage after another."""
    return np.concatenate([passage_features(passage, section, thread) for passage in passages_of(text)])


def passage_starts(features: Array) -> Array:
    """Every passage of a post begins with the same feature of its place, and has it only once."""
    return np.flatnonzero(features == features[0])


def passage_features(text: bytes, section: tuple[str, ...], thread: str | None) -> Array:
    """Distinct int32s, whose lowest bits are their kinds."""
    key, places = 0, []
    for name in section:
        places.append(_feature(key := _key(name, key), UNDER_SECTION))
    places[-1:] = [_feature(key, IN_SECTION)]
    if thread is not None:
        places.append(_feature(_key(thread, key), IN_THREAD))
    places = list(dict.fromkeys(places))

    most = FEATURES_PER_BYTE * len(text) + 1
    features, seen = np.empty(len(places) + most, np.int32), np.zeros(1 << most.bit_length(), np.int32)
    features[: len(places)] = places
    return features[: len(places) + list_features(text, features[len(places) :], seen)]


def _key(name: str, parent: int) -> int:
    return crc32(to_utf8(f"/{name}"), parent)


def _feature(key: int, kind: int) -> int:
    return key >> 1 & ~KIND_BITS | kind
