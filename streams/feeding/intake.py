"""From a source's chunks to the changes that one model needs."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import groupby

from streams import checks
from streams.errors import InputError
from streams.events import Delete, DeleteAuthor, Event, Fragment, Post
from streams.feeding.comparison import Seen, Verdict
from streams.feeding.identity import Claim, Fate, Identities, Scope
from streams.feeding.recognition import Recogniser
from streams.formats.fields.values import is_blank
from streams.journal.change import Change
from streams.provenance.bookmarks import Bookmark
from streams.provenance.ledger import MADE
from streams.provenance.provenance import LONG_RUN, Provenance, Update, scoped
from streams.provenance.transcripts import NONE, Kind, Record, Row
from streams.runtime.log import log
from streams.sources.chunk import Chunk

IdMaker = Callable[[Hashable], tuple[int, str]]  # for the event at a place in the chunk: a number, and its id
_DELETES = Delete, DeleteAuthor
_WARNINGS = 5  # of each source
_RESTORABLE = 250_000  # messages that a source has taken out, and may bring back


@dataclass
class Tally:
    """What a feed has done. Each post that it read is counted as learned, known, suppressed, empty or bad."""

    learned: int = 0
    replaced: int = 0  # of those learned: edits, which took the place of an earlier wording
    known: int = 0  # passed over, since the model had read them before
    suppressed: int = 0  # held back, since they were forgotten
    forgotten: int = 0
    unmatched: int = 0  # deletes that named no message held, or several
    bad: int = 0
    empty: int = 0  # passed over, since they had no text


class Intake:
    """Decides, for one model and one pass over one source, what each event means.

    It changes nothing itself. Each `Change` that it yields must be applied before the next is asked for.
    """

    def __init__(
        self, provenance: Provenance, first: Chunk, scope: Scope, has_window: bool, tally: Tally
    ) -> None:
        self.opening = opening = first.opening
        self._provenance, self._source = provenance, first.source
        self._has_window, self._tally = has_window, tally
        self._recogniser = Recogniser(provenance, first.source, opening)
        self._identities = Identities(
            provenance, first.source, scope, bool(opening and opening.previous), self._recogniser.renumbered
        )
        self._cursor, self._scope = self._recogniser.cursor, scope
        self._outdated = opening.outdated if opening else []
        self._latest: deque[str | None] = deque(maxlen=2 * LONG_RUN)  # the ids made for the latest records
        self._writing: str | None = None  # the id of the message that fragments are adding to
        self._restorable = OrderedDict[str, None]()
        self._warnings, self._new_head = 0, NONE
        # The change that is being put together, and how many rows the transcripts had before it.
        self._change, self._rows, self._claims, self._size = Change(), list[Row](), dict[int, Claim](), 0
        self._stand_ins = defaultdict[int, deque[int]](deque)  # the rows that came from format 1, by words
        if opening and (since := opening.since) and opening.transcribes:
            transcripts, last = provenance.transcripts, provenance.bookmarks.get(since, NONE)
            for row in transcripts.following(transcripts.head[last]) if last != NONE else ():
                if transcripts.message[row]:
                    self._stand_ins[transcripts.words[row]].append(row)
        elif opening and (since := opening.since):
            forgotten = provenance.forgotten_before(since)
            tally.suppressed += forgotten
            tally.known += since.posts - forgotten

    def changes(self, chunk: Chunk, make_id: IdMaker) -> Iterator[Change]:
        """One for each delete and each run of other events, as a delete depends on all before it."""
        events, self._size = chunk.events, len(self._provenance.transcripts)
        records = self._provenance.records(events)
        verdicts = {} if self.opening and self.opening.transcribes else self._recogniser.recognise(records)
        claims = {i: self._identities.claims(record) for i, record in enumerate(records) if record.id}
        self._identities.weigh([(records[i], earlier) for i, earlier in claims.items() if earlier])
        self._take_back_doubles(verdicts)
        steps = groupby(range(len(events)), lambda i: i if isinstance(events[i], _DELETES) else -1)
        for number, (_, places) in enumerate(steps):
            if number:
                yield self._finished()
                self._size = len(self._provenance.transcripts)
            for i in places:
                event, record, verdict = events[i], records[i], verdicts.get(i)
                self._latest.append(None)
                # A program's own posts with ids, and its deletes, mean what they say however often they come.
                may_be_replay = self._source or (record.kind == Kind.POST and not record.id)
                if verdict and may_be_replay and self._is_settled(event, record, verdict):
                    continue
                if not isinstance(event, Post):
                    self._take_other(event, record, i, make_id)
                elif event.id is None:
                    self._take_without_id(event, record, i, make_id)
                else:
                    earlier = self._identities.claims(record) if number else claims[i]
                    self._take_with_id(event, record, earlier, chunk.is_id_cut and i == len(events) - 1)
        yield self._finished(chunk)

    def end(self) -> Change:
        """The change that closes a message which fragments have left open, and nothing of a failed chunk."""
        self._change = Change()
        self._end_message()
        return self._change

    def _finished(self, chunk: Chunk | None = None) -> Change:
        provenance, change, update = self._provenance, self._change, Update(self._rows)
        if (
            chunk and not self._cursor.holds_rows
        ):  # or else a restart would have to plan again, from the start
            update.left, self._recogniser.left = self._recogniser.left, []
            update.left += [(head, True) for head in self._recogniser.renumbered]
            self._recogniser.renumbered.clear()
            position, row = chunk.position, self._cursor.row
            if isinstance(position, Bookmark):
                if provenance.bookmarks.get(position) != row or self._outdated not in ([], [position]):
                    update.outdated, update.bookmarks = self._outdated, [(position, row)]
                self._outdated = [position]
            elif position is not None:
                update.positions = {self._source: (position, row)}
            update.prune = self._has_window and provenance.is_worth_pruning()
        change.read = update if any(update.to_json()) else None
        change.salt = provenance.salt
        self._change, self._rows, self._claims = Change(), [], {}
        return change

    def _take_back_doubles(self, verdicts: dict[int, Verdict]) -> None:
        """A stream's first records are learned at once, and may turn out to be the start of a replay."""
        for place, verdict in verdicts.items():
            if place < 0 and verdict.seen in (Seen.SAME, Seen.SUSPECT) and (id := self._latest[place]):
                self._latest[place] = None
                self._change.discard.append(id)
                self._tally.learned -= 1
                if verdict.seen == Seen.SAME:
                    self._count_known(verdict.row)
                else:
                    self._hold_back(is_sure=False)

    def _is_settled(self, event: Event, record: Record, verdict: Verdict) -> bool:
        """Act on what the run of records around this one says. False if it is a new record after all."""
        transcripts, row = self._provenance.transcripts, verdict.row
        if verdict.leads:
            self._cursor.row = row
        if verdict.seen in (Seen.SAME, Seen.OLD):
            if isinstance(event, Post):
                self._count_known(row)
            return True
        if not isinstance(event, Post) or transcripts.kind[row] != Kind.POST:
            return False
        message, scope, number = transcripts.message[row], transcripts.scope_of(row), transcripts.number[row]
        if message in self._provenance.forgotten:
            self._hold_back(is_sure=verdict.seen != Seen.SUSPECT)
        elif record.id == transcripts.id[row] and (record.id or number):
            id = scoped(scope, str(event.id)) if record.id else f"{MADE}{number}"
            self._learn(event, id, is_edit=id in self._provenance.ledger.entries)
        else:  # a last line that broke off before the end of its id
            of_message, held = self._provenance.hashes().of_message, reversed(self._provenance.ledger.entries)
            half = next((id for id in held if of_message(id) == message), None) if message else None
            self._change.discard += [half] if half else []
            self._tally.replaced += bool(half)
            return False
        if verdict.seen != Seen.RESTORED:
            self._add_row(record, message, scope, number)
        return True

    def _take_without_id(self, post: Post, record: Record, place: int, make_id: IdMaker) -> None:
        if self.opening and self.opening.transcribes:
            transcripts, waiting = self._provenance.transcripts, self._stand_ins[record.words]
            row = waiting.popleft() if waiting else NONE  # which may know the message that it became
            self._add_row(
                record, *(() if row == NONE else (transcripts.message[row], "", transcripts.number[row]))
            )
            return
        number, id = make_id(place)
        self._change.ids_made, self._latest[-1] = number, None if is_blank(post.text) else id
        self._learn(post, id)
        self._add_row(record, self._provenance.hashes().of_message(id), number=number)

    def _take_with_id(self, post: Post, record: Record, claims: list[Claim], is_id_cut: bool) -> None:
        provenance, head = self._provenance, self._head()
        try:
            own_id = str(checks.label("id", post.id))
        except InputError:
            self._learn(post, post.id)  # for the model to refuse
            return
        if pending := self._claims.get(record.id):
            claims = [pending, *claims]
        if self.opening and self.opening.transcribes and (since := self.opening.since):
            names = [
                name for name in (since.source, self._scope.name, "") if self._was_read(scoped(name, own_id))
            ]
            fate, scope = None, names[0] if names else self._scope.name
        else:
            fate, scope = self._identities.of_post(own_id, record, claims, head)
            if pending and scope == pending.scope and fate == Fate.NEW:  # it is held once this change is made
                fate = Fate.KNOWN if record == pending.record else Fate.EDIT
        if is_id_cut and fate == Fate.EDIT:
            fate, scope = Fate.NEW, self._identities.free_scope(own_id, claims)
        id = scoped(scope, own_id)
        if id in self._restorable:
            del self._restorable[id]
            fate = Fate.NEW
        if fate in (Fate.NEW, Fate.EDIT):
            self._learn(post, id, is_edit=fate == Fate.EDIT)
        elif fate in (Fate.FORGOTTEN, Fate.SUSPECT):
            self._hold_back(is_sure=fate == Fate.FORGOTTEN)
        elif fate:
            self._tally.known += 1
            if fate == Fate.REPEAT:  # `learn` may have replaced it since
                self._change.posts.append(_with_id(post, id))
                if not self._source:
                    return
        self._add_row(record, provenance.hashes().of_message(id), scope)
        self._claims[record.id] = Claim(record, scope, self._source, head)

    def _take_other(
        self, event: Delete | DeleteAuthor | Fragment, record: Record, place: int, make_id: IdMaker
    ) -> None:
        if self.opening and self.opening.transcribes:
            pass
        elif isinstance(event, Fragment):
            self._write(event.text, place, make_id)
            if not self.opening:  # where a stream's words are cut is chance, so they cannot be known again
                return
        else:
            self._delete(event)
        self._add_row(record)

    def _delete(self, event: Delete | DeleteAuthor) -> None:
        if isinstance(event, DeleteAuthor):
            ids = self._provenance.ids_to_forget(None, event.author)
        else:
            ids, is_sure = self._identities.of_delete(str(checks.label("id", event.id)), self._head())
            if not is_sure:
                self._warn(
                    "the delete of %s was not carried out: it may or may not mean %s",
                    event.id,
                    " or ".join(ids[:10]),
                )
                ids = []
        held = [id for id in ids if id in self._provenance.ledger.entries]
        if event.final:
            for id in ids:
                self._restorable.pop(id, None)
        else:  # only those that are held, so nothing comes back that was forgotten in another way
            self._restorable.update(dict.fromkeys(held))
            while len(self._restorable) > _RESTORABLE:
                self._restorable.popitem(last=False)
        is_reset = isinstance(event, DeleteAuthor) and not event.final
        (self._change.discard if is_reset else self._change.forget).extend(ids)
        self._tally.forgotten += len(held)
        self._tally.unmatched += not (held or is_reset)

    def _write(self, text: str, place: int, make_id: IdMaker) -> None:
        for number, line in enumerate(text.split("\n")):
            if number:
                self._end_message()
            if line.strip() and not self._writing:
                self._change.ids_made, self._writing = make_id((place, number))
            if line and self._writing:
                self._change.fragments.append((self._writing, line))

    def _end_message(self) -> None:
        if self._writing:
            self._change.fragments.append((self._writing, "\n"))
            self._tally.learned += 1
            self._writing = None

    def _learn(self, post: Post, id: str | int | None, is_edit: bool = False) -> None:
        if is_blank(post.text):
            self._tally.empty += 1
            if is_edit:  # the earlier wording may be waiting in this very change
                self._change.posts = [it for it in self._change.posts if it.id != id]
                self._change.discard.append(str(id))
            return
        self._change.posts.append(_with_id(post, id))
        self._tally.learned += 1
        self._tally.replaced += is_edit

    def _hold_back(self, is_sure: bool) -> None:
        self._tally.suppressed += 1
        if not is_sure:
            self._warn("a message was held back, on the assumption that it is one that was forgotten")

    def _count_known(self, row: int) -> None:
        is_forgotten = self._provenance.transcripts.message[row] in self._provenance.forgotten
        self._tally.suppressed += is_forgotten
        self._tally.known += not is_forgotten

    def _was_read(self, id: str) -> bool:
        return id in self._provenance.ledger.entries or self._provenance.is_forgotten(id)

    def _head(self) -> int:
        """Of the transcript that the next row goes into, which is begun if need be."""
        transcripts, row = self._provenance.transcripts, self._cursor.row
        if row == NONE:
            self._rows.append(Row(NONE, Record(Kind.HEAD)))
            self._cursor.row = row = len(transcripts) + len(self._rows) - 1
            self._new_head = row
        return transcripts.head[row] if row < len(transcripts) else self._new_head

    def _add_row(self, record: Record, message: int = 0, scope: str = "", number: int = 0) -> None:
        cursor, rows = self._cursor, self._rows
        if cursor.row < self._size:
            self._new_head = self._head()
        rows.append(Row._make((cursor.row, record, self._source, message, scope, number)))
        cursor.row = self._size + len(rows) - 1

    def _warn(self, message: str, *values: object) -> None:
        self._warnings += 1
        if self._warnings <= _WARNINGS:
            log.warning(f"%s: {message}", self._source or "a source", *values)


def _with_id(post: Post, id: str | int | None) -> Post:
    return Post(post.text, id, post.author, post.section, post.thread, post.time)
