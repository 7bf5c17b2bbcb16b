"""The server's own endpoints: one for each verb of the model."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, repeat
from typing import Any

from fastapi import APIRouter, Response

from imm.results import END, Explanation
from imm.server import schemas
from imm.server.characters import readable_predictions
from imm.server.live import LiveModel
from imm.server.replies import EVENTS, event_stream, long_reply, plain, refusal, reply
from imm.server.token_text import TokenText
from streams import Post
from streams.base.perplexity import perplexity

_SHORT_K = 100  # up to this, a prediction is too brief to hold up other requests


def add_endpoints(router: APIRouter, live: LiveModel) -> None:
    lm = live.lm

    @router.get("/health", response_model=schemas.Health)
    async def health() -> Response:
        """200 while all is well, and 503 if saving, or following the source or the file, has failed."""
        return refusal(503, trouble) if (trouble := live.trouble) else reply({"status": "ok"})

    @router.post("/predict", response_model=schemas.Predictions)
    async def predict(body: schemas.Predict) -> Response:
        """The likeliest tokens after the beginning of a message."""
        executor = live.executor_for(body.context, body.blocked) if body.k <= _SHORT_K else live.long
        if body.readable and live.token_text.has_text and lm.tokenizer.size:
            cursor = await executor.run(partial(lm.cursor, body.context, **body.asker()))
            best = await executor.collect(readable_predictions(live.token_text, cursor, body.k))
        else:
            ask = live.ask if executor is live.short else executor.run
            best = await ask(partial(lm.predict, body.context, body.k, **body.asker()))
        return reply({"predictions": [{"token": None if t is END else t, "probability": p} for t, p in best]})

    @router.post("/complete", response_model=schemas.Completions)
    async def complete(body: schemas.Complete) -> Response:
        """Ways to finish a half-typed word, or after a space, to go on."""
        query = partial(lm.complete, body.typed, body.k, min_probability=body.min_probability, **body.asker())
        completions = await live.executor_for(body.typed, body.blocked).run(query)
        return reply({"completions": [completion._asdict() for completion in completions]})

    @router.post("/score", response_model=schemas.Scored)
    async def score(body: schemas.Score) -> Response:
        """How likely a message is, in all and token by token, its end included. Logarithms are natural."""
        executor = live.executor_for(body.text)
        explained = await executor.collect(lm.explain_stream(body.text))
        rows = await executor.collect(_scored_tokens(live.token_text, body.text, explained))
        log_prob = sum(each.log_prob for each in explained)
        totals = {"log_prob": log_prob, "perplexity": perplexity(log_prob, len(rows))}
        return await long_reply(executor, {**totals, "tokens": rows})

    @router.post("/generate", response_model=schemas.Generated, responses={200: {"content": {EVENTS: {}}}})
    async def generate(body: schemas.Generate) -> Response:
        """The rest of a message. With `stream`, each event holds a piece, and the last is [DONE]."""
        options = body.model_dump(exclude={"stream"})
        pieces = await live.long.run(lambda: lm.generate_stream(**options))
        if body.stream:
            return event_stream(live.long, ({"text": plain(piece)} for piece in pieces))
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
        """Unlearn a message, an author's, or all with a phrase. They leave the disk at the next save."""
        return reply({"forgotten": await live.forget(body.id, body.author, body.containing)})

    @router.post("/forget_many", response_model=schemas.Forgotten)
    async def forget_many(body: schemas.ForgetMany) -> Response:
        """Unlearn the messages with these ids, all at once."""
        return reply({"forgotten": await live.forget_many(body.ids)})

    @router.get("/stats", response_model=schemas.Stats)
    async def stats() -> Response:
        """The model's size and settings, the perplexity of what it has been taught, and what is amiss."""
        sizes = (await live.ask(lm.stats))._asdict()
        served = {"settings": lm.settings, "read_only": live.read_only, "curve": live.curve.points()}
        state = {"trouble": live.trouble, "source_ended": live.source_ended}
        return reply({"name": live.name, **sizes, **served, **state})


def _scored_tokens(
    token_text: TokenText, text: str | list[int], explained: list[Explanation]
) -> Iterator[dict[str, Any]]:
    parts = token_text.parts(text, [each.token for each in explained[:-1]]) if isinstance(text, str) else ()
    for each, part in zip(explained, chain(parts, repeat("")), strict=False):
        token = None if each.token is END else each.token
        yield {"token": token, "text": part, "log_prob": each.log_prob, "order": each.order}
