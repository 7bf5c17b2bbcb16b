"""What every model promises. A model's test file subclasses `Contract` and `Lifecycle` with its `Subject`."""

import copy
import json
import multiprocessing
import pickle
import stat
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from streams import ModelFileError, Post
from streams.storage.modelfile import read_model, write_model

WORDS = ["tea", "milk", "kettle", "pot", "cup", "spoon", "sugar", "lemon", "leaf", "brew"]
ODD_TEXTS = [
    "smörgås å på",
    "नमस्ते दुनिया",
    "日本語の文章です。",
    "👨‍👩‍👧 🎉",
    "no\u00a0break line\u2028separator",
    "nul\0byte",
    json.loads('"half \\ud83d pair"'),
    "<s> </s> <unk>",
    "",
    "the of and",
]


class Subject:
    """How the shared tests make and question one kind of model."""

    model_class = None
    settings = ({},)  # variants for the state machine

    def new(self, **settings):
        return self.model_class(**settings)

    def distributions(self, model, posts):
        """One row a post over `model.vocabulary`, as a NumPy array."""
        raise NotImplementedError

    def ask_everything(self, model, posts):
        """Call every query, and return answers that compare with ==."""
        raise NotImplementedError

    def check_counts(self, model):
        """Assert that every count equals a recount from the messages held."""
        raise NotImplementedError


def some_posts(count, seed=0):
    random = np.random.default_rng(seed)
    return [
        Post(
            " ".join([*random.choice(WORDS, random.integers(0, 12)), f"only{chr(97 + number % 26)}"]),
            id=f"p{number}",
            author=f"author{random.integers(3)}",
            section=str(random.choice(["", "a", "a/b", "c"])),
            thread=f"t{random.integers(4)}",
        )
        for number in range(count)
    ]


