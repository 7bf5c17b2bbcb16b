import json

import numpy as np
import pytest

from streaming.helpers import Recorder
from streams import Delete, Post, feed, read
from streams.errors import BadValue
from streams.formats.choice import Reading

URI = "at://did:a/app.bsky.feed.post/1"
STATUS = {
    "id": "9",
    "in_reply_to_id": "8",
    "content": '<p>tea &amp; <a href="x">#<span>milk</span></a></p><p>two<br>lines</p>',
    "account": {"acct": "ann@example.org"},
    "reblog": None,
}
TOOT = ("tea & #milk\ntwo\nlines", "9", "ann@example.org", "", "8")


def commit(operation, collection="app.bsky.feed.post", **rest):
    return {"operation": operation, "collection": collection, "rkey": "1", **rest}


def jetstream(**body):
    return {"did": "did:a", "time_us": 1725911162329308, "kind": next(iter(body)), **body}


def wrapped(body):
    return {"$type": "message", "payload": {"seq": 5, "did": "did:a", "time": "2026-01-01T00:00:00Z", **body}}


def toot(event, payload):
    return {"stream": ["public"], "event": event, "payload": payload}


REPLY = {"text": "hi", "reply": {"root": {"uri": "at://root"}}}
CASES = [
    ("bluesky", jetstream(commit=commit("create", record=REPLY)), ("hi", URI, "did:a", "", "at://root")),
    ("bluesky", wrapped(commit("update", record={"text": "hi"})), ("hi", URI, "did:a", "", URI)),
    ("bluesky", jetstream(commit=commit("delete")), Delete(URI)),
    ("bluesky", wrapped(commit("delete")), Delete(URI)),
    ("bluesky", jetstream(commit=commit("delete", "app.bsky.feed.like")), None),
    ("bluesky", jetstream(identity={"handle": "ann"}), None),
    ("mastodon", STATUS, TOOT),
    ("mastodon", toot("status.update", json.dumps(STATUS)), TOOT),
    ("mastodon", toot("delete", "9"), Delete("9")),
    ("mastodon", toot("announcement.delete", "9"), None),
    ("mastodon", toot("update", json.dumps(STATUS | {"visibility": "direct"})), None),
    ("mastodon", toot("update", json.dumps(STATUS | {"reblog": STATUS})), None),
    (
        "reddit",
        {"id": "c", "author": "[deleted]", "body": "hi", "link_id": "t3_s", "subreddit": "tea"},
        ("hi", "c", None, "tea", "t3_s"),
    ),
    (
        "reddit",
        {"id": "s", "author": "ann", "title": "Tea", "selftext": "Why?", "subreddit": "tea"},
        ("Tea\n\nWhy?", "s", "ann", "tea", "t3_s"),
    ),
    ("reddit", {"id": "c", "body": "[removed]", "subreddit": "tea"}, Delete("c")),
    (
        "discourse",
        {"id": 1, "username": "ann", "cooked": "<p>a &lt; b</p>", "topic_id": 2, "category_id": 3},
        ("a < b", "1", "ann", "3", "2"),
    ),
    ("discourse", {"id": 1, "username": "ann", "raw": "x", "topic_id": 2, "deleted_at": "now"}, Delete("1")),
    ("discourse", {"post": {"id": 1, "raw": "x", "topic_id": 2}}, ("x", "1", None, "", "2")),
    ("amazon", {"reviewerID": "A", "asin": "B", "reviewText": "fine"}, ("fine", None, "A", "", "B")),
    ("amazon", {"user_id": "A", "asin": "B", "parent_asin": "P", "text": "ok"}, ("ok", None, "A", "", "P")),
    ("amazon", {"reviewerID": "A", "asin": "B", "overall": 5}, None),
]


@pytest.mark.parametrize(("preset", "record", "expected"), CASES)
def test_a_preset_named_or_recognised(tmp_path, preset, record, expected):
    (tmp_path / "dump").write_text(json.dumps(record))
    for format in preset, None:
        event = next(read(tmp_path / "dump", format=format), None)
        if isinstance(expected, tuple):
            event = (event.text, event.id, event.author, event.section, event.thread)
        assert event == expected


