"""Finding learned posts again among the posts as they were written, since the model keeps only tokens.

Tokens leave out numbers and links, so posts with the same tokens may differ in just what somebody asked to
have forgotten. In doubt, a post gets no text.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from athdp.forum.checked_post import Checked, checked
from athdp.forum.forum import Forum
from streams import Post
from streams.formats import frames
from streams.kernels.batch import batch_of_text
from streams.provenance.ledger import Entry
from streams.provenance.provenance import SCOPE_MARK
from streams.text.tokenizers import Tokenizer, text_of
from streams.text.vocabulary import words_of


class Original(NamedTuple):
    post: Checked
    text: str


def checked_originals(tokenizer: Tokenizer, posts: Iterable[Post | str]) -> list[Original]:
    return [
        Original(checked(tokenizer, post, "each of originals"), text_of(post))
        for post in frames.messages("originals", posts)
        if isinstance(post, Post | str)  # `read` also yields deletes
    ]


def texts_of(forum: Forum, entries: Mapping[str, Entry], originals: Iterable[Original]) -> list[str | None]:
    """For each learned post, the text of the original with its tokens, author, place and id."""
    with_id: dict[Hashable, str] = {}  # the latest version wins
    without_id: dict[Hashable, set[str]] = defaultdict(set)
    for post, text in originals:
        parent, missing = forum.places.find(post.place)
        if missing or not text:
            continue
        key = post.author, parent, words_of(forum.lexicon, batch_of_text([post.packed])).tobytes()
        if post.id is None:
            without_id[key].add(text)
        else:
            with_id[key, post.id] = text

    texts = []
    for id, entry in entries.items():
        parent = int(forum.banquet.nodes.cells["parent"][entry.place])
        key = entry.author, parent, forum.words_in(entry.place).tobytes()
        # The commands store an id as "source#id", and either part may hold the mark.
        ids = (id.split(SCOPE_MARK, cuts)[-1] for cuts in range(id.count(SCOPE_MARK) + 1))
        found = next(
            ({with_id[key, own]} for own in ids if (key, own) in with_id), without_id.get(key, set())
        )
        texts.append(next(iter(found)) if len(found) == 1 else None)
    return texts
