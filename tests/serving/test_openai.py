import math

import openai
import pytest

from serving.served import LINES, events_of, serving

# The client marks the whole endpoint so.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")


def client_of(server, key="unused"):
    http = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0, http_client=http)


@pytest.fixture(scope="module")
def client(server):
    with client_of(server) as client:
        yield client


@pytest.fixture
def create(client):
    return lambda prompt="See", **options: client.completions.create(model="any", prompt=prompt, **options)


def test_models(client):
    assert [model.id for model in client.models.list()] == ["notes"]
    assert client.models.retrieve("notes").id == "notes"
    with pytest.raises(openai.NotFoundError, match="notes"):
        client.models.retrieve("other")


def test_a_seed_gives_the_models_own_text(server, create):
    answer = create(seed=5, max_tokens=50, temperature=0.9, top_p=0.95)
    assert answer.choices[0].text == server.lm.generate("See", 50, 0.9, top_p=0.95, seed=5)
    assert answer.choices[0].logprobs is None


def test_why_it_finished(create):
    cut, ended = create(temperature=0, max_tokens=2), create("See you later", temperature=0)
    assert (cut.choices[0].text, cut.choices[0].finish_reason) == (" you tomorrow", "length")
    assert (cut.usage.prompt_tokens, cut.usage.completion_tokens, cut.usage.total_tokens) == (1, 2, 3)
    assert (ended.choices[0].text, ended.choices[0].finish_reason) == (" at the café.", "stop")


@pytest.mark.parametrize("stop", ["morrow a", ["never", " at"], "you"])
def test_stop(server, create, stop):
    (choice,) = create(temperature=0, stop=stop).choices
    assert (choice.text, choice.finish_reason) == (
        server.lm.generate("See", temperature=0, stop=stop),
        "stop",
    )


def test_choices_come_by_prompt_and_repeat_under_a_seed(create):
    first, second = (create(["See", "The"], n=8, seed=-1, echo=True).choices for _ in range(2))
    assert first == second
    assert [(each.index, each.text[:3]) for each in first] == list(enumerate(["See"] * 8 + ["The"] * 8))
    assert len({each.text for each in first[:8]}) > 1


@pytest.mark.parametrize("options", [{}, {"echo": True, "logprobs": 2}, {"stop": "at the", "logprobs": 0}])
def test_a_stream_adds_up_to_the_whole(create, options):
    whole = create(n=3, seed=2, **options)
    *chunks, last = create(n=3, seed=2, stream=True, stream_options={"include_usage": True}, **options)
    assert (last.choices, last.usage) == ([], whole.usage)
    for choice in whole.choices:
        own = [chunk.choices[0] for chunk in chunks if chunk.choices[0].index == choice.index]
        assert "".join(part.text for part in own) == choice.text
        assert [part.finish_reason for part in own] == [None] * (len(own) - 1) + [choice.finish_reason]
        if choice.logprobs:
            assert [x for part in own for x in part.logprobs.token_logprobs] == choice.logprobs.token_logprobs


def test_a_stream_ends_with_done(server):
    assert events_of(server.send_json("/v1/completions", {"stream": True, "max_tokens": None}))


@pytest.mark.parametrize("prompt", ["See you", "See you later at the café.", "Unheard  of, this", ""])
def test_what_evaluation_harnesses_send(server, create, prompt):
    (choice,) = create(prompt, echo=True, max_tokens=1, logprobs=1, temperature=0).choices
    listed, explained = choice.logprobs, server.lm.explain(prompt)[:-1]
    assert listed.token_logprobs[:-1] == pytest.approx([each.log_prob for each in explained])
    assert "".join(listed.tokens[:-1]) == prompt
    assert listed.token_logprobs[-1] == pytest.approx(math.log(server.lm.predict(prompt, 1)[0].probability))
    assert list(listed.top_logprobs[-1]) == listed.tokens[-1:]
    rows = zip(listed.tokens, listed.token_logprobs, listed.top_logprobs, listed.text_offset, strict=True)
    for token, log_prob, top, offset in rows:
        assert top[token] == log_prob
        assert choice.text.startswith(token, offset)


def test_logprobs_of_a_whole_message_add_up(server, create):
    (choice,) = create(echo=True, logprobs=5, seed=0, max_tokens=100).choices
    assert sum(choice.logprobs.token_logprobs) == pytest.approx(server.lm.log_prob(choice.text))
    assert all(len(top) in (5, 6) for top in choice.logprobs.top_logprobs)


def test_prompts_of_ids_and_characters_of_several_tokens(tmp_path):
    with (
        serving(tmp_path, LINES, tokens="bytes", token="secret") as server,
        client_of(server, "secret") as client,
    ):
        prompt = list(b"See you later at the caf")
        answer = client.completions.create(model="", prompt=[prompt], max_tokens=2, logprobs=1, temperature=0)
        assert (answer.choices[0].text, answer.choices[0].finish_reason) == ("é", "length")
        assert (answer.usage.prompt_tokens, answer.usage.completion_tokens) == (len(prompt), 2)


def test_a_model_of_word_pieces(tmp_path):
    tokenizer = pytest.importorskip("tokenizers").ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(LINES, vocab_size=280, show_progress=False)
    with serving(tmp_path, tokens=tokenizer) as server:
        server.live.warm_up()
        prompt = "日本 See you"
        options = {"echo": True, "logprobs": 2, "max_tokens": 1, "temperature": 0}
        as_text, as_ids = (
            server.call("/v1/completions", prompt=given, **options)["choices"][0]
            for given in (prompt, tokenizer.encode(prompt).ids)
        )
        assert as_text == as_ids
        assert "".join(as_text["logprobs"]["tokens"]) == as_text["text"]
        assert len(as_text["logprobs"]["tokens"]) == len(tokenizer.encode(prompt).ids) + 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"n": 129}, "n: "),
        ({"max_tokens": 5000}, "max_tokens: "),
        ({"n": 100, "max_tokens": 4000}, "at most 65,536"),
        ({"prompt": ["a"] * 129}, "at most 128"),
        ({"prompt": "a" * 30_000, "n": 10}, "at most 262,144"),
        ({"logprobs": 11}, "logprobs: "),
        ({"prompt": [1, 2], "stream": True}, "prompt must be text"),
        ({"presence_penalty": 1}, "presence_penalty is not supported"),
        ({"best_of": 3}, "best_of is not supported"),
    ],
)
def test_refusals(create, options, words):
    with pytest.raises(openai.BadRequestError, match=words):
        create(**options)


def test_neutral_options_are_accepted(create):
    assert len(create(n=2, best_of=1, presence_penalty=0, logit_bias={}, user="u", stop=[]).choices) == 2
