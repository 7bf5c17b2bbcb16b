"""What the banquet is made of.

Sections, threads and posts are the nodes of one tree, and each node is a restaurant. A token is a
customer at a table of its document, each table is a customer at a table of the restaurant above, and a
table of the root is a topic. Kernels know a topic by its slot, which is reused; its id is not.

In formulas, v is a node, k a topic, w a word and a an author. m_vk counts v's customers at tables of k, and
n_kw, n_ka and n_k count k's tokens. There are V words and A authors.
"""

from typing import NamedTuple

import numpy as np

from streams.kernels.arrays import Array, record
from streams.kernels.pool import Pool, pooled_record

ROOT_KIND, SECTION, THREAD, POST = range(4)  # kinds of node, which also index their alphas in `priors`
WORDS, AUTHORS, TABLE_MOVES = 4, 5, 6  # in `priors`: beta, gamma, and the chance of a table move per token
ROOT_NODE = 1
# Besides a slot, a token's entry in `Visits.draws` may say: leave it, open a topic, or draw its topic here.
KEPT, NEW_TOPIC, UNDRAWN = -1, -2, -3
DEEPEST_SECTION = 64
LEVELS = DEEPEST_SECTION + 3  # with the root, a thread and a post

# Nodes and tables both form trees, with the same links. 0 means none.
_LINKS = dict.fromkeys(("parent", "first_child", "next_sibling", "previous_sibling"), np.uint32)
# A post's tokens are `tokens[start : start + length]`.
NODE = pooled_record(
    **_LINKS,
    kind=np.int16,
    depth=np.int16,
    customers=np.int32,
    author=np.int32,
    start=np.int32,
    length=np.int32,
)
# The tables that serve one topic in one restaurant are chained by rising number. A free one has no customers.
TABLE = pooled_record(
    **_LINKS, restaurant=np.uint32, topic=np.uint32, customers=np.int32, next_of_dish=np.uint32
)
TOKEN = pooled_record(word=np.uint32, table=np.uint32)
# The value is factor * V**power, kept between `least` and `most`.
PRIOR = record(value=np.float64, factor=np.float64, power=np.float64, least=np.float64, most=np.float64)
# A level is a restaurant on the path. `scaled` is the sum over topics of its customers times `Path.scale`.
LEVEL = record(node=np.int64, alpha=np.float64, customers=np.float64, weight=np.float64, scaled=np.float64)
CURSOR = record(post=np.int64, offset=np.int64)  # a token, or at `offset == length` the end of its post
STATUS = record(
    author_weight=np.float64,
    posts_are_documents=np.int64,  # if not, a thread's posts share its tables
    words=np.int64,  # V
    authors=np.int64,  # A
    posts=np.int64,
    tokens=np.int64,
    spare=np.int64,  # the empty slot that stands for "a new topic"
    width=np.int64,  # no topic, nor the spare, has a slot from here on
    topics_made=np.int64,
    levels_held=np.int64,  # how many levels the path now has
    cells_wanted=np.int64,  # by a table move that found too little room
    free_tables=np.int64,  # how many more can be opened
    shard=np.int64,  # 0 of 1 in an undivided model; see `topics`
    shards=np.int64,
)


class Path(NamedTuple):
    """Dense copies, by topic, of what the post being visited depends on."""

    levels: Array  # by depth, from the root to the post's document
    customers: Array  # [depth, topic]: m_vk
    first_table: Array  # [depth, topic]: where the chain of the topic's tables begins
    by_author: Array  # n_ka of the post's author
    scale: Array  # the factor of the likelihood that is the same for every word; see `token_move`
    cumulative: Array  # running sums of a draw's weights


class Subtree(NamedTuple):
    """Scratch for a table move: all that is below the table, and its likelihood by topic."""

    tables: Array
    words: Array
    authors: Array
    numerator: Array
    denominator: Array
    log_likelihood: Array


class Banquet(NamedTuple):
    """All that the sampler reads and writes. `path` and `subtree` are scratch, and are not saved."""

    nodes: Pool
    tables: Pool
    tokens: Pool
    dishes: Pool  # the cells of the three kinds of row
    menus: Array  # rows by node: m_vk
    words: Array  # rows by word: n_kw
    authors: Array  # rows by author: n_ka
    topic_tokens: Array  # n_k
    topic_ids: Array  # 0 in an empty slot
    priors: Array
    status: Array  # one record
    cursor: Array  # one record: how far the running sweep has come
    random: Array
    path: Path
    subtree: Subtree
