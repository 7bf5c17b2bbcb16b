"""Authors whom the model does not know, whole accounts, and one writer under two names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from athdp import ATHDP
from benchmarks.common import print_table, rows_of
from benchmarks.support.attribution import accuracy_of, answered_none, first_answers, learned, posts_in
from benchmarks.support.forums import FORUMS, forum_parser
from streams import Post

ACCOUNT = 5  # posts that are attributed together


def every_fifth_author(posts: Sequence[Post]) -> list[str]:
    return sorted({str(post.author) for post in posts})[::5]


def strangers(train: list[Post], test: list[Post]) -> dict[str, str]:
    """Every fifth author is left out of training."""
    unseen = every_fifth_author(train)
    model = learned([post for post in train if post.author not in unseen])
    known, unknown = ([post for post in test if (post.author in unseen) == side] for side in (False, True))
    rows = {}
    for label, share in ("by default", None), ("`strangers=0.2`", 0.2), ("`strangers=0.5`", 0.5):
        guesses, chances = first_answers(model, unknown, share)
        rows |= {
            f"{label}: strangers named at p > 0.5": f"{np.mean(guesses.astype(bool) & (chances > 0.5)):.0%}",
            f"{label}: strangers answered with `None`": answered_none(model, unknown, share),
            f"{label}: known authors named right": accuracy_of(first_answers(model, known, share)[0], known),
        }
    busiest = Counter(post.author for post in unknown).most_common(1)[0][0]
    return rows | {
        "`strangers=0`: known authors named right": accuracy_of(first_answers(model, known, 0)[0], known),
        "area under the ROC curve": _area(model, known, unknown),
        "the same without the busiest stranger": _area(
            model, known, [p for p in unknown if p.author != busiest]
        ),
    }


def _area(model: ATHDP, known: list[Post], unknown: list[Post]) -> str:
    chances = [dict(answer)[None] for answer in model.attribute(known + unknown, len(model.authors()) + 1)]
    return f"{roc_auc_score([0] * len(known) + [1] * len(unknown), chances):.2f}"


def accounts(train: list[Post], test: list[Post]) -> dict[str, str]:
    model = learned(train)
    groups = [[post for post in test if post.author == name][:ACCOUNT] for name in model.authors()]
    groups = [group for group in groups if len(group) == ACCOUNT]
    right = sum(model.attribute(group, together=True)[0].author == group[0].author for group in groups)
    rows = {f"{ACCOUNT} posts together: named right": f"{right} of {len(groups)}"}
    twins = every_fifth_author(train)
    for label, by_turns in ("by turns", True), ("in two periods", False):
        model = learned(_split(train, twins, by_turns))
        for rule in "style", "topics":
            found = sum(model.similar_authors(name, 1, rule=rule)[0].author == f"{name}'" for name in twins)
            rows[f"two accounts {label}: the twin ranks first by {rule}"] = f"{found} of {len(twins)}"
    return rows


def _split(posts: list[Post], twins: list[str], by_turns: bool) -> list[Post]:
    """Half of each twin's posts go to a second account."""
    posts = posts.copy()
    for name in twins:
        own = [number for number, post in enumerate(posts) if post.author == name]
        for number in own[1::2] if by_turns else own[len(own) // 2 :]:
            posts[number] = replace(posts[number], author=f"{name}'")
    return posts


def main() -> None:
    data = forum_parser(__doc__).parse_args().data
    forums = [[posts_in(data, f"forum/{name}/{part}") for part in ("train", "test")] for name in FORUMS]
    for measure in strangers, accounts:
        print_table([measure.__name__, *FORUMS], rows_of([measure(*forum) for forum in forums]))


if __name__ == "__main__":
    main()
