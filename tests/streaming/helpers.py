"""What the tests of sources and feeds share."""

import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
from typing import Annotated

import typer

from imm import InfiniteMarkovModel
from streams import feed, read
from streams.cli.commands import add_commands
from streams.cli.console import new_app, run
from streams.cli.models import Opener
from streams.text.vocabulary import live_words

PATIENCE = 120  # seconds; a first run may have to compile


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


def append(path, text):
    with open(path, "a", encoding="utf-8") as file:
        file.write(text)


def texts(source, **options):
    return [post.text for post in read(source, **options)]


def new_model(**settings):
    return InfiniteMarkovModel("whitespace", adaptive=False, **settings)


def held(model):
    """How often the model holds each word. Most tests have messages of one word."""
    with model.reading():
        lexicon = model._memory.lexicon
        uses = lexicon.words.cells["uses"][live_words(lexicon)].tolist()
        return Counter(dict(zip(model.vocabulary, uses, strict=False)))


class Recorder(InfiniteMarkovModel):
    """A model that also keeps, in its file, the texts that it was fed."""

    @property
    def texts(self):
        return self.notes.setdefault("texts", [])

    def learn_many(self, messages):
        with self.reading():
            super().learn_many(messages)
            self.texts.extend(post.text for post in messages)


@contextmanager
def feeding(events, *models, **options):
    """Feed in another thread for the length of the block."""
    stop, errors = threading.Event(), []

    def work():
        try:
            feed(events, *models, stop=stop, **options)
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(PATIENCE)
        if errors:
            raise errors[0]
    assert not thread.is_alive()


def options(window: Annotated[int | None, typer.Option()] = None):
    return {"window": window}


app = new_app("The shared commands, on a model that records its texts.")
add_commands(app, Opener(f"{__name__}:Recorder", sharded=""), options)


@contextmanager
def command(*arguments):
    """The command line above, in a process of its own."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, __file__, *map(str, arguments)], bufsize=0, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


if __name__ == "__main__":
    run(app)
