"""All the features of a post: those of its text, and those of its place."""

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


def features_of(text: bytes, section: tuple[str, ...], thread: str | None) -> Array:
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
