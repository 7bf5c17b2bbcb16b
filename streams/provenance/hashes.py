"""The salted hashes under which records and forgotten ids are kept."""

from datetime import datetime
from functools import lru_cache
from hashlib import blake2b

from streams import checks
from streams.events import Delete, Event, Fragment, Post
from streams.provenance.transcripts import Kind, Record

DIGEST_BYTES = 8  # with four, a new line among a million old ones would now and then be taken for one of them
_NAMES_CACHED = 4096


def digest(text: str) -> bytes:
    """The unsalted hash, which is what files of format 1 hold."""
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=DIGEST_BYTES).digest()


class Hashes:
    """Hashes with one model's salt, so that no table lists them and no other model's are like them."""

    def __init__(self, salt: bytes) -> None:
        self.salt = salt
        self._salted = blake2b(salt=salt, digest_size=DIGEST_BYTES)

    def of_digest(self, data: bytes) -> int:
        salted = self._salted.copy()
        salted.update(data)
        return int.from_bytes(salted.digest())

    def of_message(self, id: str) -> int:
        """Of an id as the model holds it."""
        return self.of_digest(digest(id))

    def of_label(self, label: object) -> int:
        return self.of_digest(str(label).encode("utf-8", "surrogatepass"))

    def short(self, label: object) -> int:
        """32 bits, for what is only ever compared between records that already have much in common."""
        return 0 if label is None else self.of_label(label) >> 32 or 1

    def records(self, events: list[Event]) -> list[Record]:
        short = lru_cache(_NAMES_CACHED)(self.short) if len(events) > 8 else self.short
        records = []
        for event in events:
            if isinstance(event, Post):
                text, id, time = event.text, event.id, event.time
                spelled = text.tolist() if hasattr(text, "tolist") else text
                place = f"{event.section}\n{event.thread}" if event.section or event.thread else None
                record = Record(
                    Kind.POST,
                    self.of_label(spelled),
                    self.of_digest(digest(f"{event.author}\n{spelled}")),
                    0 if id is None else self.of_label(id),
                    short(None if event.author is None else str(event.author)),
                    self.short(int(time.timestamp()) if isinstance(time, datetime) else time),
                    short(place),
                )
            else:
                if isinstance(event, Fragment):
                    words = self.of_digest(digest(event.text))
                else:
                    name = checks.label("id", event.id) if isinstance(event, Delete) else event.author
                    words = self.of_label(f"{type(event).__name__} {name}")
                record = Record(Kind.OTHER, words, words)
            records.append(record)
        return records
