"""Writes a small model file of each kind, and the answers that it gives.

    python tests/saved_models/make.py

Later versions must open these files whole. So once a format is released, add files, and replace none.
"""

import json
from pathlib import Path

from athdp import ATHDP
from imm import InfiniteMarkovModel
from streams import Delete, Post, feed
from streams.storage.modelfile import FORMAT_VERSION

FOLDER = Path(__file__).parent
THREADS = {
    ("ann", "home/kitchen"): [
        "Warm the pot, then pour the water on the tea.",
        "Pour the milk after the tea, never before!",
        "Rye bread wants a warm oven, and a little smör.",
        "Warm the oven, then pour the water on the rye.",
    ],
    ("bo", "outdoors/sky"): [
        "the moon rose late... clouds hid the comet",
        "my telescope found the comet near the moon",
        "clouds again... the telescope stays in",
        "the comet rose late, 月 was bright",
    ],
}
POSTS = [
    Post(text, f"{author}{number}", author, section, f"thread of {author}")
    for (author, section), texts in THREADS.items()
    for number, text in enumerate(texts)
]
QUESTIONS = ["Warm the pot, then", "the comet hid", "an unseen word"]


def as_ids(text):
    return [len(word) for word in text.split()]


def answers(model):
    """What a model says, as a flat list that JSON can hold."""
    stats = model.stats()
    found = [*model.ids(), *model.ids("ann"), stats.messages, stats.tokens, *map(str, model.vocabulary)]
    if isinstance(model, ATHDP):
        for topic in model.topics():
            found += [topic.id, topic.weight, *topic.words]
        found += [part for guesses in model.attribute(QUESTIONS) for guess in guesses for part in guess]
        return [*found, *model.sections()]
    for question in map(as_ids if model.tokenizer.size else str, QUESTIONS):
        found += [model.log_prob(question), *(guess.probability for guess in model.predict(question, 3))]
    return found


def main():
    models = {
        "plain.imm": InfiniteMarkovModel(adaptive=False),
        "adaptive.imm": InfiniteMarkovModel(window=1000),
        "ids.imm": InfiniteMarkovModel(16, adaptive=False, max_order=4),
        "style.athdp": ATHDP(),
    }
    folder = FOLDER / f"format{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, model in models.items():
        spell = as_ids if model.tokenizer.size else str
        posts = [Post(spell(p.text), p.id, p.author, p.section, p.thread) for p in POSTS]
        feed([Post(spell("forgotten words"), "gone"), *posts, Delete("gone")], model)
        model.resample()
        model.save(folder / name)
        (folder / f"{name}.json").write_text(json.dumps(answers(model)) + "\n")


if __name__ == "__main__":
    main()
