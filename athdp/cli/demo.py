"""`athdp demo`: watch the topics of a simulated forum appear."""

import time
from typing import Annotated

import typer
from rich.live import Live
from rich.text import Text

from athdp import ATHDP, Simulation
from athdp.cli.authors import guesses
from athdp.cli.views import section_tree, topic_table
from streams.cli.console import counted, out

_FRAMES, _SECONDS_A_FRAME = 60, 0.1


def demo(
    posts: Annotated[int, typer.Option(min=1, max=10**9, help="How many posts to simulate.")] = 1500,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another forum.")] = 0,
) -> None:
    """Watch topics appear as a simulated forum is written."""
    forum, model = Simulation(seed=seed), ATHDP(seed=seed)
    out.print(f"A simulated forum: {len(forum.authors)} authors write on {len(forum.topics)} themes.")
    out.print("The model is not told what they are, or how many.\n")
    with Live(console=out, auto_refresh=False) as live:
        for frame in range(1, _FRAMES + 1):
            # Slowly at first, while most topics are born.
            learned = max(1, round(posts * (frame / _FRAMES) ** 3))
            model.learn_many(forum.posts(learned - model.stats().messages))
            title = f"Topics after {counted(learned, 'post')}"
            live.update(topic_table(model.topics(words=6)[:12], title), refresh=True)
            time.sleep(_SECONDS_A_FRAME * out.is_terminal)

    out.print("\n" * (not out.is_terminal) + "\nWhat each section talks about", style="italic")
    out.print(section_tree(model, topics=2))

    guest = next(forum.posts(1))
    out.print(f"\nAn unsigned post arrives in /{guest.section}", style="italic")
    out.print(f'"{guest.text}"')
    out.print(Text.assemble("The model's guess: ", guesses(model.attribute([guest])[0])))
    out.print(f"It was written by {guest.author}.")
    out.print("\nNext, on your own posts: athdp learn posts.jsonl -m forum.athdp", style="dim")
