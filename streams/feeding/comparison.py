"""Whether some records are another version of a transcript, and if so, what became of each row.

Equal words prove nothing: logs repeat their lines, and every day's may open with the same banner. Two texts
are versions of one another if their common records lie in order and reach to the ends of where they overlap.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from enum import Enum
from itertools import groupby, pairwise
from typing import NamedTuple

from streams.feeding.alignment import Pair, align
from streams.provenance.provenance import LONG_RUN
from streams.provenance.transcripts import Kind, Record, Transcripts

SHORT_RUN = 3  # different records, which count only in a text that agrees with the transcript throughout
_FEW = 2  # lines that may be added beside a reworded one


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


def is_same(record: Record, row: int, transcripts: Transcripts) -> bool:
    """What only one of the two has, such as a time, makes no difference."""
    time, place = transcripts.time[row], transcripts.place[row]
    return (
        record.words == transcripts.words[row]
        and record.id == transcripts.id[row]
        and (record.time == time or not (record.time and time))
        and (record.place == place or not (record.place and place))
    )


class Comparison:
    """Of records with the rows of one transcript. `is_own` says that they come from the same file name."""

    def __init__(
        self,
        records: list[Record],
        rows: list[int],
        transcripts: Transcripts,
        is_forgotten: Callable[[int], bool],
        is_own: bool,
    ) -> None:
        self._records, self._rows, self._transcripts = records, rows, transcripts
        self._is_forgotten, self._is_own = is_forgotten, is_own
        words, ids, times = transcripts.words, transcripts.id, transcripts.time
        timed = any(record.time for record in records) and any(times[row] for row in rows)
        self._ours = [record.words ^ record.id ^ record.time * timed for record in records]
        self._theirs = [words[row] ^ ids[row] ^ times[row] * timed for row in rows]
        self._counts = Counter(self._theirs)
        aligned = align(self._ours, self._theirs)
        self._pairs = [(i, j) for i, j in aligned if is_same(records[i], rows[j], transcripts)]
        diagonals = groupby(enumerate(self._pairs), lambda item: (item[1][0] - item[0], item[1][1] - item[0]))
        self._runs = [[pair for _, pair in run] for _, run in diagonals]

    def is_version(self, least: int) -> bool:
        """`least` is how many telling records a text from another file must share."""
        if not self._pairs:
            return False
        matched, different = len(self._pairs), len({self._ours[i] for i, _ in self._pairs})
        gaps = [(len(fresh), len(gone)) for fresh, gone in self._gaps()]
        ends, inner = (gaps[0], gaps[-1]), gaps[1:-1]
        if self._is_own:
            # A log that was emptied may begin with its old first line.
            is_telling = different > 1 or 2 * len(self._records) > len(self._present(self._rows))
            return is_telling and sum(map(min, gaps)) <= matched
        overhang = sum(gone for fresh, gone in ends if fresh)
        if matched >= 2 * LONG_RUN and 50 * (sum(map(sum, inner)) + overhang) <= matched:
            return (
                different >= SHORT_RUN
            )  # even a log of a few kinds of line does not come so close by chance
        in_runs = self._telling([pair for run in self._runs if len(run) > 1 for pair in run])
        is_whole = matched == len(self._records) == len(self._rows)
        is_telling = in_runs >= least - is_whole or self._telling(self._pairs) >= LONG_RUN
        return is_telling and 3 * (sum(map(min, inner)) + overhang) <= matched

    def as_version(self, open_row: int, last_row: int) -> dict[int, Verdict]:
        """The verdicts by record. The file's previous version ended with `last_row`, or in mid-`open_row`."""
        verdicts = {i: Verdict(Seen.SAME, self._rows[j], True) for i, j in self._pairs}
        # Rows before the first match were trimmed off, and their words may well come again in new lines.
        moved = self._matched_by_words(verdicts, self._rows[self._pairs[0][1] :])
        verdicts |= moved
        used = {verdict.row for verdict in moved.values()}
        gaps = list(self._gaps())
        for number, (records, rows) in enumerate(gaps):
            fresh = [i for i in records if i not in verdicts]
            gone = [row for row in rows if row not in used]
            if fresh and gone:
                is_first, is_last = number == 0, number == len(gaps) - 1
                if is_last and gone[0] == open_row:
                    verdicts[fresh[0]] = Verdict(Seen.REWORDED, open_row, True)
                elif not (is_first or is_last) or len(fresh) == len(gone) == 1:
                    verdicts |= self._replacing(fresh, gone, is_sure=not is_last or gone == [last_row])
                if not is_last:
                    verdicts |= self._dropped(fresh, gone, is_first)
        return verdicts | (self._reverted(verdicts) if self._is_own else {})

    def as_other_text(self, may_repeat: bool) -> dict[int, Verdict]:
        """The verdicts if this is no version. Unless it `may_repeat` old records, they are suspicions."""
        verdicts: dict[int, Verdict] = {}
        for run in self._runs:
            is_kept = self._is_own and run[0] != (0, 0)  # in a file that was rewritten, and not as its banner
            is_copied = may_repeat and self._telling(run) >= (SHORT_RUN if is_kept else LONG_RUN)
            if is_copied or (len(run) > 1 and self._telling(run) >= SHORT_RUN - self._is_own):
                seen = Seen.SAME if is_copied else Seen.SUSPECT
                verdicts |= {i: Verdict(seen, self._rows[j]) for i, j in run}
        # The same records in another order: a sorted export, or else a new day with the same things to say.
        shared = sum(self._counts[symbol] == 1 for symbol in set(self._ours))
        if shared >= SHORT_RUN and 2 * shared > min(len(self._rows), max(len(self._ours), 2 * LONG_RUN)):
            is_signed = shared >= LONG_RUN and any(record.author or record.time for record in self._records)
            seen = Seen.SAME if may_repeat and (self._is_own or is_signed) else Seen.SUSPECT
            verdicts = {i: verdict for i, verdict in verdicts.items() if verdict.seen == Seen.SAME}
            for i, verdict in self._matched_by_words(verdicts, self._rows).items():
                verdicts[i] = verdict._replace(seen=seen)
        return {i: it for i, it in verdicts.items() if it.seen == Seen.SAME or self._is_forgotten(it.row)}

    def _gaps(self) -> Iterator[tuple[range, list[int]]]:
        """The unmatched records and rows before each run of matches, and after the last."""
        edges = [[(-1, -1)], *self._runs, [(len(self._records), len(self._rows))]]
        for before, after in pairwise(edges):
            (i, j), (i_stop, j_stop) = before[-1], after[0]
            yield range(i + 1, i_stop), self._present(self._rows[j + 1 : j_stop])

    def _present(self, rows: list[int]) -> list[int]:
        return [row for row in rows if not self._transcripts.left[row]]

    def _telling(self, pairs: list[Pair]) -> int:
        """How many different records these are, without those that the transcript repeats."""
        return sum(self._counts[symbol] <= 2 for symbol in {self._ours[i] for i, _ in pairs})

    def _matched_by_words(self, verdicts: dict[int, Verdict], rows: list[int]) -> dict[int, Verdict]:
        """Records without ids or verdicts, each with an equal row that has no record yet."""
        used, waiting = {verdict.row for verdict in verdicts.values()}, defaultdict(list)
        present, matched = set(self._present(rows)) - used, {}
        for symbol, row in zip(reversed(self._theirs), reversed(self._rows), strict=True):
            if row in present and not self._transcripts.id[row]:
                waiting[symbol].append(row)
        for i, symbol in enumerate(self._ours):
            if i not in verdicts and waiting.get(symbol):
                matched[i] = Verdict(Seen.SAME, waiting[symbol].pop())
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

    def _dropped(self, fresh: list[int], gone: list[int], is_first: bool) -> dict[int, Verdict]:
        """Records that fill a gap of about their number, between rows that are known."""
        kind, number = self._transcripts.kind, self._transcripts.number
        gaps = [row for row in gone if kind[row] == Kind.GAP]
        size = len(gone) + sum(number[row] - 1 for row in gaps)
        fits = len(fresh) <= size + size // 4 + LONG_RUN and (
            self._is_own or (self._telling(self._pairs) >= LONG_RUN and (is_first or 2 * len(fresh) > size))
        )
        return dict.fromkeys(fresh, Verdict(Seen.OLD, gaps[0])) if gaps and fits else {}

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
