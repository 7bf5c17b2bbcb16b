"""`Themes`: what a model's posts are about, in as many parts as a reader wants."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from athdp.results import Assignment, Theme
from athdp.themes.classifier import Classifier, fit_classifier, renumbered
from athdp.themes.corpus import Corpus
from athdp.themes.filler import are_even, filler_words
from athdp.themes.tally import Tally, ranked, tally
from athdp.themes.wording import Wording, telling_words
from streams import checks
from streams.kernels.arrays import Array
from streams.text.tokenizers import Message, Tokenizer

_READABLE = 20  # the most themes that are chosen unasked
_COVERED, _LARGE = 0.96, 0.02  # shares of the tokens that are not filler
_EVEN = 0.1  # a word that is spread so evenly over the themes names none; short posts hide such filler
_SHOWN = 5  # examples, sections and authors
_TELLING = 50  # the words of a theme by which its examples are chosen
SHORT_POST = 20  # tokens added to a post's length, so that "thanks" is not the purest example
_POSTS_AT_ONCE = 1 << 12


class Holdings(NamedTuple):
    """A copy of all that themes are made from."""

    corpus: Corpus
    vocabulary: Sequence[Any]
    topic_ids: Array  # by slot
    is_filler: Array  # by slot
    ids: list[str]  # of each post, like the next two
    authors: list[str | None]
    sections: list[str]
    seed: int


class Themes(Sequence[Theme]):
    """A model's themes as they were when it was asked, heaviest first. `ATHDP.themes` makes them.

    A theme's id is its position here, and its column in `transform`. The model may go on learning.
    """

    _classifier: Classifier

    def __init__(
        self, held: Holdings, tokenizer: Tokenizer, count: int | None, words: int, like: "Themes | None"
    ) -> None:
        corpus, posts = held.corpus, len(held.ids)
        counts = tally(corpus.posts, corpus.words)
        is_filler = filler_words(corpus, held.is_filler, len(held.vocabulary))

        def chances_by(classifier: Classifier) -> Array:
            return classifier.of_counts(renumbered(counts, classifier.columns_of(held.vocabulary)), posts)

        start = None if like is None else chances_by(like._classifier)
        count = count or (len(like) if like else _readable_number(held))
        classifier = fit_classifier(counts, held.vocabulary, is_filler, count, held.seed, start)
        chances = chances_by(classifier)
        if like is None:
            sizes = np.bincount(_main(chances) + 1, minlength=chances.shape[1] + 1)[1:]
            order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
            classifier = classifier._replace(log_probabilities=classifier.log_probabilities[:, order])
            chances = chances_by(classifier)
        self._tokenizer, self._classifier = tokenizer, classifier
        substance = renumbered(counts, np.where(is_filler, -1, np.arange(len(is_filler))))
        self._themes = _described(held, substance, chances, words)

    def __len__(self) -> int:
        return len(self._themes)

    def __getitem__(self, position: Any) -> Any:
        return self._themes[position]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Themes | list | tuple) and self._themes == list(other)

    def __repr__(self) -> str:
        lines = (f"\n{theme.id:4} {theme.weight:6.1%}  {theme.label}" for theme in self)
        return f"<Themes: {len(self)}{''.join(lines)}>"

    def transform(self, posts: Iterable[Message]) -> Array:
        """[post, theme]: probabilities, from the text alone. A post without evidence has a row of zeros."""
        pack, tokens = self._tokenizer.pack, self._tokenizer.tokens
        texts = (tokens(pack(post, "each of posts")) for post in checks.plural("posts", posts))
        batches = iter(lambda: list(islice(texts, _POSTS_AT_ONCE)), [])
        return np.concatenate([np.zeros((0, len(self))), *map(self._classifier.of_tokens, batches)])

    def assign(self, posts: Iterable[Message]) -> list[Assignment]:
        """Each post's likeliest theme. It is None if the text has no known word, or only filler."""
        chances = self.transform(posts)
        pairs = zip(_main(chances).tolist(), chances.max(1, initial=0).tolist(), strict=True)
        return [Assignment(None if theme < 0 else theme, chance) for theme, chance in pairs]