def test_a_deleted_bluesky_account_is_forgotten():
    model, post = Recorder(), jetstream(commit=commit("create", record=REPLY))
    feed(read([post, jetstream(account={"active": False, "status": "deactivated"})]), model)
    assert URI in model
    feed(read([jetstream(account={"active": False, "status": "deleted"}), post]), model)
    assert URI not in model


def webhook(**changes):
    public = {"post_type": 1, "hidden": False, "topic_archetype": "regular", "deleted_at": None}
    return {"post": {"id": 5, "username": "ann", "topic_id": 2, "raw": "Tea?"} | public | changes}


@pytest.mark.parametrize(
    "change", [{"hidden": True}, {"post_type": 4}, {"topic_archetype": "private_message"}]
)
def test_a_discourse_post_that_is_not_public_is_kept_out_or_taken_back(change):
    model = Recorder()
    feed(read([webhook(), webhook(id=6, raw="Secret", **change)]), model)
    assert (model.ids(), model.texts) == (["5"], ["Tea?"])
    feed(read([webhook(**change)["post"]]), model)
    assert model.ids() == []
    assert list(read([webhook(**change)], fields={"id": ""})) == []


def test_a_discourse_webhook_is_told_from_other_records_with_a_post():
    records = [{"post": "plain"}, webhook(post_type=2), webhook(post_type=3), {"post": {"a": 1}, "text": "b"}]
    assert list(read(records)) == [Post("plain"), Post("Tea?", "5", "ann", "", "2"), Post("b")]
    assert next(read([webhook(raw="> Tea?\n\nYes.")], fields={"text": "post.raw"})).text == "Yes."


@pytest.mark.parametrize("name", ["text", "id", "time", "deleted"])
def test_a_huge_number_is_a_bad_value(name):
    reading = Reading(None, None, "utf-8")
    with pytest.raises(BadValue, match="digits"):
        reading.mapper().event({"text": "a", name: 10**5000})
    with pytest.raises(BadValue, match="digits"):
        reading.format_for("a.jsonl").event(f'{{"{name}": {"1" * 5000}}}')


def test_an_array_for_a_text_is_a_bad_value():
    with pytest.raises(BadValue, match="a list or an object"):
        Reading(None, None, "utf-8").mapper().event({"text": np.arange(2), "body": "a"})


def test_a_discourse_post_is_restored_by_its_source_unless_it_was_forgotten():
    events, model = [webhook(), webhook(deleted_at="now"), webhook()], Recorder()
    feed(read(events), model)
    assert model.ids() == ["5"]
    model.forget(id=5)
    feed(read(events), model)
    assert model.ids() == []


def test_restricted_categories_are_left_out():
    records = [webhook(category_id=4), webhook(id=6, category_id=3), webhook(id=7, read_restricted=True)]
    assert [event.id for event in read(records, skip={"section": 4}) if isinstance(event, Post)] == ["6"]


def test_a_bluesky_sync_keeps_only_what_comes_again():
    first, second = (wrapped(commit("create", rkey=key, record={"text": key})) for key in "12")
    feed(read([first, second, wrapped({"sync": {"did": "did:a"}}), first]), model := Recorder())
    assert model.ids() == [URI]


def test_mastodon_replies_share_the_first_posts_thread():
    quoting = '<p class="quote-inline">RE: x</p><p>yes</p>'
    statuses = [STATUS | {"id": id + 1, "in_reply_to_id": id or None, "content": quoting} for id in range(3)]
    assert [(post.text, post.thread) for post in read(statuses)] == [("yes", "1")] * 3


def test_reddit_removals_and_a_comment_with_a_submissions_id(saved):
    comment = {"id": "x", "subreddit": "a", "author": "ann", "created_utc": 1e9, "body": "&lt;3&amp;#x200B;"}
    submission = {
        "id": "x",
        "subreddit": "b",
        "author": "bo",
        "created_utc": 2e9,
        "title": "T",
        "selftext": "",
    }
    feed(read(saved("a.jsonl", f"{json.dumps(comment)}\n{json.dumps(submission)}\n")), model := Recorder())
    assert (model.texts, len(model.ids())) == (["<3", "T"], 2)
    removed = [
        comment | {"_meta": {"was_deleted_later": True}},
        comment | {"body": "[ Removed by Reddit ]"},
        submission | {"title": "[deleted by user]"},
    ]
    assert list(read(removed)) == [Delete("x")] * 3
