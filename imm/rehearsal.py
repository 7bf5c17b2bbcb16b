"""Every kind of call, made once on a tiny model, so that its kernels are compiled before anyone waits."""

import pickle
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from imm.model import InfiniteMarkovModel
from imm.results import END
from streams.events import Post

Task = Callable[[], object]


def _message(lm: InfiniteMarkovModel) -> Any:
    return [0, 0, 0] if lm.tokenizer.name == "integers" else "A warm word, and a warm welcome."


def _suggest(lm: InfiniteMarkovModel) -> None:
    for author in None, "ann":
        lm.predict(_message(lm), author=author)
        lm.cursor(_message(lm), author).push(END)
        for typed in ("a wa", "a wram", "a ") if isinstance(_message(lm), str) else ():
            lm.complete(typed, author=author)


def _write(lm: InfiniteMarkovModel) -> None:
    for prompt in _message(lm), _message(lm)[:4]:
        for author in None, "ann":
            lm.generate(prompt, 2, author=author)
        lm.generate(prompt, 2, smoothed=True)


def _score(lm: InfiniteMarkovModel) -> None:
    lm.explain(_message(lm))
    lm.perplexity([_message(lm)])
    lm.score_many([_message(lm)])


def _search(lm: InfiniteMarkovModel) -> None:
    lm.find(_message(lm))
    lm.copied(_message(lm), 2)


_QUERIES = _score, _suggest, _write, _search


def ask_everything(lm: InfiniteMarkovModel) -> None:
    """It changes nothing, but builds what the model keeps for its queries."""
    for query in _QUERIES:
        query(lm)


def _taught(tokens: Any, adaptive: bool) -> InfiniteMarkovModel:
    lm = InfiniteMarkovModel(tokens, adaptive)
    lm.learn_many(Post(_message(lm), author, author) for author in ("ann", "bo"))
    return lm


def rehearse(tokens: Any, adaptive: bool) -> InfiniteMarkovModel:
    """What a server does with a model of this kind. Return the model that it was tried on."""
    lm = _taught(tokens, adaptive)
    ask_everything(lm)
    lm.learn(_message(lm), "bo", "bo")
    lm.forget(author="bo")
    return pickle.loads(pickle.dumps(lm))  # type: ignore[no-any-return]


def _rehearse_all(tokens: Any, adaptive: bool) -> None:
    lm = rehearse(tokens, adaptive)
    message, lm.workers = _message(lm), 2
    with lm.writer() as writer:
        writer.push(lm.tokenizer.encode(message)[0])
    lm.learn_many([message] * 5000)  # enough for threads
    lm.resample()
    lm.phrases()
    lm.perplexity([Post(message, author="ann")], guided=True)
    lm.distribution([message])
    lm.generate_many([message], 2, device="cpu", smoothed=True, max_copy=2)
    with tempfile.TemporaryDirectory() as folder:
        lm.export_arpa(Path(folder, "lm.arpa"))


def _ask_an_empty_model(query: Callable[[InfiniteMarkovModel], None], adaptive: bool) -> None:
    """This compiles most of the queries' kernels, and need not wait for those that learn."""
    query(InfiniteMarkovModel(adaptive=adaptive))


def stages() -> list[list[Task]]:
    """The tasks of one stage can run side by side."""
    modes, kinds = (True, False), ("words", "whitespace", "chars", "bytes", 2)
    first: list[Task] = [partial(_taught, "words", adaptive) for adaptive in modes]
    first += [partial(_ask_an_empty_model, query, adaptive) for adaptive in modes for query in _QUERIES]
    return [first, [partial(_rehearse_all, tokens, adaptive) for tokens in kinds for adaptive in modes]]


if __name__ == "__main__":  # what a command has another core do, while it compiles for itself
    ask_everything(InfiniteMarkovModel())
