"""Every endpoint that suggests or generates keeps the model's rules of privacy."""

import pytest

from serving.served import serving

SECRET, WORD = "ann.lee@example.org", "tamarind"
MESSAGES = [
    *({"text": f"my mail is {SECRET}", "author": "ann"},) * 5,
    *({"text": f"my tea is {WORD}", "author": "ann", "thread": "kitchen"},) * 5,
    *({"text": f"my {what} is cold", "author": who} for what in ("mail", "tea") for who in ("bob", "cy")),
]
ASKS = {
    "predict": ("/predict", "context", {"k": 1000}),
    "complete": ("/complete", "typed", {"k": 50}),
    "generate": ("/generate", "prompt", {"temperature": 0}),
    "stream": ("/generate", "prompt", {"temperature": 0, "stream": True}),
    "smoothed": ("/generate", "prompt", {"temperature": 0, "smoothed": True}),
    "completions": ("/v1/completions", "prompt", {"temperature": 0}),
    "streamed completions": ("/v1/completions", "prompt", {"temperature": 0, "stream": True}),
    "logprobs": ("/v1/completions", "prompt", {"temperature": 0, "logprobs": 10}),
    "echoed logprobs": ("/v1/completions", "prompt", {"max_tokens": 0, "logprobs": 10, "echo": True}),
}


@pytest.fixture(scope="module")
def forum(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("forum"), []) as server:
        server.call("/learn_many", messages=MESSAGES)
        yield server


@pytest.mark.parametrize(("path", "field", "options"), ASKS.values(), ids=ASKS)
def test_an_asker_is_offered_only_what_they_may_see(forum, path, field, options):
    def offers(word, text, **asker):
        response = forum.send_json(path, {field: text + "cold" * ("echo" in options), **options, **asker})
        assert response.status_code == 200
        return word in response.text

    assert offers(SECRET, "my mail is ", author="ann")
    assert not offers(SECRET, "my mail is ")
    assert not offers(SECRET, "my mail is ", author="bob")
    assert not offers(WORD, "my tea is ", author="bob")
    assert offers(WORD, "my tea is ", author="dee", thread="kitchen")
    assert offers(WORD, "my tea is ")
    assert not offers(WORD, "my tea is ", blocked=[WORD])


def test_completions_are_the_models_for_the_same_asker(forum):
    options = {"author": "ann", "thread": "kitchen", "blocked": ["mail"], "k": 9}
    timid, bold = (
        forum.call("/complete", typed="my ", min_probability=least, **options) for least in (0.3, 0)
    )
    assert bold["completions"] == [each._asdict() for each in forum.lm.complete("my ", **options)]
    assert len(bold["completions"]) > len(timid["completions"]) > 0
    assert all(each["probability"] >= 0.3 for each in timid["completions"])


def test_readable_predictions_keep_the_rules_too(tmp_path):
    with serving(tmp_path, [], tokens="bytes") as server:
        server.call("/learn_many", messages=[*MESSAGES, {"text": "my tea is thé", "author": "ann"}])
        ask = {"context": "my tea is th", "readable": True}
        for author in "ann", "bob":
            offered = [each["token"] for each in server.call("/predict", author=author, **ask)["predictions"]]
            assert ("é" in offered) == (author == "ann")
