"""`athdp demo`: watch the themes of a simulated forum appear, and a new subject being announced."""

import time
from dataclasses import replace
from typing import Annotated

import typer
from rich.live import Live
from rich.text import Text

from athdp.cli.authors import guesses
from athdp.cli.views import alert_text, section_tree, theme_table, topic_table
from streams.cli.console import counted, out

_FRAMES, _SECONDS_A_FRAME = 60, 0.1
_NEW_SUBJECT, _NEW_POSTS = {"indoors/pottery": "kiln glaze clay wheel pottery firing slip bisque"}, 20


def demo(
    posts: Annotated[int, typer.Option(min=1, max=10**9, help="How many posts to simulate.")] = 1500,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another forum.")] = 0,
) -> None:
    """Watch themes appear as a simulated forum is written, and a new subject being announced."""
    from athdp import ATHDP, Simulation, Watcher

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

    out.print("\n" * (not out.is_terminal))
    out.print(theme_table(model.themes(), "Its themes"))
    out.print("\nWhat each section talks about", style="italic")
    out.print(section_tree(model, topics=2))

    guest = next(forum.posts(1))
    out.print(f"\nAn unsigned post arrives in /{guest.section}", style="italic")
    out.print(f'"{guest.text}"')
    out.print(Text.assemble("The model's guess: ", guesses(model.attribute([guest])[0])))
    out.print(f"It was written by {guest.author}.")

    out.print("\nThe forum goes on, and one post in four takes up something new", style="italic")
    watcher, fresh = Watcher(model), Simulation(_NEW_SUBJECT, seed=seed).posts(_NEW_POSTS, length=12)
    for number, post in enumerate(fresh, 1):
        arriving = [*forum.posts(3), replace(post, id=f"new{number}")]
        if alert := next(filter(None, map(watcher.see, arriving)), None):
            out.print(f"Announced after {counted(number, 'post')} on it:")
            out.print(alert_text(alert), soft_wrap=True)
            break
    else:
        out.print("The forum is too small for it to stand out.")
    out.print("\nNext, on your own posts: athdp learn posts.jsonl -m forum.athdp", style="dim")
