import math

import pytest

from imm import END
from imm.server import limits
from imm.server.curve import Curve
from serving.served import LINES, events_of, eventually, serving
from streams import Post

AWKWARD = "å हिन्दी 日本語 🙂 a\xa0b\u2028c \0 \ud83d <s> <script>alert(1)</script>\r\n"


def test_queries_give_the_models_own_answers(server):
    lm = server.lm
    assert server.call("/predict", context="at noon.", k=4)["predictions"] == [
        {"token": None if token is END else token, "probability": p} for token, p in lm.predict("at noon.", 4)
    ]
    completions = server.call("/complete", typed="See you tomo")["completions"]
    assert completions == [each._asdict() for each in lm.complete("See you tomo")]
    scored = server.call("/score", text="See  you, stranger ")
    assert scored["log_prob"] == pytest.approx(lm.log_prob("See you, stranger"))
    assert scored["perplexity"] == pytest.approx(lm.perplexity(["See you, stranger"]))
    assert [each["text"] for each in scored["tokens"]] == ["See", "  you", ",", " stranger ", ""]
    assert server.stats().items() >= lm.stats()._asdict().items()


@pytest.mark.parametrize("options", [{}, {"stop": " at"}, {"max_tokens": 0}, {"top_k": 2, "min_tokens": 30}])
def test_generation_is_the_models_whole_or_streamed(server, options):
    expected = server.lm.generate("See", seed=3, **options)
    assert server.call("/generate", prompt="See", seed=3, **options) == {"text": expected}
    response = server.send_json("/generate", {"prompt": "See", "seed": 3, "stream": True, **options})
    assert response.headers["content-type"].startswith("text/event-stream")
    assert "".join(event["text"] for event in events_of(response)) == expected


def test_learning_and_forgetting(empty_server):
    server = empty_server
    assert server.call("/generate") == {"text": ""}
    id = server.call("/learn", text="the password is swordfish")["id"]
    assert server.call("/complete", typed="swo")["completions"][0]["text"] == "swordfish"
    messages = [{"text": "one", "id": 1, "author": "a"}, {"text": "", "id": "2", "author": "a"}]
    assert server.call("/learn_many", messages=messages) == {"ids": ["1", "2"]}
    assert [server.call("/forget", id=id)["forgotten"] for _ in range(2)] == [1, 0]
    assert server.call("/complete", typed="swo") == {"completions": []}
    assert server.call("/forget", author="a") == {"forgotten": 2}
    server.call("/learn_many", messages=[{"text": "one", "id": id} for id in "123"])
    assert server.call("/forget_many", ids=[1, "1", "3", "never held"]) == {"forgotten": 2}
    assert server.lm.ids() == ["2"]


def test_searching_and_forgetting_by_phrase(empty_server):
    server, long = empty_server, "so " * 40 + "the key is under the mat" + " ok" * 40
    messages = [
        {"text": long, "id": "a", "author": "ann"},
        {"text": "🙂 the key.", "id": "b"},
        {"text": "the"},
    ]
    server.call("/learn_many", messages=messages)
    newest = {"id": "b", "author": None, "start": 2, "end": 9, "length": 10}
    newest |= {"before": "🙂 ", "text": "the key", "after": "."}
    assert server.call("/search", text="the key", k=1) == {"count": 2, "matches": [newest]}
    match = server.call("/longest_match", context="it is under the")["match"]
    assert (match["author"], match["text"]) == ("ann", "is under the")
    assert match["before"] + match["text"] + match["after"] == long[match["start"] - 80 : match["end"] + 80]
    assert server.call("/longest_match", context="unheard") == {"match": None}
    copies = server.call("/copied", text="Look under the mat!", min_tokens=3)["copies"]
    assert copies == [{"start": 5, "end": 18, "id": "a"}]
    assert server.call("/text", id="a") == {"text": long}
    assert server.call("/forget", containing="the key") == {"forgotten": 2}
    assert server.call("/search", text="the key") == {"count": 0, "matches": []}


