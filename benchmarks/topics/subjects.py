"""Subjects planted in gbadev: whether each gets a new topic id, and how soon it is announced."""

import copy
import statistics
from pathlib import Path

from athdp import ATHDP, Watcher
from benchmarks.common import print_table
from benchmarks.support.forums import forum_parser
from benchmarks.topics.planted import SUBJECTS, interleaved, planted
from streams import Post, read

POSTS = 40
STARTS = 2500, 5000, 7500  # the posts learned before, each with a seed of its own
# Whether they are in one thread, the forum's posts after each, and within how many an alert is due.
WAYS = {
    "one thread, in a row": (True, 0, 10),
    "one thread, one post in 5": (True, 4, 10),
    "scattered, one post in 5": (False, 4, 20),
    "scattered, one post in 16": (False, 15, 20),
}


def is_about(words: tuple[str, ...], subject: str) -> bool:
    return len(set(words[:6]) & set(subject.split())) >= 3


def trial(base: ATHDP, subject: str, posts: list[Post], gap: int) -> tuple[bool, bool, float]:
    """Whether a new topic is about it, whether an old one has turned to it, and its posts until the alert."""
    model, before = copy.deepcopy(base), {topic.id: topic.words for topic in base.topics()}
    alerts = enumerate(map(Watcher(model).see, posts))
    announced = [1 + at // (1 + gap) for at, alert in alerts if alert and is_about(alert.words, subject)]
    about = [topic.id for topic in model.topics() if is_about(topic.words, subject)]
    taken_over = any(id in before and not is_about(before[id], subject) for id in about)
    return any(id not in before for id in about), taken_over, min(announced, default=float("inf"))


def main(data: Path) -> None:
    forum, results = list(read(data / "forum" / "gbadev" / "train.jsonl.xz")), {name: [] for name in WAYS}
    for seed, start in enumerate(STARTS):
        base = ATHDP(style=False, seed=seed)
        base.learn_many(forum[:start])
        for name, (in_one_thread, gap, _) in WAYS.items():
            for number, subject in enumerate(SUBJECTS, 100 * start):
                own = planted(subject, forum[:start], POSTS, in_one_thread, number)
                results[name].append(trial(base, subject, interleaved(own, forum[start:], gap), gap))
    rows = []
    for name, (_, _, due) in WAYS.items():
        new, taken_over, waits = zip(*results[name], strict=True)
        in_time = f"{sum(wait <= due for wait in waits)} within {due}"
        rows.append([name, sum(new), sum(taken_over), in_time, f"{statistics.median(waits):g}"])
    runs = f"of {len(STARTS) * len(SUBJECTS)} runs"
    print_table([runs, "a new id", "an old id turned to it", "announced", "median posts until then"], rows)
    alerts = sum(alert is not None for alert in map(Watcher(ATHDP(style=False)).see, forum))
    print(f"With nothing planted: {alerts} alerts in {(forum[-1].time - forum[0].time).days / 7:.0f} weeks.")


if __name__ == "__main__":
    main(forum_parser(__doc__).parse_args().data)
