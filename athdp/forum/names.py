"""The names behind the kernels' numbers. A name is held only while a post uses it."""

from typing import NamedTuple

from athdp.kernels.banquet.state import ROOT_NODE, SECTION, THREAD

_FEWEST_STRANGERS = 0.01


class Place(NamedTuple):
    """Where a post hangs in the tree."""

    section: tuple[str, ...]
    thread: str | None = None

    def steps(self) -> list[tuple[int, str]]:
        """The kind and the name of each node on the way down from the root."""
        sections = [(SECTION, name) for name in self.section]
        return sections if self.thread is None else [*sections, (THREAD, self.thread)]


class Branch(NamedTuple):
    parent: int
    kind: int
    name: str


class Branches:
    """The nodes of sections and threads."""

    def __init__(self) -> None:
        self.of_node: dict[int, Branch] = {}
        self._nodes: dict[tuple[int, int, str], int] = {}

    def add(self, node: int, branch: Branch) -> None:
        self.of_node[node] = branch
        self._nodes[branch] = node

    def discard(self, node: int) -> None:
        if node in self.of_node:
            del self._nodes[self.of_node.pop(node)]

    def find(self, place: Place) -> tuple[int, list[tuple[int, str]]]:
        """The deepest node on the way to a place, and the steps below it that do not exist."""
        node, steps = ROOT_NODE, place.steps()
        for taken, (kind, name) in enumerate(steps):
            if not (child := self._nodes.get((node, kind, name))):
                return node, steps[taken:]
            node = child
        return node, []

    def place(self, node: int) -> Place:
        names, thread = [], None
        while node != ROOT_NODE:
            node, kind, name = self.of_node[node]
            if kind == THREAD:
                thread = name
            else:
                names.append(name)
        return Place(tuple(reversed(names)), thread)

    def path(self, node: int) -> str:
        """Of a section, or of a thread's section."""
        return "/".join(self.place(node).section)


class Authors:
    """Authors' row numbers and post counts. Posts without an author share the one named None."""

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

    def stranger_share(self) -> float:
        """How often a post is by nobody known: as often as by a one-time author, or no author, so far."""
        unnamed = sum(count if name is None else count == 1 for name, count in self.posts.items())
        return max((unnamed + 1) / (sum(self.posts.values()) + 2), _FEWEST_STRANGERS)

    def named(self) -> list[str]:
        """In an order that does not depend on the numbers."""
        return sorted(name for name in self.numbers if name is not None)
