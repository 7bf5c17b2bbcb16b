"""A banquet with its words and names: adding posts, removing them, and running the sampler."""

from collections.abc import Sequence

import numpy as np

from athdp.forum import memory
from athdp.forum.names import Authors, Branch, Branches, Place
from athdp.kernels.banquet.posts import fill_posts, remove_node
from athdp.kernels.banquet.priors import set_priors
from athdp.kernels.banquet.schedule import advance
from athdp.kernels.banquet.state import CURSOR, POST
from athdp.kernels.banquet.tree import add_node
from athdp.learning.jobs import NO_DRAWS, Jobs
from athdp.settings import Settings
from athdp.style.evidence import Style
from streams.kernels.arrays import LONGEST_ARRAY, Array, Record, bytes_held, with_length
from streams.kernels.batch import UNKNOWN_WORD, Batch
from streams.kernels.jit.decorators import direct
from streams.kernels.lexicon import lexicon_with_room, new_lexicon, word_count
from streams.text.vocabulary import words_of

_BYTES_A_NAME = 300  # a short string, and its entries in two dictionaries, on 64-bit CPython
_advance, _fill_posts, _set_priors = direct(advance), direct(fill_posts), direct(set_priors)


class Forum:
    def __init__(self, settings: Settings) -> None:
        self.banquet = memory.new_banquet(settings)
        self.lexicon = new_lexicon()
        self.branches = Branches()
        self.authors = Authors()
        self.style = Style(self.authors) if settings.style else None
        self.times: Array = np.zeros(0)  # of posts, by node
        self.version = 0  # rises with every change
        self.set_priors()

    @property
    def status(self) -> Record:
        return self.banquet.status[0]

    def add(
        self,
        batch: Batch,
        authors: Sequence[str | None],
        places: Sequence[Place],
        longest: int = LONGEST_ARRAY,
    ) -> Array:
        """Hang posts in the tree, with their latest tokens not yet seated, and return their nodes."""
        depths = [len(place.section) + 2 for place in places]
        self.make_room(batch, max(depths), sum(depths), len(authors))
        posts = np.array([add_node(self.banquet.nodes, self.node_at(place), POST) for place in places])
        numbers = np.array([self.authors.add_post(author) for author in authors])
        _fill_posts(self.banquet, self.lexicon, posts, numbers, batch, longest)
        self.set_priors()
        return posts

    def make_room(self, batch: Batch, depth: int, nodes: int, authors: int) -> None:
        tokens, unseen = (
            len(batch.tokens),
            int(np.count_nonzero(words_of(self.lexicon, batch) == UNKNOWN_WORD)),
        )
        self.lexicon = lexicon_with_room(self.lexicon, unseen, len(batch.text))
        words, authors = len(self.lexicon.words.cells), len(self.authors.numbers) + authors
        self.banquet = memory.with_room_for_posts(self.banquet, depth, nodes, tokens, words, authors)
        self.times = with_length(self.times, len(self.banquet.nodes.cells))

    def node_at(self, place: Place) -> int:
        """The node of a section or a thread, made if need be. There must be room."""
        node, missing = self.branches.find(place)
        for kind, name in missing:
            parent, node = node, add_node(self.banquet.nodes, node, kind)
            self.branches.add(node, Branch(parent, kind, name))
        return node

    def remove(self, post: int, author: str | None) -> None:
        """Remove a post, and the thread and sections that held nothing else. This needs no memory."""
        if self.style:
            self.style.remove(post)
        self.prune(post)
        self.authors.drop_post(author)
        self.set_priors()

    def prune(self, node: int) -> None:
        while node:
            self.branches.discard(node)
            node = remove_node(self.banquet, self.lexicon, node)

    def holds(self, post: int, words: Array, place: Place) -> bool:
        """Whether a post has these words, and hangs in this place."""
        node = self.banquet.nodes.cells[post]
        own = self.banquet.tokens.cells["word"][node.start : node.start + node.length]
        same_place = self.branches.find(place) == (node.parent, [])
        return same_place and np.array_equal(own, words)

    def revisit(self, post: int, steps: int, largest_table: int) -> None:
        """Go round and round one post, from its first token."""
        self._advance(np.array([(post, 0)], CURSOR), np.array([steps]), False, largest_table, NO_DRAWS)

    def sweep(self, steps: int, largest_table: int) -> None:
        """Take the running sweep further."""
        if self.status.posts:
            self._advance(self.banquet.cursor, np.array([steps]), True, largest_table, NO_DRAWS)

    def work(self, jobs: Jobs) -> None:
        self._advance(jobs.cursors, jobs.steps, False, jobs.largest_table, jobs.draws)

    def steps_a_sweep(self) -> int:
        return int(self.status.tokens + self.status.posts)

    def heaviest_first(self, counts: Array) -> Array:
        """The slots that have a count, from the largest down, and the older topic first among equals."""
        slots = np.flatnonzero(counts)
        return np.asarray(slots[np.lexsort((self.banquet.topic_ids[slots], -counts[slots]))])

    def set_priors(self) -> None:
        _set_priors(self.banquet, word_count(self.lexicon), len(self.authors.numbers))

    def bytes_held(self) -> int:
        names = len(self.branches.of_node) + len(self.authors.numbers)
        style = self.style.bytes_held() if self.style else 0
        return style + bytes_held((self.banquet, self.lexicon, self.times)) + names * _BYTES_A_NAME

    def _advance(self, cursors: Array, steps: Array, travel: bool, largest_table: int, draws: Array) -> None:
        self.banquet = memory.with_block(self.banquet, largest_table)
        while not _advance(self.banquet, cursors, steps, travel, largest_table, draws):
            self.banquet = memory.with_room_to_move(self.banquet)
