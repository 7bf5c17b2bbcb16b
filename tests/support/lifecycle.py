"""A state machine that learns, edits, forgets and reloads any model, beside a plain oracle."""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from streams import Post
from support.contracts import WORDS, reloaded, saved_bytes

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
            assert posts[-1].id in self.model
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
