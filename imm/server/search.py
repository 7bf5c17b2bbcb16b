"""The endpoints that search the held text. They give it out verbatim, so only a trusted client may ask."""

from typing import Any

from fastapi import APIRouter, Response

from imm.model import InfiniteMarkovModel
from imm.results import Match
from imm.server import schemas
from imm.server.live import LiveModel
from imm.server.replies import plain, reply

_MARGIN = 80  # characters or ids on each side of a match


def add_search_endpoints(router: APIRouter, live: LiveModel) -> None:
    lm = live.lm

    @router.post("/search", response_model=schemas.Found)
    async def search(body: schemas.Search) -> Response:
        """How often these tokens occur in a row, and where, newest first."""
        return reply(await live.search(lambda: _found(lm, body.text, body.k)))

    @router.post("/longest_match", response_model=schemas.Longest)
    async def longest_match(body: schemas.LongestMatch) -> Response:
        """The longest ending of the context that occurs in a message."""

        def longest() -> dict[str, Any] | None:
            match = lm.longest_match(body.context)
            return match and _in_context(match, lm.text(match.id))

        return reply({"match": await live.search(longest)})

    @router.post("/copied", response_model=schemas.Copies)
    async def copied(body: schemas.Copied) -> Response:
        """The stretches of a text that occur in a message."""
        copies = await live.search(lambda: lm.copied(body.text, body.min_tokens))
        return reply({"copies": [copy._asdict() for copy in copies]})

    @router.post("/text", response_model=schemas.HeldText)
    async def text(body: schemas.Held) -> Response:
        """A held message."""
        return reply({"text": plain(await live.search(lambda: lm.text(body.id)))})


def _found(lm: InfiniteMarkovModel, text: str | list[int], k: int) -> dict[str, Any]:
    matches = lm.find(text, k)
    messages = {id: lm.text(id) for id in {match.id for match in matches}}
    return {"count": lm.count(text), "matches": [_in_context(match, messages[match.id]) for match in matches]}


def _in_context(match: Match, message: Any) -> dict[str, Any]:
    start, end = match.start, match.end
    parts = message[max(start - _MARGIN, 0) : start], message[start:end], message[end : end + _MARGIN]
    around = dict(zip(("before", "text", "after"), map(plain, parts), strict=True))
    return {**match._asdict(), **around, "length": len(message)}
