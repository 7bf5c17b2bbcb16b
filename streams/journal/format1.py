"""Opening model files and journals of format 1, which kept positions and deletes in the model's notes.

That format has no transcripts. Its marks become bookmarks, whose text is transcribed when a file is next
found to begin with it. Until then, its ids and checksums stand in for a transcript.
"""

import base64
import re
from collections.abc import Iterator
from typing import Any

from streams import checks
from streams.events import Post
from streams.formats.base import FIRST_RELEASE
from streams.journal.change import POST_SHAPE, Change
from streams.provenance.bookmarks import Bookmark, Prefix
from streams.provenance.hashes import DIGEST_BYTES, digest
from streams.provenance.ledger import MADE
from streams.provenance.provenance import SCOPE_MARK, Provenance, Update
from streams.provenance.transcripts import NONE, Kind, Record, Row
from streams.storage.modelfile import require, shaped

_PROGRESS = {"journal": int, "line": int, "positions": dict, "checksums": {str: str}}
_EVENTS = {"Post": POST_SHAPE, "Delete": (object,), "DeleteAuthor": (object,), "Fragment": (str,)}
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")


def journal_of(notes: dict[str, Any]) -> tuple[int, bool] | None:
    return (progress["journal"], False) if (progress := _progress(notes)) else None


def _progress(notes: dict[str, Any]) -> dict[str, Any]:
    """If the model was never fed, a note of this name could be the user's."""
    if not (isinstance(note := notes.get("checkpoint"), dict) and "positions" in note):
        return {}
    return dict(shaped(note.get("replayed", note), _PROGRESS, "the checkpoint's note"))


class Migration:
    """Takes format 1's notes out of a model's own, follows its journal, and then fills the provenance."""

    def __init__(self, notes: dict[str, Any], provenance: Provenance) -> None:
        self._provenance = provenance
        progress = _progress(notes)
        if progress:
            del notes["checkpoint"]
        self.lines_held: int = progress.get("line", 0)  # of the first segment
        self._positions: dict[str, Any] = progress.get("positions", {})
        self._checksums = {name: _digests(text) for name, text in progress.get("checksums", {}).items()}
        if isinstance(deleted := notes.get("deleted"), str) and _holds_digests(deleted):
            hashes = provenance.hashes(deleted)
            provenance.forgotten.update(dict.fromkeys(map(hashes.of_digest, _digests(notes.pop("deleted")))))

    def changes(self, entry: Any) -> Iterator[Change]:
        """What an entry of the journal did. Each change must be made before the next is asked for."""
        shape = bool, [list], str, object, str, str
        is_direct, events, source, position, scope, part = shaped(entry, shape, "an entry")
        provenance, posts, checksums = self._provenance, [], []
        for event in events:
            require(event and event[0] in tuple(_EVENTS), "an event")
            kind, values = event[0], shaped(event[1:], _EVENTS[event[0]], "an event")
            if kind == "Post":
                post = Post(*values)
                checksums += [digest(f"{post.author}\n{post.text}")] * (post.id is None)
                posts += [post] * (is_direct or post.id is None or not provenance.is_forgotten(str(post.id)))
                continue
            yield Change(posts=posts)
            posts, name = [], str(checks.label("id", values[0]))
            if kind == "Fragment":
                checksums.append(digest(name))
                yield Change(fragments=[("", piece) for piece in re.split("(\n)", name) if piece.strip(" ")])
            else:
                yield Change(forget=[name] if kind == "Delete" else provenance.ledger.ids_of(name))
        yield Change(posts=posts)
        if source:
            self._positions[source] = position
        if scope:
            self._positions.setdefault(scope)
        if part == "new":
            self._checksums[source] = []
        self._checksums.get(source, []).extend(checksums)

    def finish(self) -> None:
        provenance, update, first = self._provenance, Update(), len(self._provenance.transcripts)
        if not self._positions:
            return
        hashes, ids = provenance.hashes(list(self._positions)), self._ids_by_scope()
        ids_made = provenance.ledger.ids_made
        for name, position in self._positions.items():
            rows = [Row(NONE, Record(Kind.HEAD))]
            for number, words in enumerate(
                map(hashes.of_digest, checksums := self._checksums.get(name, ())), 1
            ):
                # If this source brought all the messages that had no id, their made-up ids follow its order.
                message = hashes.of_message(f"{MADE}{number}") if len(checksums) == ids_made else 0
                rows.append(
                    Row(NONE, Record(Kind.POST, words, words), name, message, "", number * bool(message))
                )
            for id in ids.get(name, ()):
                author = hashes.short(provenance.ledger.entries[id].author)
                record = Record(Kind.POST, id=hashes.of_label(id[len(name) + 1 :]), author=author)
                rows.append(Row(NONE, record, name, hashes.of_message(id), name))
            head = first + len(update.rows)
            update.rows += [rows[0], *(row._replace(after=head + k) for k, row in enumerate(rows[1:]))]
            last = head + len(rows) - 1
            if isinstance(position, list):
                for length, crc in shaped(position, [(int, int)], f"the position in {name}"):
                    require(length > 0, f"the position in {name}")
                    bookmark = Bookmark(name, Prefix(length, crc, None), varied=True, format=FIRST_RELEASE)
                    update.bookmarks.append((bookmark, last))
            elif position is not None:
                update.positions[name] = position, last
        provenance.update(update)

    def _ids_by_scope(self) -> dict[str, list[str]]:
        """Both the scope and the source's own id may hold the mark that is between them."""
        ids: dict[str, list[str]] = {}
        for id in self._provenance.ledger.entries:
            scopes = (id[: mark.start()] for mark in re.finditer(SCOPE_MARK, id))
            if scope := next(filter(self._positions.__contains__, scopes), None):
                ids.setdefault(scope, []).append(id)
        return ids


def _holds_digests(text: str) -> bool:
    return bool(text and _BASE64.fullmatch(text)) and not len(base64.b64decode(text)) % DIGEST_BYTES


def _digests(text: str) -> list[bytes]:
    require(not text or _holds_digests(text), "a list of checksums")
    data = base64.b64decode(text)
    return [data[at : at + DIGEST_BYTES] for at in range(0, len(data), DIGEST_BYTES)]
