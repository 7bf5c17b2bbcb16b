"""From a request to a checked body."""

import json
from collections.abc import Callable, Coroutine
from typing import Any, get_type_hints

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError

from imm.server import limits
from imm.server.replies import JSON, failure, refusal
from streams.errors import BadValue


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
                return await endpoint(schema.model_validate(await _read_json(request)))
            except ValidationError as error:
                return refusal(400, _first_problem(error))
            except HTTPException:
                raise
            except Exception as error:
                return failure(error)

        return handle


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
