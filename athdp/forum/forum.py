"""The state of a topic model."""

from collections.abc import Sequence

import numpy as np

from athdp.forum import allocation
from athdp.forum.names import Authors, NodeName, Place, Places
from athdp.kernels.banquet.posts import fill_posts, remove_node, set_priors
from athdp.kernels.banquet.schedule import Visits, advance, plan_sweep
from athdp.kernels.banquet.state import CURSOR, POST, Banquet
from athdp.kernels.banquet.tree import add_node
from athdp.settings import Settings
from athdp.style.classifier import Style
from streams.kernels.arrays import LONGEST_ARRAY, Array, Record, bytes_held, with_length
from streams.kernels.batch import UNKNOWN_WORD, Batch
from streams.kernels.jit.decorators import direct
from streams.kernels.lexicon import lexicon_with_room, new_lexicon, word_count
from streams.text.vocabulary import words_of

_BYTES_A_NAME = 300  # a short string, and its entries in two dictionaries, on 64-bit CPython
_SPARE_ROOM = 2048
_add_node = direct(add_node)
_advance, _fill_posts, _set_priors = direct(advance), direct(fill_posts), direct(set_priors)


class Forum:
    """Owns all that a topic model has learned, but for the ledger of ids.

    Between calls every count agrees with the seating, except that the tokens of posts just added have no
    tables until they are visited. It takes no lock and checks nothing. `learning/` and `parallel/` change it,
    `storage/` and `cluster/` also build it, and `queries/` and `dense/` only read it. `banquet` is replaced
    whenever an array grows, so do not keep it across a change.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.banquet = allocation.new_banquet(settings)  # the tree, the seating and the counts
        self.lexicon = new_lexicon()  # the words' numbers
        self.places = Places()
        self.authors = Authors()
        self.style = Style(self.authors.numbers) if settings.style else None
        self.times: Array = np.zeros(0)  # of posts, by node
        self.ids_before: Array = np.zeros(0, np.int64)  # likewise: the last topic id given before a post came
        self.posts_learned = 0  # forgotten ones too; it says when a review is due
        self.has_format_1_words = False  # see `content_words`
        self._room = 0  # for so many more tokens, words, nodes and authors in all
        self.version = 0  # rises with every change, so that what was worked out before is known to be stale
        self.set_priors()

    @property
    def status(self) -> Record:
        return self.banquet.status[0]

    def adopt(self, banquet: Banquet) -> None:
        """Go on with a banquet that has been grown, changed or rebuilt elsewhere."""
        self.banquet = banquet
        self.version += 1

    def add(
        self,
        batch: Batch,
        authors: Sequence[str | None],
        places: Sequence[Place],
        longest: int = LONGEST_ARRAY,
    ) -> Array:
        """Hang posts in the tree and return their nodes. Each keeps its last `longest` tokens, unseated."""
        depths = [len(place.section) + 2 for place in places]
        self.make_room(batch, max(depths), sum(depths), len(authors))
        made = self.banquet.status["topics_made"][0]
        posts, numbers = np.empty(len(places), np.int64), np.empty(len(places), np.int64)
        for at, (place, author) in enumerate(zip(places, authors, strict=True)):
            posts[at] = node = _add_node(self.banquet.nodes, self.node_at(place), POST)
            numbers[at], self.ids_before[node] = self.authors.add_post(author), made
        _fill_posts(self.banquet, self.lexicon, posts, numbers, batch, longest)
        self.set_priors()
        return posts

    def make_room(self, batch: Batch, depth: int, nodes: int, authors: int) -> None:
        """Make room for the batch's tokens, and for so many more nodes, down to `depth`, and authors."""
        tokens, letters = len(batch.tokens), len(batch.text)
        wanted = tokens + nodes + authors + letters // 8
        if wanted <= self._room and depth < len(self.banquet.path.levels):
            self._room -= wanted
            self.version += 1
            return
        spare = min(_SPARE_ROOM, int(self.status.tokens) // 8)  # so that the next few posts need not ask
        unseen = int(np.count_nonzero(words_of(self.lexicon, batch) == UNKNOWN_WORD))
        tokens, nodes, authors = tokens + spare, nodes + spare, authors + spare
        self.lexicon = lexicon_with_room(self.lexicon, unseen + spare, letters + 8 * spare)
        words, authors = len(self.lexicon.words.cells), len(self.authors.numbers) + authors
        self.adopt(allocation.with_room_for_posts(self.banquet, depth, nodes, tokens, words, authors))
        self.times = with_length(self.times, len(self.banquet.nodes.cells))
        self.ids_before = with_length(self.ids_before, len(self.times))
        self._room = spare

    def node_at(self, place: Place) -> int:
        """The node of a section or a thread, made if need be. There must be room."""
        node, missing = self.places.find(place)
        for kind, name in missing:
            parent, node = node, add_node(self.banquet.nodes, node, kind)
            self.places.add(node, NodeName(parent, kind, name))
        return node

    def remove(self, post: int, author: str | None) -> None:
        """Remove a post, and the thread and sections that held nothing else. This needs no memory."""
        if self.style:
            self.style.counts.remove(post)
        self.prune(post)
        self.authors.drop_post(author)
        self.set_priors()

    def prune(self, node: int) -> None:
        """Remove a node that has no children, and the ancestors that this leaves empty."""
        self.version += 1
        while node:
            self.places.discard(node)
            node = remove_node(self.banquet, self.lexicon, node)

    def words_in(self, post: int) -> Array:
        nodes = self.banquet.nodes.cells
        return self.banquet.tokens.cells["word"][nodes["start"][post] :][: nodes["length"][post]]

    def holds(self, post: int, words: Array, place: Place) -> bool:
        """Whether a post has these words, and hangs in this place."""
        same_place = self.places.find(place) == (self.banquet.nodes.cells["parent"][post], [])
        return same_place and np.array_equal(self.words_in(post), words)

    def sample(self, visits: Visits) -> None:
        """Run the Gibbs sampler, and grow the arrays whenever it runs out of room."""
        self.adopt(allocation.with_room_for_subtree(self.banquet, visits.largest_table))
        while not _advance(self.banquet, visits):
            self.banquet = allocation.with_room_to_move(self.banquet)

    def revisit(self, post: int, steps: int, largest_table: int) -> None:
        """Sample one post for so many steps, starting again from its first token at each end."""
        self.sample(Visits(np.array([(post, 0)], CURSOR), np.array([steps]), largest_table))

    def sweep(self, steps: int, largest_table: int) -> None:
        """Take the running sweep, which goes through all the posts without end, so many steps further."""
        if self.banquet.status["posts"][0]:  # a record's attribute would take microseconds
            self.sample(Visits(self.banquet.cursor, np.array([steps]), largest_table, moves_on=True))

    def next_in_sweep(self, steps: int, largest_table: int) -> Visits:
        """What `sweep` would do, as visits that workers can share out. The sweep counts them as done."""
        banquet, posts = self.banquet, int(self.status.posts)
        most = min(steps, (steps // self.steps_per_sweep() + 2) * posts) if posts else 0
        cursors, lengths = np.empty(most, CURSOR), np.empty(most, np.int64)
        count = plan_sweep(banquet.nodes.cells, banquet.cursor, steps if posts else 0, cursors, lengths)
        return Visits(cursors[:count], lengths[:count], largest_table)

    def steps_per_sweep(self) -> int:
        return int(self.status.tokens + self.status.posts)

    def heaviest_first(self, counts: Array) -> Array:
        """The slots that have a count, from the largest down, and the older topic first among equals."""
        slots = np.flatnonzero(counts)
        return np.asarray(slots[np.lexsort((self.banquet.topic_ids[slots], -counts[slots]))])

    def set_priors(self) -> None:
        _set_priors(self.banquet, word_count(self.lexicon), len(self.authors.numbers))

    def bytes_held(self) -> int:
        names = len(self.places.names) + len(self.authors.numbers)
        style = self.style.bytes_held() if self.style else 0
        arrays = self.banquet, self.lexicon, self.times, self.ids_before
        return style + bytes_held(arrays) + names * _BYTES_A_NAME