@pytest.mark.parametrize("tokens", ["words", "whitespace", "chars", "bytes"])
def test_any_text_stays_text(tmp_path, tokens):
    with serving(tmp_path, [], tokens=tokens) as server:
        assert server.call("/learn", text=AWKWARD, id=AWKWARD, author=AWKWARD) == {"id": AWKWARD}
        assert "".join(each["text"] for each in server.call("/score", text=AWKWARD)["tokens"]) == AWKWARD
        assert server.call("/predict", context=AWKWARD, k=100)["predictions"]
        assert server.call("/generate", seed=1, stop="\udc00") == {"text": server.lm.generate(seed=1)}
        assert server.call("/search", text=AWKWARD)["matches"][0]["id"] == AWKWARD
        assert "completions" in server.call("/complete", typed=AWKWARD)
        (choice,) = server.call("/v1/completions", prompt=AWKWARD, echo=True, logprobs=3, seed=1)["choices"]
        assert "".join(choice["logprobs"]["tokens"]) == choice["text"]
        assert choice["text"].startswith(AWKWARD)
        assert server.call("/forget", author=AWKWARD) == {"forgotten": 1}


def test_a_model_of_ids(tmp_path):
    with serving(tmp_path, [[1, 2, 3]] * 5, tokens=4) as server:
        server.live.warm_up()
        assert server.call("/generate", prompt=[1], temperature=0) == {"text": [2, 3]}
        assert server.call("/generate", max_tokens=0) == {"text": []}
        assert server.call("/search", text=[2])["matches"][0]["after"] == [3]
        assert server.call("/score", text=[1, 2])["log_prob"] == pytest.approx(server.lm.log_prob([1, 2]))
        assert (
            server.send_json("/learn_many", {"messages": [{"text": [1]}, {"text": [4]}]}).status_code == 400
        )
        assert server.send_json("/v1/completions", {"prompt": [1]}).status_code == 400
        assert server.stats()["messages"] == 5


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/predict", {"k": limits.K + 1}, "k: Input should be less than or equal to 1000"),
        ("/predict", {"k": True}, "k: "),
        ("/predict", {"contxt": "a"}, "contxt: "),
        ("/predict", {"\ud800": "a"}, ""),
        ("/predict", {"context": [1]}, "context must be text"),
        ("/predict", {"context": "a" * (limits.TEXT_LENGTH + 1)}, "context: should have at most 32,768"),
        ("/predict", [], "JSON object"),
        ("/complete", {}, "typed: Field required"),
        ("/generate", {"max_tokens": limits.MAX_TOKENS + 1}, "max_tokens: "),
        ("/generate", {"temperature": math.nan}, "temperature: "),
        ("/generate", {"stop": "", "stream": True}, "stop must"),
        ("/generate", {"stop": ["a"] * 17}, "stop: List should have at most 16"),
        ("/generate", {"seed": 2**64, "stream": True}, "seed must"),
        ("/learn", {"text": 5}, "text: "),
        ("/learn", {"text": "a", "id": "x" * 5000}, "id: should have at most"),
        ("/learn_many", {"messages": [{"text": "fine"}, {"text": None}]}, "messages.1.text: "),
        ("/learn_many", {"messages": [{"text": "fine"}, {"text": [1]}]}, "text must be"),
        ("/learn_many", {"messages": [{"text": ""}] * (limits.MESSAGES + 1)}, "at most 10000"),
        ("/forget", {}, "exactly one"),
        ("/forget", {"containing": " "}, "containing is empty"),
        ("/text", {"id": "never held"}, "holds no message"),
        ("/forget_many", {"ids": ["auto:1", None]}, "ids.1: "),
        ("/forget", {"id": "auto:1", "author": "a"}, "exactly one"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_input_is_refused_and_changes_nothing(server, path, body, words):
    response = server.send_json(path, body)
    assert response.status_code == 400
    assert words in response.json()["error"]["message"]
    assert server.stats()["messages"] == len(LINES)


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (lambda: b"{", 400),
        (lambda: b"", 400),
        (lambda: b'{"text": "\xff"}', 400),
        (lambda: b"[" * 100_000, 400),
        (lambda: b" " * (limits.BODY_BYTES + 1), 413),
        (lambda: iter([b" " * limits.BODY_BYTES, b"{}"]), 413),  # chunked, so without a stated length
    ],
)
def test_bad_bodies(server, content, status):
    response = server.post("/learn", content=content(), headers={"content-type": "application/json"})
    assert (response.status_code, response.json()["error"]["type"]) == (status, "invalid_request_error")


