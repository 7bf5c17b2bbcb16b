"""Putting a post's tokens in the banquet, taking them out, and the priors that depend on what it holds."""

from athdp.kernels.banquet.path import enter, leave
from athdp.kernels.banquet.seating import unseat
from athdp.kernels.banquet.state import POST, ROOT_NODE, Banquet
from athdp.kernels.banquet.topic_counts import add_count
from athdp.kernels.banquet.topics import settle_spare
from athdp.kernels.banquet.tree import document_of, next_post, unlink
from streams.kernels.arrays import Array
from streams.kernels.batch import Batch
from streams.kernels.jit.decorators import entry, kernel
from streams.kernels.lexicon import Lexicon, drop_use, use_word
from streams.kernels.pool import allocate, release, size_class_for


@entry
def fill_posts(
    banquet: Banquet, lexicon: Lexicon, posts: Array, authors: Array, batch: Batch, longest: int
) -> None:
    """Give each new node the last `longest` tokens of its message. A token has no table until it is moved."""
    status = banquet.status[0]
    for i in range(len(posts)):
        node, stop = banquet.nodes.cells[posts[i]], batch.bounds[i + 1]
        node.author, node.length = authors[i], min(stop - batch.bounds[i], longest)
        node.start = allocate(banquet.tokens, size_class_for(node.length))
        for offset in range(node.length):
            token = banquet.tokens.cells[node.start + offset]
            spelling = batch.tokens[stop - node.length + offset]
            token.word, token.table = use_word(lexicon, batch.text, spelling), 0
        if not status.posts:
            banquet.cursor[0].post, banquet.cursor[0].offset = posts[i], 0
        status.posts += 1
        status.tokens += node.length


@entry
def remove_node(banquet: Banquet, lexicon: Lexicon, node: int) -> int:
    """Remove a node that has no children. Return its parent if that is now to be removed too, or else 0."""
    nodes = banquet.nodes.cells
    if nodes[node].kind == POST and nodes[node].start:
        _empty_post(banquet, lexicon, node)
    parent = int(nodes[node].parent)
    unlink(nodes, node)
    release(banquet.nodes, node, 0)
    in_use = nodes[parent].first_child or nodes[parent].customers  # the customers may be other shards'
    return 0 if in_use or parent == ROOT_NODE else parent


@entry
def set_priors(banquet: Banquet, words: int, authors: int) -> None:
    """Set V and A, and the concentrations, smoothing and rate of table moves that follow V.

    A small vocabulary holds few themes. Priors that suit a large one would split each of them many ways, and
    table moves, whose cost grows with the number of topics, are cheap.
    """
    banquet.status[0].words, banquet.status[0].authors = words, authors
    for prior in banquet.priors:
        prior.value = min(max(prior.factor * max(1.0, words) ** prior.power, prior.least), prior.most)


@kernel
def _empty_post(banquet: Banquet, lexicon: Lexicon, post: int) -> None:
    node, status, cursor = banquet.nodes.cells[post], banquet.status[0], banquet.cursor[0]
    depth = enter(banquet, document_of(banquet, post))
    for token in banquet.tokens.cells[node.start : node.start + node.length]:
        if token.table:
            topic = banquet.tables.cells[token.table].topic
            unseat(banquet, depth, token.table)
            add_count(banquet.dishes, banquet.words[token.word], topic, -1)
            add_count(banquet.dishes, banquet.authors[node.author], topic, -1)
            banquet.topic_tokens[topic] -= 1
            settle_spare(banquet)
        drop_use(lexicon, token.word)
    leave(banquet, 0)
    release(banquet.tokens, node.start, size_class_for(node.length))
    status.posts -= 1
    status.tokens -= node.length
    if cursor.post == post:
        cursor.post, cursor.offset = next_post(banquet.nodes.cells, post) if status.posts else 0, 0
