"""Whether some records are another version of a transcript, and if so, what became of each row.

Equal words prove nothing: logs repeat their lines, and every day's may open with the same banner. Two texts
are versions of one another if their common records lie in order and reach to the ends of where they overlap.
A record is telling if the transcript does not repeat it, and only those count as evidence.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from enum import Enum
from itertools import groupby, pairwise
from typing import NamedTuple

from streams.feeding.alignment import Pair, align
from streams.provenance.provenance import LONG_RUN
from streams.provenance.transcripts import Kind, Record, Transcripts

SHORT_RUN = 3  # telling records, which count only in a text that agrees with the transcript throughout
_FEW = 4  # lines that may be added beside a reworded one


class Seen(Enum):
    SAME = "the row's record, once more"
    REWORDED = "a new wording of the row's message"
    RESTORED = "the row's wording, back in place of a later one"
    OLD = "one of the records that a window has dropped"
    SUSPECT = "perhaps the forgotten message of the row"


class Verdict(NamedTuple):
    seen: Seen
    row: int
    leads: bool = False  # the text goes on from this row, so new records are linked in after it


class Comparison:
    """Of records with rows of one transcript. `is_own` says that they come from the same file name, and
    `is_excerpt` that the transcript has many more rows before these."""

    def __init__(
        self,
        records: list[Record],
        rows: list[int],
        transcripts: Transcripts,
        is_forgotten: Callable[[int], bool],
        is_own: bool,
        is_excerpt: bool,
    ) -> None:
        self._records, self._rows, self._transcripts = records, rows, transcripts
        self._is_forgotten, self._is_own, self._is_excerpt = is_forgotten, is_own, is_excerpt
        if any(map(transcripts.lacks_text, rows)):
            self._ours, self._theirs = [it.words for it in records], [transcripts.words[row] for row in rows]
        else:
            self._ours, self._theirs = [it.text for it in records], [transcripts.text[row] for row in rows]
        self._counts = Counter(self._theirs)
        self._alike = align(self._ours, self._theirs)  # by their texts alone
        self._pairs = [(i, j) for i, j in self._alike if transcripts.is_same(records[i], rows[j])]
        self.is_renumbered = self._take_in_other_fields()
        diagonals = groupby(enumerate(self._pairs), lambda item: (item[1][0] - item[0], item[1][1] - item[0]))
        self._runs = [[pair for _, pair in run] for _, run in diagonals]

    def is_version(self, least: int, is_a_part: bool) -> bool:
        """`least` is how many telling records a text from another file must share. If the records are only
        a part of that, which was chosen for its likeness, a few count only as all of the transcript."""
        if not self._pairs:
            return False
        matched, different = len(self._pairs), len({self._ours[i] for i, _ in self._pairs})
        gaps = [(len(fresh) * (not self._is_dropped(fresh, gone)), len(gone)) for fresh, gone in self._gaps()]
        (ahead, gone_ahead), *inner, (behind, gone_behind) = gaps
        if self._is_own:
            # A log that was emptied may begin with its old first line, or have only old kinds of line.
            before = len(self._present(self._rows))
            is_much = different > 1 or 2 * len(self._records) > before
            if 4 * self._telling(self._pairs) >= matched >= min(len(self._records), before) / 2:
                return is_much and sum(map(min, gaps)) <= matched
            slips = min(ahead, gone_ahead) + sum(map(sum, inner)) + min(behind, gone_behind)
            is_long = matched >= min(LONG_RUN // 2, len(self._records) / 2)
            return is_much and is_long and slips <= 2 + matched / 20
        overhang = bool(ahead) * (matched if self._is_excerpt else gone_ahead) + bool(behind) * gone_behind
        slips, changes = overhang + sum(map(sum, inner)), overhang + sum(map(min, inner))
        if matched >= 2 * LONG_RUN and 50 * slips <= matched:
            return different >= SHORT_RUN  # even a log of a few kinds of line is not so close by chance
        if is_a_part and matched < len(self._rows):
            least = LONG_RUN
        elif changes:  # as between two copies of a form, filled in differently
            least = max(least, LONG_RUN // 2)
        elif least == SHORT_RUN and not (slips or ahead or gone_behind):  # it begins just as the other ends
            least -= 1
        in_runs = self._telling([pair for run in self._runs if len(run) > 1 for pair in run])
        is_telling = in_runs >= least or self._telling(self._pairs) >= max(least, LONG_RUN // 2)
        return is_telling and 3 * changes <= matched

    def as_version(self, last_row: int) -> dict[int, Verdict]:
        """The verdicts by record. The file's previous version ended with `last_row`."""
        verdicts = {i: Verdict(Seen.SAME, self._rows[j], True) for i, j in self._pairs}
        # Rows before the first match were trimmed off, and their words may well come again in new lines.
        moved = self._matched_by_words(verdicts, self._rows[self._pairs[0][1] :])
        verdicts |= moved
        used = {verdict.row for verdict in moved.values()}
        # A short file that is much like another may be a text of its own, so it replaces nothing.
        may_replace = self._is_own or self._telling(self._pairs) >= 2 * LONG_RUN
        gaps = list(self._gaps())
        for number, (records, rows) in enumerate(gaps):
            is_first, is_last = number == 0, number == len(gaps) - 1
            fresh = [i for i in records if i not in verdicts]
            gone = [row for row in rows if row not in used]
            if not is_last and self._is_dropped(fresh, gone[-1:] if is_first else gone):
                verdicts |= dict.fromkeys(fresh, Verdict(Seen.OLD, self._gaps_among(gone)[-1]))
            elif fresh and (not (is_first or is_last) or len(fresh) == len(gone) == 1):
                verdicts |= self._replacing(fresh, gone, may_replace and (not is_last or gone == [last_row]))
        return verdicts | (self._reverted(verdicts) if self._is_own else {})

    def as_other_text(self, may_repeat: bool) -> dict[int, Verdict]:
        """The verdicts if this is no version. Unless it `may_repeat` old records, they are suspicions."""
        verdicts: dict[int, Verdict] = {}
        for run in self._runs if may_repeat else ():
            is_kept = self._is_own and run[0] != (0, 0)  # in a file that was rewritten, and not as its banner
            if self._telling(run) >= (SHORT_RUN if is_kept else LONG_RUN):
                verdicts |= {i: Verdict(Seen.SAME, self._rows[j]) for i, j in run}
        # The same records in another order: a sorted export, or else a new day with the same things to say.
        suspects = [pair for run in self._runs if self._is_suspect(run) for pair in run]
        shared = sum(self._counts[symbol] == 1 for symbol in set(self._ours))
        if shared >= SHORT_RUN and 2 * shared > min(len(self._rows), max(len(self._ours), 2 * LONG_RUN)):
            is_signed = shared >= LONG_RUN and any(record.author or record.time for record in self._records)
            seen = Seen.SAME if may_repeat and (self._is_own or is_signed) else Seen.SUSPECT
            moved = self._matched_by_words(verdicts, self._rows)
            verdicts |= {i: verdict._replace(seen=seen) for i, verdict in moved.items()}
        if self._telling(self._pairs) >= SHORT_RUN and 2 * len(self._pairs) > len(self._records):
            suspects = self._pairs  # a choice of the transcript's records
        if self._telling(self._alike) >= LONG_RUN and 2 * len(self._alike) > len(self._records):
            suspects = self._alike  # a new day of the same texts, or else the old day in another time zone
        verdicts = {i: Verdict(Seen.SUSPECT, self._rows[j]) for i, j in suspects} | verdicts
        return {i: it for i, it in verdicts.items() if it.seen == Seen.SAME or self._is_forgotten(it.row)}

    def _take_in_other_fields(self) -> bool:
        """In a long text, take pairs whose author was renamed or whose row number has shifted for the same.

        Return whether ids have shifted. Where only the ids are equal, it is for those to decide.
        """
        if len(self._pairs) == len(self._alike) or self._telling(self._alike) < LONG_RUN:
            return False
        transcripts, records, rows = self._transcripts, self._records, self._rows
        ids = {transcripts.id[row] for row in rows} - {0}
        is_renumbered = any(
            records[i].id in ids and records[i].id != transcripts.id[rows[j]] for i, j in self._alike
        )
        is_mostly_same, self._pairs = 2 * len(self._pairs) > len(self._alike), []
        for i, j in self._alike:
            new = records[i]
            at_one_time = new.time and new.time == transcripts.time[rows[j]]
            id = 0 if is_renumbered or (at_one_time and new.id != transcripts.id[rows[j]]) else new.id
            author = 0 if not id and (at_one_time or is_mostly_same) else new.author
            self._pairs += [(i, j)] * transcripts.is_same(new._replace(id=id, author=author), rows[j])
        return is_renumbered

    def _gaps(self) -> Iterator[tuple[list[int], list[int]]]:
        """The unmatched records and rows before each run of matches, and after the last."""
        edges = [[(-1, -1)], *self._runs, [(len(self._records), len(self._rows))]]
        for before, after in pairwise(edges):
            (i, j), (i_stop, j_stop) = before[-1], after[0]
            yield list(range(i + 1, i_stop)), self._present(self._rows[j + 1 : j_stop])

    def _present(self, rows: list[int]) -> list[int]:
        return [row for row in rows if not self._transcripts.left[row]]

    def _gaps_among(self, rows: list[int]) -> list[int]:
        return [row for row in rows if self._transcripts.kind[row] == Kind.GAP]

    def _telling(self, pairs: list[Pair]) -> int:
        return sum(self._counts[symbol] <= 2 for symbol in {self._ours[i] for i, _ in pairs})

    def _is_suspect(self, run: list[Pair]) -> bool:
        """Whether a run is long enough, or lies just where two exports would overlap, to leave a doubt."""
        (i, j), (last_i, last_j) = run[0], run[-1]
        is_start = not (i and (j or self._is_excerpt))
        is_end = last_i == len(self._records) - 1 or last_j == len(self._rows) - 1
        overlaps = is_start and is_end and len(self._records) > 1
        return self._telling(run) >= (1 if overlaps else SHORT_RUN - self._is_own)

    def _is_dropped(self, fresh: list[int], gone: list[int]) -> bool:
        """Whether records fit where a window has dropped rows. More than a banner and a footer must agree."""
        gaps = self._gaps_among(gone) if fresh and len(gone) <= SHORT_RUN else []
        room = len(gone) + sum(self._transcripts.number[row] - 1 for row in gaps)
        return bool(gaps) and len(fresh) <= room and len(self._pairs) > 3 * LONG_RUN

    def _matched_by_words(self, verdicts: dict[int, Verdict], rows: list[int]) -> dict[int, Verdict]:
        """Records without verdicts, each with an equal row that has no record yet. Ids need no such help."""
        transcripts, waiting, matched = self._transcripts, defaultdict(list), {}
        present = set(self._present(rows)) - {verdict.row for verdict in verdicts.values()}
        for symbol, row in zip(self._theirs, self._rows, strict=True):
            if row in present:
                waiting[symbol].append(row)
        for i, (symbol, record) in enumerate(zip(self._ours, self._records, strict=True)):
            for row in waiting.get(symbol, ())[: 4 * LONG_RUN] if i not in verdicts else ():
                if transcripts.is_same(record, row) and not (record.id and transcripts.id[row]):
                    waiting[symbol].remove(row)
                    matched[i] = Verdict(Seen.SAME, row)
                    break
        return matched

    def _replacing(self, fresh: list[int], gone: list[int], is_sure: bool) -> dict[int, Verdict]:
        """Records without ids that stand where these rows stood."""

        def could_be(i: int, row: int) -> bool:
            new, old = self._records[i], self._transcripts.record(row)
            same_origin = (new.author, new.time) == (old.author, old.time)
            return same_origin and new.kind == old.kind == Kind.POST and not (new.id or old.id)

        if is_sure and len(fresh) == len(gone):
            pairs = zip(fresh, gone, strict=True)
            return {i: Verdict(Seen.REWORDED, row, True) for i, row in pairs if could_be(i, row)}
        forgotten = list(filter(self._is_forgotten, gone)) if len(fresh) <= 1 + _FEW else []
        return {i: Verdict(Seen.SUSPECT, row) for i in fresh for row in forgotten if could_be(i, row)}

    def _reverted(self, verdicts: dict[int, Verdict]) -> dict[int, Verdict]:
        """Old wordings that are back in the file, in place of the newer ones."""
        message, left = self._transcripts.message, self._transcripts.left
        used = {verdict.row for verdict in verdicts.values()}
        orphans = {message[row] for row in self._present(self._rows) if row not in used} - {0}
        return {
            i: verdict._replace(seen=Seen.RESTORED)
            for i, verdict in verdicts.items()
            if verdict.seen == Seen.SAME and left[verdict.row] and message[verdict.row] in orphans
        }
