"""Keeps an edited file from doubling its messages. Those without ids are known by their checksums."""

import base64
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from streams.events import Chunk, Event, Fragment, Post

_SIZE = 8  # bytes in a checksum; with four, a new line among a million old ones would now and then be dropped


def _checksum(event: Event) -> bytes:
    """Empty for an event that is harmless to repeat."""
    if isinstance(event, Post) and event.id is None:
        text = f"{event.author}\n{event.text}"
    elif isinstance(event, Fragment):
        text = event.text
    else:
        return b""
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=_SIZE).digest()


class Repeats:
    def __init__(self, models: Sequence[Any], saved: Mapping[str, str]) -> None:
        self._models = models
        self._learned = {source: bytearray(base64.b64decode(text)) for source, text in saved.items()}
        self._awaited: dict[str, Counter[bytes]] = {}

    def export(self) -> dict[str, str]:
        return {source: base64.b64encode(learned).decode() for source, learned in self._learned.items()}

    def left_out(self, chunk: Chunk) -> Chunk:
        """The chunk without what was learned from its file before the file changed."""
        if chunk.part == "new":
            self._awaited.pop(chunk.source, None)
        elif chunk.part == "changed":
            learned = bytes(self._learned.get(chunk.source, b""))
            self._awaited[chunk.source] = Counter(
                learned[at : at + _SIZE] for at in range(0, len(learned), _SIZE)
            )
        if not (awaited := self._awaited.get(chunk.source)):
            return chunk
        fresh = []
        for event in chunk.events:
            if awaited[checksum := _checksum(event)]:
                awaited[checksum] -= 1
            else:
                fresh.append(event)
        return chunk._replace(events=fresh)

    def note(self, chunk: Chunk) -> None:
        """Remember a chunk that was learned."""
        if chunk.part == "new":
            self._learned[chunk.source] = bytearray()
        if (learned := self._learned.get(chunk.source)) is None:
            return
        before = len(learned)
        learned += b"".join(map(_checksum, chunk.events))
        has_doubled = len(learned).bit_length() > before.bit_length()
        if has_doubled and self._overflows_windows(len(learned) // _SIZE):
            del self._learned[chunk.source]

    def _overflows_windows(self, messages: int) -> bool:
        """Reading such a file again pushes its old messages out, so memory can stay flat."""
        return all(
            model.settings.get("window") and messages > 2 * model.stats().messages + 2
            for model in self._models
        )
