"""From a request to a checked body, and to an answer for as long as its client waits."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, get_type_hints

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError

from imm.server import limits
from imm.server.replies import JSON, failure, refusal
from streams.errors import BadValue

_WATCH_AFTER_SECONDS = 0.002  # most requests are done by then, and are spared the cost of a task


class JsonRoute(APIRoute):
    """For coroutines that take a pydantic `body` or the path's parameters, and return a `Response`.

    FastAPI describes them as usual, but does not solve their arguments: that costs more than a prediction.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        endpoint: Callable[..., Coroutine[Any, Any, Response]] = self.endpoint
        schema = get_type_hints(endpoint).get("body")

        async def handle(request: Request) -> Response:
            try:
                if schema is None:
                    return await endpoint(**request.path_params)
                body = schema.model_validate(await _read_json(request))
                return await _while_connected(request, endpoint(body))
            except ValidationError as error:
                return refusal(400, _first_problem(error))
            except HTTPException:
                raise
            except Exception as error:
                return failure(error)

        return handle


async def _while_connected(request: Request, answer: Awaitable[Response]) -> Response:
    """Cancel the work if the client leaves. Call it once the body is read: no other message can come then."""
    loop, waiting = asyncio.get_running_loop(), list[asyncio.Handle | asyncio.Task[None]]()

    async def watch() -> None:
        await request.receive()
        patience.reschedule(0)

    try:
        async with asyncio.timeout(None) as patience:
            waiting.append(
                loop.call_later(_WATCH_AFTER_SECONDS, lambda: waiting.append(loop.create_task(watch())))
            )
            return await answer
    except TimeoutError:
        if not patience.expired():
            raise
        return refusal(400, "the connection was closed before the answer")
    finally:
        for each in waiting:
            each.cancel()


async def _read_json(request: Request) -> dict[str, Any]:
    headers = dict(request.scope["headers"])
    # A form on another site can send any text, but cannot give it this type.
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != JSON.encode():
        raise HTTPException(415, f"send the body with Content-Type: {JSON}")
    _check_size(int(headers.get(b"content-length", 0)))
    body, more = bytearray(), True
    while more:
        message = await request.receive()
        if message["type"] != "http.request":
            raise BadValue("the connection was closed before the end of the body")
        body += message.get("body", b"")
        more = message.get("more_body", False)
        _check_size(len(body))
    try:
        content = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise BadValue(f"the body is not JSON: {error}") from None
    if not isinstance(content, dict):
        raise BadValue("the body must be a JSON object")
    return content


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise HTTPException(413, f"a body may have at most {limits.BODY_BYTES:,} bytes")


def _first_problem(error: ValidationError) -> str:
    problems = error.errors(include_url=False, include_input=False)
    # A union has a problem for each of its members. Prefer one that is more than a wrong type.
    problem = next((each for each in problems if not each["type"].endswith("_type")), problems[0])
    place = (str(part) for part in problem["loc"] if "[" not in str(part) and part not in ("str", "int"))
    return f"{'.'.join(place) or 'the body'}: {problem['msg'].removeprefix('Value error, ')}"
