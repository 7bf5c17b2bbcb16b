"""Made-up subjects, planted among a forum's own posts."""

import random
from dataclasses import replace

from streams import Post

# Some have words that a forum on game consoles uses already, and some have none.
SUBJECTS = [
    "charger melted smoking refund adapter overheating recall burnt plug warranty fire voltage",
    "lawsuit court injunction customs seized retailer ruling lawyer import ban judge appeal",
    "sourdough starter flour knead crust yeast loaf rye oven proofing crumb bake",
    "phishing password leaked breach account spam hacked reset email database login stolen",
    "hinge cracked plastic snapped glue shell repair screws lid loose replacement crack",
    "meetup venue tickets hotel berlin train saturday speakers schedule badge dinner travel",
    "rust borrow checker crate cargo lifetime trait unsafe rustc macro ownership enum",
    "earthquake evacuated tsunami shelter donation aftershock rescue magnitude relief flooding victims coast",
    "firmware update bricked boot black screen downgrade patch official locked region error",
    "telescope eyepiece nebula mount aperture comet tripod galaxy collimation saturn mirror lens",
]


def planted(subject: str, chatter: list[Post], count: int, in_one_thread: bool, seed: int) -> list[Post]:
    """Posts with four to seven of the subject's words, among up to 25 words of one of the forum's posts."""
    chance, words, posts = random.Random(seed), subject.split(), []
    home = chance.choice(chatter)
    for number in range(count):
        other = chance.choice(chatter)
        text = other.text.split()[:25]
        for word in chance.choices(
            words, [1 / (rank + 3) for rank in range(len(words))], k=chance.randint(4, 7)
        ):
            text.insert(chance.randint(0, len(text)), word)
        place = {"section": home.section, "thread": "planted"} if in_one_thread else {}
        posts.append(replace(other, text=" ".join(text), id=f"planted{number}", time=None, **place))
    return posts


def interleaved(own: list[Post], others: list[Post], gap: int) -> list[Post]:
    """Each of `own` is followed by `gap` of the others."""
    return [post for i, first in enumerate(own) for post in (first, *others[i * gap : (i + 1) * gap])]
