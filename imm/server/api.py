"""The server's own endpoints: one for each verb of the model."""

from typing import Any

from fastapi import APIRouter, Response

from imm.results import END
from imm.server import schemas
from imm.server.live import LiveModel
from imm.server.replies import EVENTS, event_stream, long_reply, refusal, reply
from streams import Post
from streams.base.perplexity import perplexity

_SHORT_TEXT, _SHORT_K = 1000, 100  # up to these, a prediction is too brief to hold up other requests


def add_endpoints(router: APIRouter, live: LiveModel) -> None:
    lm = live.lm

    @router.get("/health", response_model=schemas.Health)
    async def health() -> Response:
        """200 while all is well, and 503 if saving, or following the source or the file, has failed."""
        return refusal(503, trouble) if (trouble := live.trouble) else reply({"status": "ok"})

    @router.post("/predict", response_model=schemas.Predictions)
    async def predict(body: schemas.Predict) -> Response:
        """The likeliest tokens after the beginning of a message."""
        ask = live.ask if len(body.context) <= _SHORT_TEXT and body.k <= _SHORT_K else live.long.run
        best = await ask(lm.predict, body.context, body.k)
        return reply({"predictions": [{"token": None if t is END else t, "probability": p} for t, p in best]})

    @router.post("/complete", response_model=schemas.Completions)
    async def complete(body: schemas.Complete) -> Response:
        """Ways to finish a half-typed word, or after a space, to go on."""
        executor = live.short if len(body.typed) <= _SHORT_TEXT else live.long
        completions = await executor.run(lm.complete, body.typed, body.k)
        return reply({"completions": [completion._asdict() for completion in completions]})

    @router.post("/score", response_model=schemas.Scored)
    async def score(body: schemas.Score) -> Response:
        """How likely a message is, in all and token by token, its end included. Logarithms are natural."""
        return await live.long.run(_score, live, body.text)

    @router.post("/generate", response_model=schemas.Generated, responses={200: {"content": {EVENTS: {}}}})
    async def generate(body: schemas.Generate) -> Response:
        """The rest of a message. With `stream`, each event holds a piece, and the last is [DONE]."""
        options = body.model_dump(exclude={"stream"})
        pieces = await live.long.run(lambda: lm.generate_stream(**options))
        if body.stream:
            return event_stream(live.long, ({"text": _plain(piece)} for piece in pieces))
        whole = await live.long.collect(pieces)
        is_text = live.token_text.has_text and all(isinstance(piece, str) for piece in whole)
        return reply({"text": "".join(whole) if is_text else [id for piece in whole for id in piece]})

    @router.post("/learn", response_model=schemas.Learned)
    async def learn(body: schemas.Learn) -> Response:
        """Learn a message. Once this has answered, the message survives a crash of the server."""
        (id,) = await live.learn([Post(**vars(body))])
        return reply({"id": id})

    @router.post("/learn_many", response_model=schemas.LearnedMany)
    async def learn_many(body: schemas.LearnMany) -> Response:
        """Learn messages in order. If one is bad, none is learned."""
        return reply({"ids": await live.learn([Post(**vars(each)) for each in body.messages])})

    @router.post("/forget", response_model=schemas.Forgotten)
    async def forget(body: schemas.Forget) -> Response:
        """Unlearn one message, or all of an author's. The text leaves the disk at the next save."""
        return reply({"forgotten": await live.forget(body.id, body.author)})

    @router.get("/stats", response_model=schemas.Stats)
    async def stats() -> Response:
        """The model's size and settings, and the perplexity of what it has been taught."""
        sizes = (await live.ask(lm.stats))._asdict()
        served = {"settings": lm.settings, "read_only": live.read_only, "curve": live.curve.points()}
        return reply({"name": live.name, **sizes, **served})


def _plain(piece: Any) -> Any:
    return list(piece) if isinstance(piece, bytes) else piece


def _score(live: LiveModel, text: str | list[int]) -> Response:
    explained = live.lm.explain(text)
    tokens = [each.token for each in explained[:-1]]
    parts = live.token_text.parts(text, tokens) if isinstance(text, str) else [""] * len(tokens)
    log_prob = sum(each.log_prob for each in explained)
    rows = [
        {"token": token, "text": part, "log_prob": each.log_prob, "order": each.order}
        for token, part, each in zip([*tokens, None], [*parts, ""], explained, strict=True)
    ]
    return long_reply({"log_prob": log_prob, "perplexity": perplexity(log_prob, len(rows)), "tokens": rows})
