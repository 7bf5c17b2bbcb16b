"""Finding the bookmarks that a text begins with, in one pass over it however many there are."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from itertools import count, islice

from streams.provenance.bookmarks import Bookmark, Prefix
from streams.sources.files.logfile import LogFile

_COPIES = 4  # bookmarks of one prefix that are offered, besides a file's own


class Bookshelf:
    """A reader's own index of bookmarks: those of the model when it began, and those it has made since."""

    def __init__(self, bookmarks: Iterable[Bookmark]) -> None:
        self.by_name: dict[str, Bookmark] = {}  # the latest
        self._by_inode: dict[int, Bookmark] = {}
        self._by_landmark: dict[tuple[int, int], dict[Prefix, dict[Bookmark, None]]] = defaultdict(dict)
        self._longest = 0
        for bookmark in bookmarks:
            self.add(bookmark)

    def add(self, bookmark: Bookmark, instead_of: Iterable[Bookmark] = ()) -> None:
        for old in instead_of:
            prefixes = self._by_landmark[key := _landmark(old)]
            prefixes.get(old.prefix, {}).pop(old, None)
            if not prefixes.get(old.prefix):
                prefixes.pop(old.prefix, None)
            if not prefixes:
                del self._by_landmark[key]
            if self.by_name.get(old.source) == old:
                del self.by_name[old.source]
        self.by_name[bookmark.source] = self._by_inode[bookmark.inode] = bookmark
        self._by_landmark[_landmark(bookmark)].setdefault(bookmark.prefix, {})[bookmark] = None
        self._longest = max(self._longest, bookmark.prefix.length)

    def begun_with(self, file: LogFile) -> tuple[list[Bookmark], int]:
        """Also return the length of the file's text, or more than the longest of those bookmarks."""
        own = [it for it in (self._by_inode.get(file.status.st_ino), self.by_name.get(file.name)) if it]
        whole = Prefix.of(file.beginning()) if own else Prefix()
        if whole.length and (unchanged := [it for it in own if it.prefix == whole]):
            return unchanged, whole.length  # so a rerun never weighs the many files that begin alike
        found: list[Bookmark] = []
        turns = count()
        waiting: list[tuple[int, int, Prefix, dict[Bookmark, None]]] = []

        def expect(landmark: tuple[int, int]) -> None:
            for prefix, bookmarks in self._by_landmark.get(landmark, {}).items():
                heapq.heappush(waiting, (prefix.length, next(turns), prefix, bookmarks))

        expect((0, 0))
        reached, length, power = Prefix(), 0, 1
        for text in file.beginning() if self._longest else ():
            start, length = length, length + len(text)
            while (stop := min(power, waiting[0][0] if waiting else power)) <= length:
                reached = reached.after(text[reached.length - start : stop - start])
                if stop == power:
                    expect((power, reached.crc))
                    power *= 2
                    continue
                *_, prefix, bookmarks = heapq.heappop(waiting)
                if prefix.length and prefix.matches(reached):
                    found += [it for it in own if it in bookmarks]
                    found += islice(reversed(bookmarks), _COPIES)
            reached = reached.after(text[reached.length - start :])
            if not waiting and power > self._longest and length > (found[-1].prefix.length if found else 0):
                break
        return found, length


def _landmark(bookmark: Bookmark) -> tuple[int, int]:
    """One of format 1 has none, and so is tried on every text."""
    prefix = bookmark.prefix
    return (1 << prefix.length.bit_length() >> 1, prefix.landmark) if bookmark.is_transcribed else (0, 0)
