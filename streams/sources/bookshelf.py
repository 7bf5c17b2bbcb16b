"""Finding the bookmarks that a text begins with, in one pass over it however many there are."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from itertools import count

from streams.provenance.bookmarks import Bookmark, Prefix


class Bookshelf:
    """A reader's own index of bookmarks: those of the model when it began, and those it has made since."""

    def __init__(self, bookmarks: Iterable[Bookmark]) -> None:
        self.by_name: dict[str, Bookmark] = {}  # the latest
        self._by_landmark: dict[tuple[int, int], dict[Bookmark, None]] = defaultdict(dict)
        self._longest = 0
        for bookmark in bookmarks:
            self.add(bookmark)

    def add(self, bookmark: Bookmark, instead_of: Iterable[Bookmark | None] = ()) -> None:
        for old in filter(None, instead_of):
            self._by_landmark[key := _landmark(old)].pop(old, None)
            if not self._by_landmark[key]:
                del self._by_landmark[key]
            if self.by_name.get(old.source) == old:
                del self.by_name[old.source]
        self.by_name[bookmark.source] = bookmark
        self._by_landmark[_landmark(bookmark)][bookmark] = None
        self._longest = max(self._longest, bookmark.prefix.length)

    def begun_with(self, texts: Iterable[str]) -> tuple[list[Bookmark], int]:
        """Shortest first. Also return the length of the text, or of more than the longest of those."""
        found: list[Bookmark] = []
        turns = count()
        waiting = [(it.prefix.length, next(turns), it) for it in self._by_landmark.get((0, 0), ())]
        heapq.heapify(waiting)
        reached, length, power = Prefix(), 0, 1
        for text in texts if self._longest else ():
            start, length = length, length + len(text)
            while (stop := min(power, waiting[0][0] if waiting else power)) <= length:
                reached = reached.after(text[reached.length - start : stop - start])
                if stop == power:
                    for bookmark in self._by_landmark.get((power, reached.crc), ()):
                        heapq.heappush(waiting, (bookmark.prefix.length, next(turns), bookmark))
                    power *= 2
                elif (bookmark := heapq.heappop(waiting)[2]).prefix.matches(reached):
                    found.append(bookmark)
            reached = reached.after(text[reached.length - start :])
            if not waiting and power > self._longest and length > (found[-1].prefix.length if found else 0):
                break
        return found, length


def _landmark(bookmark: Bookmark) -> tuple[int, int]:
    """One of format 1 has none, and so is tried on every text."""
    prefix = bookmark.prefix
    return (1 << prefix.length.bit_length() >> 1, prefix.landmark) if bookmark.is_transcribed else (0, 0)
