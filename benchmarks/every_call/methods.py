"""Every public method of both models, on text that nothing was tuned on. It needs Linux."""

import pickle
import resource
import tempfile
from functools import partial
from pathlib import Path

import torch

from athdp import ATHDP
from athdp.report import Report
from benchmarks.common import in_own_process
from benchmarks.support.growth import TINY, call_seconds, duration, growth, megabytes, options_of, print_part
from benchmarks.support.untuned_text import TEXTS, posts
from imm import InfiniteMarkovModel
from streams import Post, feed

MODELS = {
    "plain": partial(InfiniteMarkovModel, adaptive=False),
    "adaptive": InfiniteMarkovModel,
    "athdp": ATHDP,
}
# What a call's job grows with. Those that go over all the text change the model, or are slow, and run once.
ALL, MESSAGE, VOCABULARY, NOTHING = "all", "message", "vocabulary", "nothing"
SIZES = "model", "file", "peak"


def language_calls(lm, post, held_out, folder):
    text, words = post.text, lm.tokenizer.encode(post.text)[:20]
    cursor, prompt = lm.cursor(text), text[:20]
    drawing = {"max_tokens": 20, "min_tokens": 20, "seed": 0}

    def write():
        with lm.writer("written") as writer:
            for word in (words * 20)[:20]:
                writer.push(word)

    yield "log_prob", MESSAGE, lambda: lm.log_prob(text)
    yield "explain", MESSAGE, lambda: lm.explain(text)
    yield "predict", MESSAGE, lambda: lm.predict(text)
    yield "complete", MESSAGE, lambda: lm.complete(text[:-2])
    yield "cursor", MESSAGE, lambda: lm.cursor(text)
    yield "cursor: copy, push, predict", NOTHING, lambda: ((c := cursor.copy()).push(words[0]), c.predict())
    yield "distribution: 8 rows", VOCABULARY, lambda: lm.distribution([prompt] * 8)
    yield "generate: 20 tokens", NOTHING, lambda: lm.generate(prompt, **drawing)
    yield "generate: top_p", VOCABULARY, lambda: lm.generate(prompt, top_p=0.9, **drawing)
    yield "generate: max_copy", NOTHING, lambda: lm.generate(prompt, max_copy=5, **drawing)
    yield "generate_stream", NOTHING, lambda: list(lm.generate_stream(prompt, **drawing))
    yield "generate_many: 8", NOTHING, lambda: lm.generate_many([prompt] * 8, **drawing)
    yield "count", MESSAGE, lambda: lm.count(prompt)
    yield "find", MESSAGE, lambda: lm.find(prompt)
    yield "longest_match", MESSAGE, lambda: lm.longest_match(text)
    yield "copied", MESSAGE, lambda: lm.copied(text)
    yield "score_many", ALL, lambda: lm.score_many(held_out)
    yield "complete: author", MESSAGE, lambda: lm.complete(text[:-2], author=post.author)
    yield "phrases", ALL, lm.phrases
    yield "export_arpa: order 3", ALL, lambda: lm.export_arpa(folder / "arpa", 3)
    yield "writer: 20 tokens", NOTHING, write
    yield "join: 5 posts", MESSAGE, lambda: lm.join(None, [post] * 5)
    yield "predict: author", VOCABULARY, lambda: lm.predict(prompt, author=post.author)
    yield "perplexity: learn", ALL, lambda: lm.perplexity(held_out, learn=True)


def topic_calls(model, post, held_out, folder):
    yield "topics", ALL, model.topics
    yield "themes", ALL, model.themes
    yield "subjects", NOTHING, model.subjects
    yield "section_topics", ALL, lambda: model.section_topics("part0")
    yield "author_topics", ALL, lambda: model.author_topics("author0")
    yield "similar_authors", ALL, lambda: model.similar_authors("author0")
    yield "sections", ALL, model.sections
    yield "authors", NOTHING, model.authors
    yield "priors", NOTHING, lambda: model.priors
    yield "posts", ALL, model.posts
    yield "infer: one", MESSAGE, lambda: model.infer([post])
    yield "infer", ALL, lambda: model.infer(held_out)
    yield "word_distribution: one", VOCABULARY, lambda: model.word_distribution([post])
    yield "attribute: one", MESSAGE, lambda: model.attribute([post])
    yield "attribute: by topics", ALL, lambda: model.attribute(held_out, rule="topics")
    yield "clues", MESSAGE, lambda: model.clues(post)
    yield "Report", ALL, lambda: Report(model).html()


def calls(model, learned, held_out, folder):
    """Each one's name, what its job grows with, and the call. The order matters."""
    first = max(held_out[:2], key=lambda post: len(post.text))
    post = Post(first.text, "extra", "author0", first.section, first.thread)
    yield "learn_many", ALL, lambda: model.learn_many(learned)
    yield "feed: all again", ALL, lambda: feed(learned, model)
    yield "stats", NOTHING, model.stats
    yield "settings", NOTHING, lambda: (model.settings, model.workers, model.tokenizer, model.reading())
    yield "vocabulary", ALL, lambda: list(model.vocabulary)
    yield "ids", ALL, model.ids
    yield "perplexity", ALL, lambda: model.perplexity(held_out)
    yield from (topic_calls if isinstance(model, ATHDP) else language_calls)(model, post, held_out, folder)
    yield "learn, forget", MESSAGE, lambda: model.forget(id=model.learn(post))
    yield "resample", ALL, model.resample
    yield "save", ALL, lambda: model.save(folder / "model")
    yield "load", ALL, lambda: type(model).load(folder / "model")
    yield "pickle", ALL, lambda: pickle.dumps(model)
    yield "forget: an author", ALL, lambda: model.forget(author="author0")


def measure(kind, text, size):
    """For each call, what its job grows with and its seconds; then the sizes in bytes."""
    learned, held_out = posts(text, size)
    model, before = MODELS[kind](), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with tempfile.TemporaryDirectory() as folder:
        made = calls(model, learned, held_out, Path(folder))
        costs = {name: (job, call_seconds(call, once=job == ALL)) for name, job, call in made}
        peak = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
        sizes = model.stats().bytes, Path(folder, "model").stat().st_size, peak
    return costs | {name: (ALL, value) for name, value in zip(SIZES, sizes, strict=True)}


def report(kind, usual):
    measure_apart = partial(in_own_process, measure, start="fork")  # a copy has the kernels loaded
    torch.set_num_threads(1)
    measure(kind, "code", TINY)  # loads the kernels
    least = measure_apart(kind, "code", TINY)
    pairs = {text: [measure_apart(kind, text, size) for size in (usual, 10 * usual)] for text in TEXTS}
    rows = []
    for name, (job, cost) in least.items():
        shown = megabytes if name in SIZES else duration
        row = [f"{name} bytes" if name in SIZES else name, job, shown(cost)]
        for text, (small, large) in pairs.items():
            grows = job in (ALL, VOCABULARY) or (job == MESSAGE and text == "long")
            row.append(growth(small[name][1], large[name][1], 10 if grows else 1, shown))
        rows.append(row)
    print_part(f"Python: {kind}", ["call", "grows with", "tiny", *TEXTS], rows)


if __name__ == "__main__":
    options = options_of(__doc__, MODELS)
    for kind in options.only:
        report(kind, options.size)
