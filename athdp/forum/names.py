"""The names behind the kernels' numbers. A name is held only while a post uses it."""

from typing import NamedTuple

from athdp.kernels.banquet.state import ROOT_NODE, SECTION, THREAD


class Place(NamedTuple):
    """Where a post hangs in the tree."""

    section: tuple[str, ...]
    thread: str | None = None

    def segments(self) -> list[tuple[int, str]]:
        """The kind and the name of each node on the way down from the root."""
        sections = [(SECTION, name) for name in self.section]
        return sections if self.thread is None else [*sections, (THREAD, self.thread)]


class NodeName(NamedTuple):
    """What tells one section or thread from every other."""

    parent: int
    kind: int
    name: str


class Places:
    """Owns the two-way map between the names of sections and threads and their nodes.

    The forum keeps it in step with the tree. The root and the posts are not in it.
    """

    def __init__(self) -> None:
        self.names: dict[int, NodeName] = {}
        self._nodes: dict[tuple[int, int, str], int] = {}

    def add(self, node: int, name: NodeName) -> None:
        self.names[node] = name
        self._nodes[name] = node

    def discard(self, node: int) -> None:
        if node in self.names:
            del self._nodes[self.names.pop(node)]

    def find(self, place: Place) -> tuple[int, list[tuple[int, str]]]:
        """The deepest node on the way to a place, and the segments below it that do not exist."""
        node, segments = ROOT_NODE, place.segments()
        for taken, (kind, name) in enumerate(segments):
            if not (child := self._nodes.get((node, kind, name))):
                return node, segments[taken:]
            node = child
        return node, []

    def place(self, node: int) -> Place:
        names, thread = [], None
        while node != ROOT_NODE:
            node, kind, name = self.names[node]
            if kind == THREAD:
                thread = name
            else:
                names.append(name)
        return Place(tuple(reversed(names)), thread)

    def path(self, node: int) -> str:
        """The path of a section, or of the section that a thread is in."""
        return "/".join(self.place(node).section)


class Authors:
    """Owns each author's number, which is a row of `Banquet.authors`, and count of posts.

    Posts without an author share the name None. A number is freed with its author's last post and reused, and
    numbers change when a model is loaded, so no result may depend on them.
    """

    def __init__(self) -> None:
        self.numbers: dict[str | None, int] = {}
        self.posts: dict[str | None, int] = {}
        self._free: list[int] = []

    def add_post(self, name: str | None, count: int = 1) -> int:
        if name not in self.numbers:
            self.numbers[name] = self._free.pop() if self._free else len(self.numbers)
        self.posts[name] = self.posts.get(name, 0) + count
        return self.numbers[name]

    def drop_post(self, name: str | None, count: int = 1) -> None:
        self.posts[name] -= count
        if not self.posts[name]:
            del self.posts[name]
            self._free.append(self.numbers.pop(name))

    def named(self) -> list[str]:
        """The names, sorted, without None."""
        return sorted(name for name in self.numbers if name is not None)