def test_a_full_model_refuses_to_learn_but_forgets(tmp_path):
    with serving(tmp_path, max_memory=1) as server:
        assert server.send_json("/learn", {"text": "more"}).status_code == 507
        assert server.call("/forget", id="auto:1") == {"forgotten": 1}


def test_a_model_of_bytes_predicts_whole_characters_and_holds_any_bytes(tmp_path):
    with serving(tmp_path, ["a日", "a日", "a本", "aé", "ab", "a"] * 9, tokens="bytes") as server:
        best = server.call("/predict", context="a", k=5, readable=True)["predictions"]
        assert {each["token"] for each in best} == {"日", "本", "é", "b", None}
        chance = math.exp(sum(each.log_prob for each in server.lm.explain("a日")[1:-1]))
        assert best[0] == {"token": "日", "probability": pytest.approx(chance)}
        assert server.call("/predict", context="a", k=1)["predictions"][0]["token"] == "日".encode()[0]
        id = server.call("/learn", text=[*b"caf", 0xE9])["id"]
        assert server.call("/search", text="caf")["matches"][0]["after"] == [0xE9]
        assert server.call("/text", id=id) == {"text": [*b"caf", 0xE9]}


def test_the_curve_scores_text_before_it_is_learned(empty_server):
    expected = []
    for _ in range(3):
        expected.append(pytest.approx(empty_server.lm.perplexity(["word " * 20])))
        empty_server.call("/learn", text="word " * 20)
    curve = empty_server.stats()["curve"]
    assert curve == [{"tokens": 21 * n, "perplexity": p} for n, p in enumerate(expected, 1)]


def test_the_curve_stays_small():
    curve = Curve()
    for _ in range(20_000):
        curve.add(1000, 7.0)
    points = curve.points()
    assert len(points) <= 128
    assert points[-1] == {"tokens": 20_000_000, "perplexity": pytest.approx(7)}


def test_a_source_is_learned_in_portions_with_the_same_result(empty_server, server):
    posts = [Post(line) for line in LINES * 30]
    empty_server.live.follow(posts, print)
    eventually(lambda: empty_server.stats()["messages"] == len(posts))
    whole = type(server.lm)()
    whole.learn_many(posts)
    assert empty_server.lm.predict("See you") == whole.predict("See you")
    curve = empty_server.stats()["curve"]
    assert curve[-1]["tokens"] == whole.stats().tokens
    assert curve[-1]["perplexity"] < curve[0]["perplexity"]


def test_a_broken_source_shows_in_the_health_check(empty_server):
    def broken():
        yield "one line"
        raise OSError("gone")

    empty_server.live.follow(broken(), (tallies := []).append)
    eventually(lambda: empty_server.get("/health").status_code == 503)
    assert empty_server.stats()["trouble"] == "learning from the source has stopped"
    assert empty_server.stats()["messages"] == eventually(lambda: tallies)[0].learned == 1


def test_the_description_has_every_endpoint(server):
    paths = server.get("/openapi.json").json()["paths"]
    verbs = "health predict complete score generate learn learn_many forget forget_many stats"
    verbs += " search longest_match copied text v1/models v1/models/{id} v1/completions"
    assert list(paths) == [f"/{verb}" for verb in verbs.split()]
    assert set(paths["/predict"]["post"]["responses"]) == {"200", "4XX"}