def saved_bytes(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        return Path(folder, "model").read_bytes()


def reloaded(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        return type(model).load(Path(folder, "model"))


def _learn_in_new_process(subject, posts, model):
    fresh = subject.new()
    fresh.learn_many(posts)
    return saved_bytes(fresh), saved_bytes(model)


class Contract:
    subject = None
    posts = some_posts(30)
    unseen = (Post("tea zebra", author="nobody", section="x/y", thread="new"), Post(""), Post("milk pot"))

    @pytest.fixture
    def model(self):
        model = self.subject.new()
        model.learn_many(self.posts)
        return model

    def assert_answers(self, model):
        rows = self.subject.distributions(model, self.unseen)
        assert rows.shape == (len(self.unseen), len(model.vocabulary))
        assert np.isfinite(rows).all()
        assert rows.sum(axis=1) == pytest.approx(1, abs=1e-5)
        return self.subject.ask_everything(model, self.unseen)

    def test_an_empty_model_answers_also_after_loading(self):
        assert self.assert_answers(self.subject.new()) == self.assert_answers(reloaded(self.subject.new()))

    def test_queries_change_nothing(self, model):
        before = saved_bytes(model)
        assert self.assert_answers(model) == self.assert_answers(model)
        assert saved_bytes(model) == before

    @pytest.mark.parametrize("window", [None, 40])
    def test_batching_queries_and_saving_do_not_matter(self, window):
        posts = [*self.posts, Post("an edit", id="p28"), Post("no id"), *self.posts[:3], self.posts[2]]
        whole, single = self.subject.new(window=window), self.subject.new(window=window)
        whole.learn_many(iter(posts))
        for number, post in enumerate(posts):
            single.learn(post)
            if number % 7 == 0:
                self.subject.ask_everything(single, self.unseen)
                single = reloaded(single)
        whole.resample()
        single.resample()
        assert saved_bytes(single) == saved_bytes(whole)
        assert self.assert_answers(single) == self.assert_answers(whole)

    def test_another_seed_gives_another_model(self, model):
        other = self.subject.new(seed=1)
        other.learn_many(self.posts)
        assert self.assert_answers(other) != self.assert_answers(model)

    def test_copies_are_equal_and_independent(self, model):
        before = saved_bytes(model)
        for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
            assert saved_bytes(twin) == before
            twin.learn(Post("more tea"))
            twin.forget(id="p1")
        assert saved_bytes(model) == before

    def test_a_spawned_process_with_another_hash_seed_agrees(self, model, monkeypatch):
        monkeypatch.setenv("PYTHONHASHSEED", "12345")
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            results = pool.apply(_learn_in_new_process, (self.subject, self.posts, model))
        assert results == (saved_bytes(model),) * 2

    def test_a_replay_changes_nothing_and_an_edit_replaces(self, model):
        before = saved_bytes(model)
        model.learn(self.posts[3])
        assert saved_bytes(model) == before
        model.learn(Post("walrus", id="p3"))
        assert model.stats().messages == len(self.posts)
        assert "walrus" in model.vocabulary

    def test_ids_compare_as_strings_and_new_ones_are_unique(self):
        model = self.subject.new()
        assert model.learn(Post("tea", id=7)) == "7"
        ids = {model.learn(Post("tea")) for _ in range(3)}
        assert len(ids) == 3
        assert [model.forget(id="7"), model.forget(id=7), model.forget(id=ids.pop())] == [1, 0, 1]

    def test_forget_by_author(self, model):
        theirs = sum(post.author == "author1" for post in self.posts)
        assert [model.forget(author="author1"), model.forget(author="author1")] == [theirs, 0]
        assert model.stats().messages == len(self.posts) - theirs
        self.subject.check_counts(model)

    def test_a_forgotten_secret_is_gone(self, model):
        model.learn(Post("tea swordfish", id="leak", author="whistler", section="vault", thread="hushed"))
        model.learn(Post("more tea"))
        assert b"swordfish" in saved_bytes(model)
        model.forget(id="leak")
        assert "swordfish" not in model.vocabulary
        for trace in b"swordfish", b"leak", b"whistler", b"vault", b"hushed":
            assert trace not in saved_bytes(model)

    def test_odd_text_is_learned_and_saved(self):
        model = self.subject.new()
        posts = [Post(text, author=text or None, id=text) for text in ODD_TEXTS]
        model.learn_many(posts)
        assert model.stats().messages == len(posts)
        assert self.subject.ask_everything(reloaded(model), posts) == self.subject.ask_everything(
            model, posts
        )
        assert sum(model.forget(id=text) for text in ODD_TEXTS) == len(posts)

    def test_a_window_keeps_memory_flat_under_ever_new_words(self):
        model, sizes = self.subject.new(window=500), []
        spell = str.maketrans("0123456789", "bcdfghjklm")
        for turn in range(6):
            names = [str(number).translate(spell) for number in range(1000 * turn, 1000 * turn + 1000)]
            model.learn_many(Post(f"tea x{name} milk y{name}", author=name, section=name) for name in names)
            sizes.append(model.stats().bytes)
        assert sizes[-1] <= 1.1 * sizes[1]
        assert 400 < model.stats().tokens <= 500
        assert len(model.vocabulary) < 300
        self.subject.check_counts(model)

    @pytest.mark.parametrize(
        ("call", "named"),
        [
            (lambda model: model.forget(), "id and author"),
            (lambda model: model.forget(id="p1", author="author1"), "id and author"),
            (lambda model: model.learn(3.5), "message|post"),
            (lambda model: model.learn_many("bare string"), "messages|posts"),
            (lambda model: model.learn_many(Post("bare post")), "messages|posts"),
            (lambda model: model.learn_many([Post("fine"), None]), "message|post"),
            (lambda model: model.learn_many([Post("fine"), Post("bad", id=b"id")]), "id"),
            (lambda model: model.perplexity("bare string"), "messages|posts"),
            (lambda model: model.resample(-1), "sweeps"),
            (lambda model: model.save(None), "path"),
            (lambda model: type(model)(window=0), "window"),
            (lambda model: type(model)(seed="x"), "seed"),
            (lambda model: type(model)(tokens="syllables"), "tokens"),
        ],
    )
    def test_a_bad_argument_is_named_and_harmless(self, model, call, named):
        before = saved_bytes(model)
        with pytest.raises((TypeError, ValueError), match=named):
            call(model)
        assert saved_bytes(model) == before

    def test_one_thread_learns_while_another_queries(self):
        model = self.subject.new(window=200)
        learner = threading.Thread(target=lambda: [model.learn(post) for post in some_posts(400)])
        learner.start()
        while learner.is_alive():
            with model.reading():
                self.assert_answers(model)
            learner.join(0.002)
        assert "p399" in model
        self.subject.check_counts(model)

    def test_files_are_private(self, model, tmp_path):
        model.save(tmp_path / "model")
        assert [stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()] == [0o600]

    def test_a_failed_save_leaves_the_old_file(self, model, tmp_path, monkeypatch):
        def full_disk(descriptor):
            raise OSError(28, "No space left on device")

        (tmp_path / "model").write_bytes(b"old")
        monkeypatch.setattr("os.fsync", full_disk)
        with pytest.raises(OSError, match="No space"):
            model.save(tmp_path / "model")
        assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]

    def test_damaged_files_are_refused(self, model, tmp_path):
        good, path = saved_bytes(model), tmp_path / "model"
        flips = [
            good[:at] + bytes([good[at] ^ 4]) + good[at + 1 :] for at in range(0, len(good), len(good) // 99)
        ]
        for data in b"", good[:5], good[:-1], good[: len(good) // 2], pickle.dumps([1]), *flips:
            path.write_bytes(data)
            with pytest.raises(ModelFileError, match="model"):
                type(model).load(path)

    @pytest.mark.parametrize(
        ("header", "message"),
        [(None, "not a streamgram"), ({"version": 99}, "newer"), ({"version": 1, "kind": "other"}, "other")],
    )
    def test_foreign_and_newer_files_are_refused(self, tmp_path, header, message):
        metadata = header and {"streamgram": json.dumps(header)}
        safetensors.numpy.save_file({"weights": np.zeros(3)}, tmp_path / "model", metadata)
        with pytest.raises(ModelFileError, match=message):
            self.subject.model_class.load(tmp_path / "model")

    def test_a_wrong_number_under_a_right_checksum_is_refused_or_harmless(self, model, tmp_path):
        path, random, refused = tmp_path / "model", np.random.default_rng(0), 0
        model.save(tmp_path / "good")
        for name, array in read_model(tmp_path / "good", model.kind).arrays.items():
            for value in (-7, 0, 1, 2, 2**31 - 1) if array.size else ():
                contents = read_model(tmp_path / "good", model.kind)
                contents.arrays[name] = array.copy()
                contents.arrays[name].flat[random.integers(array.size)] = np.array(value).astype(array.dtype)
                write_model(path, model.kind, contents)
                try:
                    loaded = type(model).load(path)
                except ModelFileError:
                    refused += 1
                    continue
                loaded.resample()
                self.assert_answers(loaded)
                assert sum(loaded.forget(id=post.id) for post in self.posts) == len(self.posts)
        assert refused > 10


IDS = st.sampled_from(["1", "2", "3", "4", "5", "6"])
AUTHORS = st.sampled_from(["ann", "bo", "cy"])
POSTS = st.builds(
    Post,
    text=st.lists(st.sampled_from(WORDS[:3]) | st.sampled_from(WORDS), max_size=25).map(" ".join),
    id=IDS,
    author=st.none() | AUTHORS,
    section=st.sampled_from(["", "a", "a/b", "c"]),
    thread=st.sampled_from([None, "x", "y"]),
)


class Lifecycle(RuleBasedStateMachine):
    """Any order of learning, forgetting, resampling and reloading keeps the books straight."""

    subject = None

    @initialize(data=st.data(), seed=st.integers(0, 9))
    def start(self, data, seed):
        self.settings = data.draw(st.sampled_from(self.subject.settings))
        self.model = self.subject.new(seed=seed, **self.settings)
        self.held = {}

    @rule(posts=st.lists(POSTS, min_size=1, max_size=4))
    def learn(self, posts):
        self.model.learn_many(posts)
        self.held.update({post.id: post.author for post in posts})
        if self.settings.get("window"):
            assert self.model.stats().tokens <= self.settings["window"]
            assert posts[-1].id in self.model or len(posts) > 1
            self.held = {id: author for id, author in self.held.items() if id in self.model}

    @rule(id=IDS)
    def forget_id(self, id):
        assert self.model.forget(id=id) == (id in self.held)
        self.held.pop(id, None)

    @rule(author=AUTHORS)
    def forget_author(self, author):
        assert self.model.forget(author=author) == list(self.held.values()).count(author)
        self.held = {id: other for id, other in self.held.items() if other != author}

    @rule()
    def resample(self):
        self.model.resample()

    @rule()
    def save_and_load(self):
        before = saved_bytes(self.model)
        self.model = reloaded(self.model)
        assert saved_bytes(self.model) == before

    @rule()
    def forget_everything(self):
        while self.held:
            self.model.forget(id=self.held.popitem()[0])
        empty = self.subject.new(**self.settings)
        assert list(self.model.vocabulary) == list(empty.vocabulary)
        assert (self.model.stats().tokens, self.model.stats().nodes) == (0, empty.stats().nodes)

    @invariant()
    def counts_equal_a_recount(self):
        assert self.model.stats().messages == len(self.held)
        self.subject.check_counts(self.model)

    @invariant()
    def distributions_sum_to_one(self):
        rows = self.subject.distributions(self.model, [Post(""), Post("tea milk", author="ann", section="a")])
        assert rows.sum(axis=1) == pytest.approx(1, abs=1e-5)
