"""Forums for the tests of reports."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

from athdp import ATHDP, Simulation
from streams import Post

START = datetime(2024, 1, 1, tzinfo=UTC)  # a Monday
LATE_THEME = "kiln glaze clay wheel pottery"
AWKWARD = [
    "</script><script>document.title='changed'</script>",
    "<img src=x onerror=document.title='changed'>",
    "<!--<script>",
    '"><b>bold</b>&amp;',
    "__proto__",
    "constructor",
    "$script ${data} $$",
    "=1+1",
    "@SUM(A1)",
    " -2+3",
    'a;=1+1;"+1',
    "(([*+?\\",
    "å हिन्दी 日本語 🙂 \u202eabc\u2028def",
    "nul\0 esc\x1b[31m lone\ud800",
]
AWKWARD_POSTS = [Post(f"{text} word{n} " * 3, text, text, text, text) for n, text in enumerate(AWKWARD)]


def learned(posts, **settings):
    model = ATHDP(**settings)
    model.learn_many(posts)
    return model


@cache
def dated_model():
    """Twenty weeks of 35 posts. A theme of its own begins in the last three."""
    posts = []
    for number, post in enumerate(Simulation().posts(700)):
        if number >= 600 and number % 3 == 0:
            post = Post(f"{LATE_THEME} " * 4, post.id, "potter", "indoors/pottery")
        posts.append(replace(post, time=START + timedelta(days=number / 5)))
    model = learned(posts)
    model.resample(10)
    return model


@cache
def awkward_model():
    return learned(AWKWARD_POSTS, tokens="whitespace")
