"""Which message a source means by an id.

Two sources may number their posts alike, and one may edit or delete another's. So an id names an earlier
message if it comes from the same source, or else if something more than the id agrees.
"""

from collections import Counter, defaultdict
from enum import Enum
from typing import NamedTuple

from streams.provenance.provenance import LONG_RUN, Provenance, scoped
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


def _by_another(new: Record, old: Record) -> bool:
    return bool(new.author and old.author and new.author != old.author)


def _conflict(new: Record, old: Record) -> bool:
    at_another_time = bool(new.time and old.time and new.time != old.time)
    if _equal(new, old):  # then one time is enough, as when a user was renamed
        return _by_another(new, old) and not (new.time and new.time == old.time)
    return _by_another(new, old) or at_another_time


def _is_unrelated(new: Record, old: Record) -> bool:
    """No edit changes all these. Reddit, for one, numbers its comments and its submissions separately."""
    pairs = (new.time, old.time), (new.place, old.place)
    return new.author != old.author and all(ours and theirs and ours != theirs for ours, theirs in pairs)


def _equal(new: Record, old: Record) -> bool:
    return new.text == old.text


def _agree(new: Record, old: Record) -> bool:
    by_origin = (new.author and new.author == old.author) or (new.time and new.time == old.time)
    return bool(_equal(new, old) or by_origin) and not _conflict(new, old)


class Identities:
    """Follows one pass over one source, and keeps count of how its ids agree with each other source's.

    `has_name_before` says that a file of this name was read before, and was not rotated away.
    The ids of the `renumbered` transcripts name nothing.
    """

    def __init__(
        self, provenance: Provenance, source: str, scope: Scope, has_name_before: bool, renumbered: set[int]
    ) -> None:
        self._renumbered = renumbered
        self._provenance, self._source, self._scope = provenance, source, scope
        self._has_name_before = has_name_before
        self._votes: Counter[int] = Counter()
        self._scopes = {"": None, scope.name: None}  # under which a forgotten id counts as this source's
        self._spare_scope = 1

    def claims(self, record: Record, most: int | None = _CLAIMS) -> list[Claim]:
        """The latest first."""
        transcripts = self._provenance.transcripts
        if not (rows := transcripts.by_id.rows(record.id, most)):
            return []
        head = transcripts.head
        return [
            Claim(transcripts.record(row), transcripts.scope_of(row), transcripts.source_of(row), head[row])
            for row in rows
        ]

    def weigh(self, posts: list[tuple[Record, list[Claim]]]) -> None:
        """Call it for all the posts at hand before `of_post`, so that the first has the others' evidence."""
        agreeing: dict[int, list[tuple[bool, int, int]]] = defaultdict(list)
        for record, claims in posts:
            for claim in claims:
                if _agree(record, claim.record):
                    may_be_equal = _equal(record, claim.record) or not claim.record.text
                    agreeing[claim.head].append((may_be_equal, record.author, record.time))
                    self._scopes.setdefault(claim.scope)
                elif claim.record.text:
                    self._votes[claim.head] -= 1
        for head, grounds in agreeing.items():
            # If all are by one author or of one day, and none is unchanged, their agreement is hollow.
            is_hollow = len(grounds) >= LONG_RUN and len(set(grounds)) == 1 and not grounds[0][0]
            self._votes[head] += len(grounds) * (-1 if is_hollow and self._votes[head] <= 0 else 1)

    def of_post(self, id: str, record: Record, claims: list[Claim], head: int) -> tuple[Fate, str]:
        """What to do with a post, and the scope of its message. It goes into the transcript `head`."""
        provenance, scope = self._provenance, self._scope.name
        held, left = provenance.ledger.entries, provenance.transcripts.left
        if not (claims or provenance.forgotten or id in held or scoped(scope, id) in held):
            return Fate.NEW, scope  # as all the steps below would find
        naming = [
            it
            for it in claims
            if it.head not in self._renumbered and not (it.head < len(left) and left[it.head])
        ]
        for claim in naming:
            if self._is_ours(record, claim, head):
                is_same = record._replace(words=0) == claim.record._replace(words=0)
                fate = Fate.EDIT if not is_same else Fate.REPEAT if self._scope.is_shared else Fate.KNOWN
                return self._unless_forgotten(fate, claim.scope, id)
        for claim in naming:
            is_sure = _agree(record, claim.record) and (record.author or not self._is_apart(claim))
            if _equal(record, claim.record) and (is_sure or self._votes[claim.head] >= -_APART):
                is_moved = record.place and record.place != claim.record.place and claim is claims[0]
                return self._unless_forgotten(Fate.EDIT if is_moved else Fate.KNOWN, claim.scope, id)
        for claim in naming:
            if _agree(record, claim.record) and not self._is_apart(claim):
                return self._unless_forgotten(Fate.EDIT, claim.scope, id)
        for claim in naming:
            doubts = self._is_apart(claim) + _by_another(record, claim.record)
            if doubts <= _equal(record, claim.record) and self._is_forgotten(claim.scope, id):
                return Fate.SUSPECT, claim.scope
        return self._unclaimed(id, record, claims) or (Fate.NEW, self.free_scope(id, claims))

    def _unclaimed(self, id: str, record: Record, claims: list[Claim]) -> tuple[Fate, str] | None:
        """For ids that no source has brought: those of `learn`, and those that were forgotten in advance."""
        provenance, scope, held = self._provenance, self._scope, self._provenance.ledger.entries
        for name in self._scopes if provenance.forgotten else ():
            if self._is_forgotten(name, id) and all(it.scope != name for it in self.claims(record, None)):
                return Fate.FORGOTTEN if name == scope.name else Fate.SUSPECT, name
        if scope.is_shared and scoped(scope.name, id) in held:
            return Fate.EDIT, scope.name
        if id in held and len(claims) < _CLAIMS and all(claim.scope for claim in claims):
            old = Record(record.kind, author=provenance.hashes().short(held[id].author))
            if _agree(record, old) or not (scope.name or _conflict(record, old)):
                return Fate.EDIT, ""
        return None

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
        ours = next(
            (claim.scope for claim in self.claims(record) if self._is_ours(record, claim, head)), None
        )
        if ours is not None or (scope.is_shared and scoped(scope.name, id) in provenance.ledger.entries):
            return [scoped(scope.name if ours is None else ours, id)], True
        claims = self.claims(record, None)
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
        if _is_unrelated(record, claim.record) and not _equal(record, claim.record):
            return False
        has_our_name = claim.source == self._source
        if claim.head == head:
            return has_our_name or _equal(record, claim.record) or not _by_another(record, claim.record)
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
