"""The salted hashes under which records and forgotten ids are kept."""

from hashlib import blake2b

from streams import checks
from streams.events import Delete, DeleteAuthor, Event, Fragment, Post
from streams.formats.fields.times import comparable
from streams.provenance.transcripts import Kind, Record

DIGEST_BYTES = 8  # with four, a new line among a million old ones would now and then be taken for one of them
_POST = int(Kind.POST)


def digest(text: str) -> bytes:
    """The unsalted hash, which is what files of format 1 hold."""
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=DIGEST_BYTES).digest()


class Hashes:
    """Hashes with one model's salt, so that no table lists them and no other model's are like them."""

    def __init__(self, salt: str) -> None:
        self.salt = salt
        self._salted = blake2b(salt=bytes.fromhex(salt), digest_size=DIGEST_BYTES)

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

    def records(self, events: list[Event], with_words: bool) -> list[Record]:
        """`Record.words` is needed only beside rows that come from format 1."""
        records, of_label, short, names = [], self.of_label, self.short, dict[object, int]()
        for event in events:
            if not isinstance(event, Post):
                records.append(self._of_other(event, with_words))
                continue
            text, id, time = event.text, event.id, event.time
            spelled = text if type(text) is str or not hasattr(text, "tolist") else text.tolist()
            author = None if event.author is None else str(event.author)
            place = f"{event.section}\n{event.thread}" if event.section or event.thread else None
            record = (
                _POST,
                of_label(spelled),
                self.of_digest(digest(f"{author}\n{spelled}")) if with_words else 0,
                0 if id is None else of_label(id),
                0 if author is None else names.get(author) or names.setdefault(author, short(author)),
                0 if time is None else short(comparable(time)),
                0 if place is None else names.get(place) or names.setdefault(place, short(place)),
            )
            records.append(Record._make(record))
        return records

    def _of_other(self, event: Delete | DeleteAuthor | Fragment, with_words: bool) -> Record:
        if isinstance(event, Fragment):
            text = self.of_digest(digest(event.text))
        else:
            name = checks.label("id", event.id) if isinstance(event, Delete) else event.author
            text = self.of_label(f"{type(event).__name__} {name}")
        return Record(Kind.OTHER, text, text * with_words)
