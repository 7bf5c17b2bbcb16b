"""How `forget` reaches a running writer: a request file beside the model, and an answer file."""

import json
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from streams.errors import BadValue, InputError
from streams.storage.modelfile import replace_file
from streams.storage.sidecars import WriterActive, beside, lock

_POLL_SECONDS = 0.05


def ask(path: Path, id: str | None, author: str | None) -> int | None:
    """Have the writer forget and save. Return how many messages went, or None if it has ended."""
    request, answer, ticket = beside(path, "request"), beside(path, "answer"), secrets.token_hex(8)
    turn = lock(path, "asking", patience=-1)
    try:
        replace_file(request, json.dumps({"ticket": ticket, "id": id, "author": author}).encode())
        while True:
            ended = not is_being_written(path)
            if (reply := _load(answer)) and reply["ticket"] == ticket:
                if "error" in reply:
                    raise BadValue(reply["error"])
                return int(reply["count"])
            if ended:
                return None
            time.sleep(_POLL_SECONDS)
    finally:
        request.unlink(missing_ok=True)
        answer.unlink(missing_ok=True)
        turn.release()


def serve(path: Path, forget: Callable[[str | None, str | None], int]) -> None:
    """Carry out the request that is waiting, if there is one."""
    if not (request := _load(beside(path, "request"))):
        return
    beside(path, "request").unlink(missing_ok=True)
    reply: dict[str, Any] = {"ticket": request["ticket"]}
    try:
        reply["count"] = forget(request["id"], request["author"])
    except (OSError, InputError) as error:
        reply["error"] = str(error)
    replace_file(beside(path, "answer"), json.dumps(reply).encode())


def _load(path: Path) -> Any:
    with suppress(FileNotFoundError):
        return json.loads(path.read_bytes())


def is_being_written(path: Path) -> bool:
    try:
        lock(path, "lock", patience=0).release()
    except WriterActive:
        return True
    return False
