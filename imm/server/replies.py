"""JSON, Server-Sent Events and errors."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

from fastapi.responses import Response, StreamingResponse
from pydantic_core import PydanticSerializationError, to_json

from imm.server.executors import Lane

JSON = "application/json"
EVENTS = "text/event-stream"
# It writes ASCII, so no client takes U+2028 for the end of an event's line.
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def reply(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    try:
        body = to_json(content)  # quicker with numbers than `json` is
    except PydanticSerializationError:  # half of a surrogate pair, which only an escape can spell
        body = _ENCODER.encode(content).encode()
    return Response(body, status, headers, JSON)


def long_reply(content: Any) -> Response:
    """For a worker thread: `reply` would keep the interpreter to itself until it was done."""
    return Response("".join(_ENCODER.iterencode(content)), media_type=JSON)


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """An error in the shape that OpenAI's clients read."""
    kind = "invalid_request_error" if status < 500 else "server_error"
    return reply({"error": {"message": message, "type": kind}}, status, headers)


def event_stream(lane: Lane, events: Iterator[Any]) -> Response:
    async def lines() -> AsyncIterator[str]:
        async for ready in lane.turns(f"data: {_ENCODER.encode(event)}\n\n" for event in events):
            yield "".join(ready)
        yield "data: [DONE]\n\n"

    return StreamingResponse(lines(), media_type=EVENTS)
