"""How `forget` and `resample` reach a running writer: a request file beside the model, and an answer file."""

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


def ask(path: Path, id: str | None, author: str | None, containing: str | None = None) -> int | None:
    """Have the writer forget and save. Return how many messages went, or None if it has ended."""
    return send(path, {"id": id, "author": author, "containing": containing})


def send(path: Path, wish: dict[str, Any]) -> int | None:
    """Return the count with which the writer answers, or None if it has ended."""
    request, answer, ticket = beside(path, "request"), beside(path, "answer"), secrets.token_hex(8)
    turn = lock(path, "asking", patience=-1)
    try:
        replace_file(request, json.dumps({"ticket": ticket, **wish}).encode())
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


def ask_to_resample(path: Path, kind: str, sweeps: int, device: str | None) -> int:
    """Have the writer sweep its model of this kind, and save. Return the sweeps left if it ends before that.

    It does a second's worth for each request, so a forget never waits long, and sweeps end with the asker.
    """
    while sweeps and (done := send(path, {"sweeps": sweeps, "kind": kind, "device": device})):
        sweeps -= done
        time.sleep(2 * _POLL_SECONDS)  # for whoever else is waiting to ask
    return sweeps


def serve(path: Path, carry_out: Callable[[dict[str, Any]], int]) -> None:
    """Carry out the request that is waiting, if there is one."""
    if not (request := _load(beside(path, "request"))):
        return
    beside(path, "request").unlink(missing_ok=True)
    reply: dict[str, Any] = {"ticket": request["ticket"]}
    try:
        reply["count"] = carry_out(request)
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