def _main(chances: Array) -> Array:
    """Each post's likeliest theme, or -1."""
    return np.asarray(np.pad(chances, ((0, 0), (1, 0))).argmax(1) - 1)


def _readable_number(held: Holdings) -> int:
    """No more than there are topics that are large, or that are needed to cover most of the text."""
    tokens = np.sort(np.bincount(held.corpus.topics, minlength=len(held.is_filler))[~held.is_filler])[::-1]
    covering = int(np.searchsorted(tokens.cumsum(), _COVERED * tokens.sum())) + 1
    topics = max(covering, int((tokens > _LARGE * tokens.sum()).sum()))
    return max(2, min(_READABLE, topics, round(len(held.ids) ** 0.5 / 2)))


def _described(held: Holdings, counts: Tally, chances: Array, words: int) -> list[Theme]:
    """`counts` is by post and word, without filler. A word counts once a post, however long that is."""
    main, count = _main(chances), chances.shape[1]
    theme_of = main[counts.rows]
    posts, used = counts.rows[theme_of >= 0], counts.columns[theme_of >= 0]
    is_telling = ~are_even(used, main[posts], len(held.vocabulary), _EVEN)[used]
    is_telling |= (np.bincount(main[posts], is_telling, count) == 0)[main[posts]]  # if a theme has no others
    posts, used = posts[is_telling], used[is_telling]
    by_theme, wording = tally(main[posts], used), Wording(held.vocabulary, lambda: held.corpus)
    parts = zip(
        telling_words(by_theme, count),
        ranked(main, np.zeros(len(main)), count),
        _topics_by_theme(held, main, count),
        strict=True,
    )
    themes = []
    for id, (cells, members, topics) in enumerate(parts):
        best = by_theme.columns[cells]
        spelled = tuple(term.text for term in wording.terms(best, words))
        theme = Theme(id, len(members) / max(1, int((main >= 0).sum())), spelled, topics)
        theme.label = wording.label(best)
        hits = np.bincount(posts[np.isin(used, best[:_TELLING])], minlength=len(main))[members]
        scores = chances[members, id] * hits / np.sqrt(held.corpus.lengths[members] + SHORT_POST)
        _, distinct = np.unique(-scores, return_index=True)  # copies of a post have one score
        theme.examples = tuple(held.ids[post] for post in members[distinct[:_SHOWN]])
        theme.authors = _commonest(held.authors[post] for post in members)
        theme.sections = _commonest(held.sections[post] for post in members)
        themes.append(theme)
    return themes


def _topics_by_theme(held: Holdings, main: Array, count: int) -> list[tuple[int, ...]]:
    """A topic goes to the theme whose posts hold most of it, but no theme is left empty while any has two."""
    corpus, width = held.corpus, len(held.topic_ids)
    tokens = tally(corpus.topics, main[corpus.posts] + 1).dense(width, count + 1)[:, 1:]
    slots = np.flatnonzero((held.topic_ids > 0) & ~held.is_filler & (count > 0))
    tokens = tokens[slots]
    homes = np.maximum(_main(tokens), 0)
    for theme in np.setdiff1d(np.arange(count), homes):
        if len(spare := np.flatnonzero(np.bincount(homes)[homes] > 1)):
            shares = tokens[spare, theme] ** 2 / np.maximum(tokens[spare].sum(1), 1)
            homes[spare[shares.argmax()]] = theme
    inside = tokens[np.arange(len(slots)), homes]
    return [tuple(held.topic_ids[slots[some]].tolist()) for some in ranked(homes, inside, count)]


def _commonest(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(name for name, _ in Counter(filter(None, names)).most_common(_SHOWN))
