"""Writes a small model file of each kind, the answers that it gives, and the folder of a killed writer.

    python tests/saved_models/make.py

Later versions must open these files whole. So once a format is released, add files, and replace none.
"""

import json
import shutil
import tempfile
from pathlib import Path

from athdp import ATHDP
from imm import InfiniteMarkovModel
from streams import Checkpoint, Delete, DeleteAuthor, Post, feed, read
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


def killed_writer(folder):
    """Two models beside their sources, as a kill leaves them: half saved and half journaled."""

    def grow(name, lines):
        with open(live / name, "a") as file:
            file.writelines(f"{line}\n" for line in lines)

    with tempfile.TemporaryDirectory() as scratch:
        live, models = (
            Path(scratch),
            (InfiniteMarkovModel("whitespace", False), ATHDP("whitespace", style=False)),
        )
        grow("posts.csv", ["id,author,text"])
        with Checkpoint(live / "models", *models) as checkpoint:
            for numbers in range(20), range(20, 40):
                checkpoint.save()
                grow("posts.csv", (f"{n},{'eve' if n == 25 else 'ann'},post{n}" for n in numbers))
                grow("chat.log", (f"line{n}" for n in numbers))
                feed(read([live / "posts.csv", live / "chat.log"]), checkpoint=checkpoint, scope=True)
                checkpoint.forget(id=numbers[3])
                checkpoint.forget(id=models[0].ids()[-5])
            checkpoint.learn(Post("direct", "direct"))
            feed([DeleteAuthor("eve")], checkpoint=checkpoint)
            shutil.copytree(live, folder, ignore=shutil.ignore_patterns("*.lock"))


def main():
    models = {
        "plain.imm": InfiniteMarkovModel(adaptive=False),
        "adaptive.imm": InfiniteMarkovModel(window=1000),
        "ids.imm": InfiniteMarkovModel(16, adaptive=False, max_order=4),
        "style.athdp": ATHDP(),
    }
    folder = FOLDER / f"format{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    shutil.rmtree(folder / "killed", ignore_errors=True)
    killed_writer(folder / "killed")
    for name, model in models.items():
        spell = as_ids if model.tokenizer.size else str
        posts = [Post(spell(p.text), p.id, p.author, p.section, p.thread) for p in POSTS]
        feed([Post(spell("forgotten words"), "gone"), *posts, Delete("gone")], model)
        model.resample()
        model.save(folder / name)
        (folder / f"{name}.json").write_text(json.dumps(answers(model)) + "\n")


if __name__ == "__main__":
    main()
