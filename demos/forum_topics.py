"""Learn a forum post by post, ask about it, and forget an author.

python demos/forum_topics.py [POSTS.jsonl]      without a file, the forum is simulated
"""

import sys

from athdp import ATHDP, Simulation
from streams import Post, read
from streams.text.escaping import printable


def show(line: str) -> None:
    print(printable(line))


def main(source: str | None) -> None:
    events = read(source) if source else Simulation().posts(1500)
    posts = [event for event in events if isinstance(event, Post)]
    model, fifth = ATHDP(), max(1, len(posts) // 5)

    model.learn_many(posts[:fifth])
    show("Each later fifth of the forum is predicted, and then learned:")
    for start in range(fifth, len(posts) - fifth + 1, fifth):
        part = posts[start : start + fifth]
        perplexity = model.perplexity(part)
        model.learn_many(part)
        show(f"  perplexity {perplexity:,.1f}, then {model.stats().topics} topics")

    show("\nThe themes:")
    for theme in model.themes():
        show(f"  {theme.weight:4.0%}  {theme.label:50}  {', '.join(theme.authors[:2])}")

    show("\nSections:")
    for path in model.sections()[:12]:
        topics = [topic for topic in model.section_topics(path, words=2) if not topic.is_filler]
        mix = (f"{topic.weight:.0%} {' '.join(topic.words)}" for topic in topics[:2])
        show(f"  /{path:24} {', '.join(mix)}")

    for author in model.authors()[:1]:
        show(f"\nForgot the {model.forget(author=author)} posts of {author}: {model}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)
