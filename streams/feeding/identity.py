"""Which message a source means by an id.

Two sources may number their posts alike, and one may edit or delete another's. So an id names an earlier
message if it comes from the same source, or else if something more than the id agrees.
"""

from collections import Counter
from enum import Enum
from typing import NamedTuple

from streams.provenance.provenance import Provenance, scoped
from streams.provenance.transcripts import Record

_CLAIMS = 16  # looked at for a post; an id that more sources use is a row number
_APART = -4  # so many more ids disagree than agree: the two sources number their posts separately


class Fate(Enum):
    NEW = "learned as a new message"
    EDIT = "learned in place of a held message"
    REPEAT = "learned in place of a message that it probably equals"
    KNOWN = "passed over"
    FORGOTTEN = "held back"
    SUSPECT = "held back, since it may be a forgotten message"


class Claim(NamedTuple):
    """An earlier record with the same id."""

    record: Record
    scope: str
    source: str
    head: int


class Scope(NamedTuple):
    """How a source's ids are kept in the model."""

    name: str  # what goes before them
    is_shared: bool  # all sources of this scope mean one message by one id, as the caller has said


def _conflict(new: Record, old: Record) -> bool:
    by_author = new.author and old.author and new.author != old.author
    return bool(by_author or (new.time and old.time and new.time != old.time and new.words != old.words))


def _agree(new: Record, old: Record) -> bool:
    by_origin = (new.author and new.author == old.author) or (new.time and new.time == old.time)
    return bool(new.words == old.words or by_origin) and not _conflict(new, old)


class Identities:
    """Follows one pass over one source, and keeps count of how its ids agree with each other source's.

    `has_name_before` says that a file of this name was read before, and was not rotated away.
    """

    def __init__(self, provenance: Provenance, source: str, scope: Scope, has_name_before: bool) -> None:
        self._provenance, self._source, self._scope = provenance, source, scope
        self._has_name_before = has_name_before
        self._votes: Counter[int] = Counter()
        self._scopes = {"": None, scope.name: None}  # under which a forgotten id counts as this source's
        self._spare_scope = 1

    def claims(self, record: Record, most: int = _CLAIMS) -> list[Claim]:
        """The latest first."""
        transcripts = self._provenance.transcripts
        head = transcripts.head
        return [
            Claim(transcripts.record(row), transcripts.scope_of(row), transcripts.source_of(row), head[row])
            for row in transcripts.like(record, most)
        ]

    def weigh(self, record: Record, claims: list[Claim]) -> None:
        """Call it for all the posts at hand before `of_post`, so that the first has the others' evidence."""
        for claim in claims:
            if _agree(record, claim.record):
                self._votes[claim.head] += 1
                self._scopes.setdefault(claim.scope)
            elif claim.record.words:
                self._votes[claim.head] -= 1

    def of_post(self, id: str, record: Record, claims: list[Claim], head: int) -> tuple[Fate, str]:
        """What to do with a post, and the scope of its message. It goes into the transcript `head`."""
        provenance, scope = self._provenance, self._scope
        held = provenance.ledger.entries
        for claim in claims:
            if self._is_ours(record, claim, head):
                fate = Fate.REPEAT if record.words == claim.record.words else Fate.EDIT
                return self._unless_forgotten(fate, claim.scope, id)
        for claim in claims:
            if record.words == claim.record.words and (record.author or not self._is_apart(claim)):
                is_moved = record.place and record.place != claim.record.place and claim is claims[0]
                return self._unless_forgotten(Fate.EDIT if is_moved else Fate.KNOWN, claim.scope, id)
        for claim in claims:
            if _agree(record, claim.record) and not self._is_apart(claim):
                return self._unless_forgotten(Fate.EDIT, claim.scope, id)
        for claim in claims:
            could_be = record.words == claim.record.words or not self._is_apart(claim)
            if could_be and not _conflict(record, claim.record) and self._is_forgotten(claim.scope, id):
                return Fate.SUSPECT, claim.scope
        # What is left are messages that no source has brought: those of `learn`, and forgets made in advance.
        claimed = {claim.scope for claim in claims}
        for name in self._scopes if provenance.forgotten else ():
            if name not in claimed and self._is_forgotten(name, id):
                return Fate.FORGOTTEN, name
        if scope.is_shared and scoped(scope.name, id) in held:
            return Fate.EDIT, scope.name
        if "" not in claimed and id in held:
            old = Record(record.kind, author=provenance.hashes().short(held[id].author))
            if _agree(record, old) or not (scope.name or _conflict(record, old)):
                return Fate.EDIT, ""
        return Fate.NEW, self.free_scope(id, claims)

    def free_scope(self, id: str, claims: list[Claim]) -> str:
        """The source's scope, or if another message has the id there, one that is made of its name."""

        def is_free(name: str) -> bool:
            is_claimed = any(claim.scope == name for claim in claims)
            is_held = scoped(name, id) in self._provenance.ledger.entries
            return not (is_claimed or is_held or self._is_forgotten(name, id))

        if is_free(self._scope.name):
            return self._scope.name
        while not is_free(name := self._source + f"~{self._spare_scope}" * (self._spare_scope > 1)):
            self._spare_scope += 1
        return name

    def of_delete(self, id: str, head: int) -> tuple[list[str], bool]:
        """The ids in the model that a delete may mean, and whether it surely means them all."""
        provenance, scope = self._provenance, self._scope
        record = Record(0, id=provenance.hashes(id).of_label(id))
        claims = self.claims(record, len(provenance.transcripts))
        ours = next((claim.scope for claim in claims if self._is_ours(record, claim, head)), None)
        if ours is not None or (scope.is_shared and scoped(scope.name, id) in provenance.ledger.entries):
            return [scoped(scope.name if ours is None else ours, id)], True
        ids = dict.fromkeys([id, scoped(scope.name, id), *(scoped(claim.scope, id) for claim in claims)])
        if held := [full for full in ids if full in provenance.ledger.entries]:
            is_apart = any(self._is_apart(claim) and scoped(claim.scope, id) in held for claim in claims)
            return held, len(held) == 1 and not is_apart
        # The post may yet come: from any source, unless the caller has said which share its ids.
        return [scoped(claim.scope, id) for claim in claims] or [
            scoped(scope.name * scope.is_shared, id)
        ], True

    def _is_ours(self, record: Record, claim: Claim, head: int) -> bool:
        if self._scope.is_shared and claim.scope == self._scope.name:
            return True
        has_our_name = claim.source == self._source
        if claim.head == head:
            return has_our_name or not _conflict(record, claim.record)
        is_rewritten = has_our_name and self._has_name_before and not self._is_apart(claim)
        return is_rewritten and not _conflict(record, claim.record)

    def _is_apart(self, claim: Claim) -> bool:
        return self._votes[claim.head] <= _APART

    def _is_forgotten(self, scope: str, id: str) -> bool:
        return self._provenance.is_forgotten(scoped(scope, id))

    def _unless_forgotten(self, fate: Fate, scope: str, id: str) -> tuple[Fate, str]:
        if self._is_forgotten(scope, id):
            return Fate.FORGOTTEN, scope
        is_gone = fate != Fate.KNOWN and scoped(scope, id) not in self._provenance.ledger.entries
        return Fate.NEW if is_gone else fate, scope
