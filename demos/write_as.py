"""Write posts as a given author would, in a given section.

python demos/write_as.py [POSTS.jsonl] [--author NAME] [--section PATH]    without a file, a simulated forum
"""

import argparse
from collections import Counter

from athdp import ATHDP, Simulation
from imm import InfiniteMarkovModel
from streams import Post, read
from streams.text.escaping import printable


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?")
    parser.add_argument("--author", help="by default the busiest")
    parser.add_argument("--section", help="by default each of the author's three favourites")
    arguments = parser.parse_args()
    events = read(arguments.source) if arguments.source else Simulation().posts(1500)
    posts = [event for event in events if isinstance(event, Post)]
    authors = Counter(post.author for post in posts if post.author is not None)
    author = arguments.author or max(authors, key=authors.__getitem__, default=None)
    if author not in authors:
        parser.error("the source has no post by " + (repr(author) if author else "a named author"))

    lm, topics = InfiniteMarkovModel(), ATHDP(style=False)
    lm.learn_many(posts)
    topics.learn_many(posts)
    lm.join(topics)

    favourites = Counter(post.section for post in posts if post.author == author).most_common(3)
    for section in [arguments.section] if arguments.section else dict(favourites):
        text = lm.generate(max_tokens=40, min_tokens=12, top_p=0.9, author=author, section=section)
        print(printable(f"As {author} in /{section}:\n  {text}\n"))


if __name__ == "__main__":
    main()
