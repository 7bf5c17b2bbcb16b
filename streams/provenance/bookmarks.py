"""How far files were read. A bookmark belongs to a text, whatever its file is called by now."""

import zlib
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple


class Prefix(NamedTuple):
    """The beginning of a decoded text, as its length in characters and two checksums."""

    length: int = 0
    crc: int = 0
    adler: int | None = 1  # None if it comes from a file of format 1, which kept only the CRC
    landmark: int = (
        0  # the CRC at the last power of two, by which the prefix is found without knowing its length
    )

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Prefix":
        return reduce(cls.after, texts, cls())

    def after(self, text: str) -> "Prefix":
        length, crc, adler, landmark = self.length + len(text), self.crc, self.adler or 0, self.landmark
        cut = (1 << length.bit_length() >> 1) - self.length
        for number, part in enumerate([text[:cut], text[cut:]] if cut > 0 else [text]):
            data = part.encode("utf-8", "surrogatepass")
            crc, adler = zlib.crc32(data, crc), zlib.adler32(data, adler)
            landmark = crc if cut > 0 and not number else landmark
        return Prefix(length, crc, adler, landmark)

    def matches(self, found: "Prefix") -> bool:
        return self[:2] == found[:2] and self.adler in (None, found.adler)


class Bookmark(NamedTuple):
    source: str  # the file's name when it was read
    prefix: Prefix = Prefix()
    inode: int = 0
    modified: int = 0  # the file's time, in nanoseconds, when the reading began
    records: int = 0
    posts: int = 0  # among the records
    unfinished: int = 0  # characters of a last record whose end was missing, and which may yet grow
    varied: bool = False  # it has records that differ, so no other file begins like it by chance
    new_log: bool = False  # it took the place of a rotated log, so its lines are new even if they look old
    format: str = ""  # that it was read in, unless that is the one which its name and first line show

    @property
    def is_transcribed(self) -> bool:
        """Whether the model has a transcript of the prefix. Files of format 1 have none."""
        return self.prefix.adler is not None
