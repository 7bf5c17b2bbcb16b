"""JSON, Server-Sent Events, and the status that each exception becomes."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from fastapi.responses import Response, StreamingResponse
from pydantic_core import PydanticSerializationError, to_json

from imm.server.executors import Executor
from streams.errors import InputError
from streams.kernels.errors import SizeLimitReached
from streams.runtime.log import log

JSON = "application/json"
EVENTS = "text/event-stream"
OUT_OF_ROOM = OSError | MemoryError | SizeLimitReached  # on the disk, in memory, in the model's arrays
# It writes ASCII, so no client takes U+2028 for the end of an event's line.
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_PIECES_A_PART = 512


def plain(text: Any) -> Any:
    """JSON has no bytes, so those that spell no text go as a list of numbers."""
    return list(text) if isinstance(text, bytes) else text


def reply(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    try:
        body = to_json(content)  # quicker with numbers than `json` is
    except PydanticSerializationError:  # half of a surrogate pair, which only an escape can spell
        body = _ENCODER.encode(content).encode()
    return Response(body, status, headers, JSON)


async def long_reply(executor: Executor, content: Any) -> Response:
    """It is encoded in turns, where `reply` would stop every thread until it is done."""
    pieces = _ENCODER.iterencode(content)
    parts = await executor.collect(iter(lambda: "".join(islice(pieces, _PIECES_A_PART)), ""))
    return Response("".join(parts), media_type=JSON)


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """An error in the shape that OpenAI's clients read."""
    kind = "invalid_request_error" if status < 500 else "server_error"
    return reply({"error": {"message": message, "type": kind}}, status, headers)


def failure(error: Exception) -> Response:
    """The answer to a request that raised. What the client cannot have caused is logged, and not quoted."""
    if isinstance(error, InputError):
        return refusal(400, str(error))
    if isinstance(error, OUT_OF_ROOM):
        reason = getattr(error, "strerror", None) or str(error) or "out of memory"
        return refusal(507, " ".join([reason, *getattr(error, "__notes__", ())]))
    log.error("a request has failed", exc_info=error)
    return refusal(500, "a fault in the server: its log has the traceback")


def event_stream(executor: Executor, events: Iterator[Any]) -> Response:
    """The last event is [DONE], or an error, since the status has been sent by then."""

    def lines() -> Iterator[str]:
        try:
            yield from (f"data: {_ENCODER.encode(event)}\n\n" for event in events)
            yield "data: [DONE]\n\n"
        except Exception as error:
            yield f"data: {bytes(failure(error).body).decode()}\n\n"

    return StreamingResponse(("".join(turn) async for turn in executor.turns(lines())), media_type=EVENTS)
