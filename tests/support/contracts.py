"""What every model promises. A model's test file subclasses `Contract` with its `Subject`."""

import copy
import json
import multiprocessing
import pickle
import stat
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy

from streams import ModelFileError, Post
from streams.errors import InputError
from streams.journal.change import Change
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
    skips = ()  # pairs of a reason, and the names of the tests that it excuses

    def new(self, **settings):
        return self.model_class(**settings)

    def whole(self, model):
        """The model as one that is in this process and has one file."""
        return model

    def reloaded(self, model):
        return reloaded(model)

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


def fail_after(monkeypatch, model, id, error):
    """Raise once, when the portion that holds this id has been learned."""

    def learn(portion, ids, call):
        result = works(portion, ids, call)
        if id in ids:
            monkeypatch.setattr(model._admission, "_learn", works)
            raise error
        return result

    works = model._admission._learn
    monkeypatch.setattr(model._admission, "_learn", learn)


def _learn_in_new_process(subject, posts, model):
    fresh = subject.new()
    fresh.learn_many(posts)
    return saved_bytes(fresh), saved_bytes(model)


class Contract:
    subject = None
    posts = some_posts(30)
    unseen = (Post("tea zebra", author="nobody", section="x/y", thread="new"), Post(""), Post("milk pot"))

    @pytest.fixture(autouse=True)
    def declared_skips(self, request):
        for reason, names in self.subject.skips:
            assert all(hasattr(self, name.partition("[")[0]) for name in names)
            if request.node.name in names or request.node.originalname in names:
                pytest.skip(reason)

    @pytest.fixture
    def model(self):
        model = self.subject.new()
        model.learn_many(self.posts)
        return model

    def saved_bytes(self, model):
        return saved_bytes(self.subject.whole(model))

    def held(self, model):
        """The ids in order, also by author, and what the messages hold."""
        by_author = [model.ids(author=name) for name in ("author0", "author1", "author2", "editor")]
        return model.ids(), by_author, model.stats()[:2], set(self.subject.whole(model).vocabulary)

    def assert_answers(self, model):
        rows = self.subject.distributions(model, self.unseen)
        assert rows.shape == (len(self.unseen), len(self.subject.whole(model).vocabulary))
        assert np.isfinite(rows).all()
        assert rows.sum(axis=1) == pytest.approx(1, abs=1e-5)
        return self.subject.ask_everything(model, self.unseen)

    def test_an_empty_model_answers_also_after_loading(self):
        assert self.assert_answers(self.subject.new()) == self.assert_answers(
            self.subject.reloaded(self.subject.new())
        )

    def test_queries_change_nothing(self, model):
        before = self.saved_bytes(model)
        assert self.assert_answers(model) == self.assert_answers(model)
        assert self.saved_bytes(model) == before

    @pytest.mark.parametrize("window", [None, 40])
    def test_batching_queries_and_saving_do_not_matter(self, window):
        posts = [*self.posts, Post("an edit", id="p28"), Post("no id"), *self.posts[:3], self.posts[2]]
        whole, single = self.subject.new(window=window), self.subject.new(window=window)
        whole.learn_many(iter(posts))
        for number, post in enumerate(posts):
            single.learn(post)
            if number % 7 == 0:
                self.subject.ask_everything(single, self.unseen)
                single = self.subject.reloaded(single)
        whole.resample()
        single.resample()
        assert self.saved_bytes(single) == self.saved_bytes(whole)
        assert self.assert_answers(single) == self.assert_answers(whole)

    def test_another_seed_gives_another_model(self, model):
        other = self.subject.new(seed=1)
        other.learn_many(self.posts)
        assert self.assert_answers(other) != self.assert_answers(model)

    def test_copies_are_equal_and_independent(self, model):
        before = self.saved_bytes(model)
        for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
            assert self.saved_bytes(twin) == before
            twin.learn(Post("more tea"))
            twin.forget(id="p1")
        assert self.saved_bytes(model) == before

    def test_a_spawned_process_with_another_hash_seed_agrees(self, model, monkeypatch):
        monkeypatch.setenv("PYTHONHASHSEED", "12345")
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            results = pool.apply(_learn_in_new_process, (self.subject, self.posts, model))
        assert results == (self.saved_bytes(model),) * 2

    def test_a_replay_changes_nothing_and_an_edit_replaces(self, model):
        before = self.saved_bytes(model)
        model.learn(self.posts[3])
        assert self.saved_bytes(model) == before
        model.learn(Post("walrus", id="p3"))
        assert model.stats().messages == len(self.posts)
        assert "walrus" in self.subject.whole(model).vocabulary

    def test_ids_compare_as_strings_and_new_ones_are_unique(self):
        model = self.subject.new()
        assert model.learn(Post("tea", id=7)) == "7"
        ids = {model.learn(Post("tea")) for _ in range(3)}
        assert len(ids) == 3
        assert [model.forget(id="7"), model.forget(id=7), model.forget(id=ids.pop())] == [1, 0, 1]

    def test_a_made_up_id_is_clear_of_those_given_later_in_its_list(self):
        model = self.subject.new()
        model.learn_many([Post("tea"), *some_posts(2000), Post("milk", id="auto:1")])
        assert (model.ids()[0], model.ids()[-1], model.stats().messages) == ("auto:2", "auto:1", 2002)

    def test_a_replay_keeps_its_age_and_the_last_of_an_id_stays(self, model):
        model.learn_many(
            [Post("walrus", "x"), self.posts[0], Post("tea", "p1"), Post("otter", "x", "editor")]
        )
        assert model.ids() == ["p0", *(post.id for post in self.posts[2:]), "p1", "x"]
        assert model.ids(author="editor") == ["x"]
        assert {"walrus", "otter"} & set(self.subject.whole(model).vocabulary) == {"otter"}

    def test_learning_lifts_a_forgotten_mark(self, model):
        for id in "p1", "p2", "p3":
            model.forget(id=id)
        model.learn(self.posts[1])
        model.learn_many([self.posts[2]])
        with pytest.raises(InputError):
            model.learn_many([self.posts[3], None])
        model.apply(Change(discard=["p1", "p2"]))  # as a window would; a held id never counts as forgotten
        assert list(map(model.provenance.is_forgotten, ["p1", "p2", "p3"])) == [False, False, True]

    @pytest.mark.parametrize(
        "post",
        [
            Post(3.5),
            Post("tea", id=1.5),
            Post("tea", author="a" * 20_000),
            Post("tea", section="a/" * 99),
            Post("tea", thread=b""),
        ],
    )
    def test_check_refuses_just_what_learning_does(self, model, post):
        def refusal(call):
            try:
                call(post)
            except InputError as error:
                return type(error), str(error)

        assert refusal(model.check) == refusal(model.learn)

    @pytest.mark.parametrize("error", [MemoryError, ZeroDivisionError])
    @pytest.mark.parametrize(("window", "count"), [(None, 0), (None, 1500), (150, 0), (150, 1500)])
    def test_a_failed_call_restores_what_it_replaced(self, window, count, error, monkeypatch):
        model = self.subject.new(window=window)
        model.learn_many(self.posts)
        model.forget(id="p25")
        before = self.held(model)
        edits = [Post(f"walrus {number}", f"p{number}", "editor") for number in (27, 20, 25, 29, 27)]
        posts = [
            *edits,
            *(replace(post, id=None) for post in some_posts(count, 1)),
            Post("seal " * 90, "p22"),
        ]
        fail_after(monkeypatch, model, "p22", error)
        with pytest.raises(error) as failure:
            model.learn_many(posts) if count else model.learn(posts[-1])
        assert not hasattr(failure.value, "__notes__")
        assert self.held(model) == self.held(self.subject.reloaded(model)) == before
        assert len(model.provenance.forgotten) == 1
        assert model.learn("tea") == "auto:1"
        self.subject.check_counts(model)
        # A restored message is taken for a replay only if all that the model keeps of it is as it was.
        before = self.saved_bytes(model)
        model.learn_many([post for post in self.posts if post.id in model])
        assert self.saved_bytes(model) == before

    def test_a_failure_to_restore_is_reported(self, model, monkeypatch):
        fail_after(monkeypatch, model, "p7", MemoryError)
        monkeypatch.setattr(model._admission, "_put_back", lambda *_: 1 / 0)
        with pytest.raises(MemoryError, match=r"Restoring the model failed too .* lacks 1 of"):
            model.learn(Post("walrus", "p7"))
        assert model.ids() == [post.id for post in self.posts if post.id != "p7"]
        self.subject.check_counts(model)

    def test_what_others_do_during_a_failed_call_stands(self, model, monkeypatch):
        def portions(items, workers):
            yield from ([item] for item in items)
            monkeypatch.undo()
            model.forget(id="p1")
            model.forget(author=self.posts[2].author)
            model.learn(Post("otter", "p3"))
            raise MemoryError

        monkeypatch.setattr(model._admission, "portions", portions)
        with pytest.raises(MemoryError):
            model.learn_many([Post("walrus", post.id, "editor") for post in self.posts[:9]])
        left = [post.id for post in self.posts if post.author != self.posts[2].author]
        assert model.ids() == [*(id for id in left if id not in ("p1", "p3")), "p3"]
        self.subject.check_counts(model)

    def test_forget_by_author(self, model):
        theirs = sum(post.author == "author1" for post in self.posts)
        assert [model.forget(author="author1"), model.forget(author="author1")] == [theirs, 0]
        assert model.stats().messages == len(self.posts) - theirs
        self.subject.check_counts(model)

    def test_a_forgotten_secret_is_gone(self, model):
        model.learn(Post("tea swordfish", id="leak", author="whistler", section="vault", thread="hushed"))
        model.learn(Post("more tea"))
        assert b"swordfish" in self.saved_bytes(model)
        model.forget(id="leak")
        assert "swordfish" not in self.subject.whole(model).vocabulary
        for trace in b"swordfish", b"leak", b"whistler", b"vault", b"hushed":
            assert trace not in self.saved_bytes(model)

    def test_odd_text_is_learned_and_saved(self):
        model = self.subject.new()
        posts = [Post(text, author=text or None, id=text) for text in ODD_TEXTS]
        model.learn_many(posts)
        assert model.stats().messages == len(posts)
        assert self.subject.ask_everything(
            self.subject.reloaded(model), posts
        ) == self.subject.ask_everything(model, posts)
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
        assert len(self.subject.whole(model).vocabulary) < 300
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
            (lambda model: model.learn_many(np.array("no dimensions")), "messages|posts"),
            (lambda model: model.learn(Post("tea", id=10**5000)), "id"),
            pytest.param(lambda model: model.resample(-1), "sweeps", id="resample"),
            pytest.param(lambda model: model.save(None), "path", id="save"),
        ],
    )
    def test_a_bad_argument_is_named_and_harmless(self, model, call, named):
        before = self.saved_bytes(model)
        with pytest.raises(InputError, match=named):
            call(model)
        assert self.saved_bytes(model) == before

    @pytest.mark.parametrize(
        ("name", "value"),
        [("window", 0), ("seed", "x"), ("seed", np.timedelta64(1, "D")), ("tokens", "syllables")],
    )
    def test_a_bad_setting_is_named(self, name, value):
        with pytest.raises(InputError, match=name):
            self.subject.new(**{name: value})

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
        good, path = self.saved_bytes(model), tmp_path / "model"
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
