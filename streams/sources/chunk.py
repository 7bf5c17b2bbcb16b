"""What a source hands to `feed`: events, and what the model needs in order to know them again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from streams.events import Event
from streams.provenance.bookmarks import Bookmark


@dataclass(eq=False, frozen=True)
class Opening:
    """One pass over a file. All its chunks carry the same object."""

    survey: Callable[[], Iterator[Event]]  # reads the whole file once more, without its bad records
    since: Bookmark | None = None  # the file begins with this text, which is passed over
    previous: Bookmark | None = None  # what a file of this name began with before it was changed
    outdates: Bookmark | None = None  # no file is at this bookmark any more
    new_log: bool = False
    transcribes: bool = False  # the chunks are the text of `since`, which was learned without a transcript

    @property
    def outdated(self) -> list[Bookmark]:
        """The bookmarks that the first one of this pass replaces."""
        return [bookmark for bookmark in (self.previous, self.outdates) if bookmark]


class Chunk(NamedTuple):
    """The events that a source had ready, and where to resume it once they are learned."""

    events: list[Event]
    source: str = ""
    position: Any = None  # a file's `Bookmark`, or for a URL or a repository, anything that JSON can hold
    opening: Opening | None = None
    is_last: bool = False  # of its pass
    is_id_cut: bool = False  # the last record breaks off in its id, so that may be the start of a longer one
