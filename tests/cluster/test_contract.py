"""The shared contract, for the sharded models.

An actor takes seconds to start, so here each shard's `Host` is called in this process. The group, the pickled
requests and the files are the real ones.
"""

import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from language.test_contract import LanguageModel
from support.contracts import Contract
from topics.test_contract import Topics

from athdp.cluster import ShardedATHDP
from imm.cluster import ShardedLanguageModel
from streams import Post, feed, read
from streams.cluster import ShardedCheckpoint, group
from streams.cluster.connection import ClusterError
from streams.cluster.host import Host

SKIPS = [
    (
        "a sharded model has no window",
        [
            "test_a_window_keeps_memory_flat_under_ever_new_words",
            "test_one_thread_learns_while_another_queries",
        ],
    ),
    ("shards learn in rounds, so batching matters", ["test_batching_queries_and_saving_do_not_matter"]),
    (
        "it cannot be pickled",
        ["test_copies_are_equal_and_independent", "test_a_spawned_process_with_another_hash_seed_agrees"],
    ),
    (
        "after a failed change it refuses all calls",
        [
            "test_a_failed_call_restores_what_it_replaced",
            "test_a_failure_to_restore_is_reported",
            "test_what_others_do_during_a_failed_call_stands",
        ],
    ),
    (
        "it is saved in its own folder, which test_language.py and test_topics.py check",
        [
            "test_a_bad_argument_is_named_and_harmless[save]",
            "test_files_are_private",
            "test_a_failed_save_leaves_the_old_file",
            "test_damaged_files_are_refused",
            "test_a_wrong_number_under_a_right_checksum_is_refused_or_harmless",
        ],
    ),
]


class Sharded:
    """Goes before a whole model's `Subject`, which then checks the merged model."""

    skips = SKIPS
    folder = whole_class = None

    def new(self, **settings):
        return self.model_class(tempfile.mkdtemp(dir=self.folder), 2, **settings)

    def whole(self, model):
        model.merge(path := Path(self.folder, "whole"))
        return self.whole_class.load(path)

    def reloaded(self, model):
        model.save()
        return self.model_class.load(model.folder)

    def distributions(self, model, posts):
        return super().distributions(self.whole(model), posts)

    def check_counts(self, model):
        super().check_counts(self.whole(model))


class ShardedLanguage(Sharded, LanguageModel):
    model_class, whole_class = ShardedLanguageModel, LanguageModel.model_class
    skips = (*SKIPS, ("it has no sweeps", ["test_a_bad_argument_is_named_and_harmless[resample]"]))

    def ask_everything(self, model, posts):
        each = [
            (model.log_prob(post), model.predict(post), model.generate(post, 10, seed=1)) for post in posts
        ]
        return each, model.perplexity(posts)


class ShardedTopics(Sharded, Topics):
    model_class, whole_class = ShardedATHDP, Topics.model_class

    def ask_everything(self, model, posts):
        return (
            model.topics(),
            [model.section_topics(path) for path in [*model.sections(), "nowhere"]],
            [
                (model.author_topics(name), model.similar_authors(name))
                for name in [*model.authors(), "nobody"]
            ],
            model.infer(posts).tolist(),
            model.perplexity([*posts, Post("tea milk")]),
            [model.attribute(posts, rule=rule) for rule in ("topics", "paper")],
        )


class ShardedContract(Contract):
    @pytest.fixture(autouse=True)
    def hosts_in_this_process(self, monkeypatch, tmp_path_factory):
        def send(self, number, call):
            return partial(getattr(self._hosts[number], call[0]), *call[1:])

        monkeypatch.setattr(group, "_Actor", SimpleNamespace(remote=Host))
        monkeypatch.setattr(group.ShardGroup, "_send", send)
        monkeypatch.setattr(group, "_wait", lambda pending: pending())
        monkeypatch.setattr(group.ray, "kill", lambda host: None)
        self.subject.folder = tmp_path_factory.mktemp("sharded")

    def test_a_list_that_fails_half_way_is_never_saved(self, model, monkeypatch):
        def portions(self, items, workers):
            yield items[:1]
            raise MemoryError

        model.save()
        monkeypatch.setattr(type(model._admission), "portions", portions)
        with pytest.raises(MemoryError):
            model.learn_many([Post("walrus", "p1"), Post("otter")])
        with pytest.raises(ClusterError, match="load it again"):
            model.save()
        assert type(model).load(model.folder).ids() == [post.id for post in self.posts]

    def test_refresh_follows_the_journal_and_a_new_save(self, model):
        follower = self.subject.reloaded(model)
        assert not follower.refresh()
        with ShardedCheckpoint(model.folder, lambda: type(model).load(model.folder)) as checkpoint:
            writer = checkpoint.models[0]
            for is_saved in False, True:
                checkpoint.learn(Post(f"walrus {is_saved}", "p3"))
                checkpoint.forget(id=writer.ids()[0])
                if is_saved:
                    checkpoint.save()
                assert [follower.refresh(), follower.refresh()] == [True, False]
                assert self.held(follower) == self.held(writer)
        follower.learn(Post("otter", "own"))
        self.subject.check_counts(follower)

    def test_a_merge_keeps_forgotten_ids_and_sources(self, tmp_path):
        model, source = self.subject.new(), tmp_path / "posts.csv"
        source.write_text("id,text\n1,green tea\n2,swordfish\n3,warm milk\n")
        feed(read(source), model)
        assert model.forget(id="2") == 1
        whole = self.subject.whole(model)
        source.write_text(source.read_text() + "4,lemon\n")
        assert feed(read(source), whole).learned == 1
        assert [id in whole for id in "1234"] == [True, False, True, True]
        assert whole.provenance.forgotten == model.provenance.forgotten != {}


class TestShardedLanguageModel(ShardedContract):
    subject = ShardedLanguage()


class TestShardedATHDP(ShardedContract):
    subject = ShardedTopics()
