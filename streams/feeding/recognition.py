"""Which of a source's records a model has read before, under whatever name."""

from collections import deque
from itertools import islice
from typing import NamedTuple

from streams.feeding.comparison import SHORT_RUN, Comparison, Seen, Verdict
from streams.provenance.provenance import LONG_RUN, Cursor, Provenance
from streams.provenance.transcripts import NONE, Record
from streams.sources.chunk import Opening

_STREAM_RUN = 5  # a stream cannot show where it will end, so it needs more evidence than a file
_COPIES = 4  # of a record, that are looked up
_AT_ONE_TIME = 64  # rows that are looked up
_CANDIDATES = 8  # transcripts that are compared on slight evidence
_REACH = 16  # rows that are compared for each record
_SURVEYED_AT_ONCE = 4096


class _Hit(NamedTuple):
    place: int  # of a record
    row: int  # with its text
    goes_on: bool  # the next row has the next record's


class Recogniser:
    """Follows one pass over one source. It reads the provenance, and changes only its own cursor.

    While records go on as the transcript does, they are known. Otherwise the transcripts that hold any of
    them are compared with the whole file, or if the source cannot be read ahead, with its latest records.
    """

    def __init__(self, provenance: Provenance, source: str, opening: Opening | None) -> None:
        self._provenance, self._source, self._opening = provenance, source, opening
        since = opening.since if opening else None
        row = (
            provenance.bookmarks.get(since, NONE) if since else provenance.positions.get(source, (0, NONE))[1]
        )
        row = NONE if opening and opening.transcribes else row
        self.cursor = Cursor(row, len(provenance.transcripts))
        provenance.cursors.add(self.cursor)
        self.renumbered: set[int] = set()  # transcripts whose ids have turned out to be row numbers
        self.left: list[tuple[int, bool]] = []  # for `Update.left`, once nothing is planned any more
        # What is appended to a known text can be judged as it comes, unless the transcript goes on otherwise.
        is_at_end = (
            since and since.source == source and row != NONE and provenance.transcripts.next[row] == NONE
        )
        self._may_survey = bool(opening and (opening.previous or not is_at_end))
        self._is_open = bool(since and since.unfinished and row != NONE)
        self._count = since.records if since else 0  # of the records before the next one
        self._surveyed = 0
        self._planned: deque[tuple[Record, Verdict | None]] = deque()
        self._recent: deque[Record] = deque(maxlen=2 * LONG_RUN)

    def recognise(self, records: list[Record]) -> dict[int, Verdict]:
        """The verdicts on the next records, by their places. A negative place is of an earlier record."""
        verdicts = self._as_planned(records) if self._planned else self._as_transcribed(records)
        done = max(len(verdicts) and max(verdicts) + 1, self._surveyed - self._count)
        opening = self._opening
        if done < len(records) and len(self._provenance.transcripts):
            if opening and self._may_survey:
                if opening.previous or self._candidates(records, True, done, NONE):
                    self._survey(opening)
                    verdicts |= self._as_planned(records)
                else:
                    verdicts |= self._known_by_time(records, done, verdicts)
            elif any(map(self._copies, records[done:])):
                found = self._compared(
                    [*self._recent, *records], is_file=False, first=len(self._recent) + done
                )
                verdicts = {i - len(self._recent): verdict for i, verdict in found.items()} | verdicts
        self._recent.extend(records)
        self._count += len(records)
        self.cursor.holds_rows = bool(self._planned)
        return verdicts

    def _as_transcribed(self, records: list[Record]) -> dict[int, Verdict]:
        transcripts, row, verdicts = self._provenance.transcripts, self.cursor.row, {}
        for i, record in enumerate(records if row != NONE else ()):
            was_open, self._is_open = self._is_open, False
            if was_open and transcripts.is_same(record, row):
                verdicts[i] = Verdict(Seen.SAME, row, True)
            elif (following := transcripts.next[row]) != NONE and transcripts.is_same(record, following):
                verdicts[i] = Verdict(Seen.SAME, row := following, True)
            else:
                return verdicts | ({i: Verdict(Seen.REWORDED, row, True)} if was_open else {})
        return verdicts

    def _as_planned(self, records: list[Record]) -> dict[int, Verdict]:
        verdicts = {}
        for i, record in enumerate(records[: len(self._planned)]):
            expected, verdict = self._planned.popleft()
            if record != expected:  # the file has changed again since the survey
                self._planned.clear()
                self._surveyed, self.left = self._count + i, []
                break
            if verdict:
                verdicts[i] = verdict
        return verdicts

    def _survey(self, opening: Opening) -> None:
        """Read the whole file ahead, and plan for the records that are still to come."""
        events, records = opening.survey(), []
        while some := list(islice(events, _SURVEYED_AT_ONCE)):
            records += self._provenance.records(some)
        verdicts = self._compared(records, is_file=True, first=self._count)
        coming = range(self._count, max(verdicts, default=-1) + 1)
        self._planned.extend((records[i], verdicts.get(i)) for i in coming)
        self._surveyed, self._may_survey = len(records), False
        leading = next((verdict for _, verdict in self._planned if verdict and verdict.leads), None)
        if leading and self.cursor.row == NONE:
            self.cursor.row = self._provenance.transcripts.head[leading.row]

    def _compared(self, records: list[Record], is_file: bool, first: int) -> dict[int, Verdict]:
        """Only the records from `first` on are in question."""
        provenance, transcripts, opening = self._provenance, self._provenance.transcripts, self._opening
        previous = opening.previous if opening and is_file else None
        last_row = provenance.bookmarks.get(previous, NONE) if previous else NONE
        own = NONE if last_row == NONE else transcripts.head[last_row]
        may_repeat = not (opening and opening.new_log)
        least = SHORT_RUN if is_file else LONG_RUN if opening else _STREAM_RUN
        verdicts: dict[int, Verdict] = {}
        for head, hits in self._candidates(records, is_file, first, own).items():
            if not (hits := [hit for hit in hits if hit.place not in verdicts]) and head != own:
                continue
            # A file of many joined texts is compared with each where it holds that one.
            start, stop = (hits[0].place, hits[-1].place + 1) if verdicts else (0, len(records))
            rows, is_excerpt = self._rows_around(head, hits, stop - start, is_file, head == own)
            comparison = Comparison(
                records[start:stop], rows, transcripts, self._is_forgotten, head == own, is_excerpt
            )
            if may_repeat and comparison.is_version(least, is_a_part=bool(verdicts)):
                found = comparison.as_version(last_row)
                self.renumbered |= {head} if comparison.is_renumbered else set()
                if head == own:
                    self._note_departures(rows, found)
            else:
                found = comparison.as_other_text(may_repeat)
            verdicts = {start + i: verdict for i, verdict in found.items()} | verdicts
        return verdicts | self._known_by_time(records, first, verdicts)

    def _candidates(
        self, records: list[Record], is_file: bool, first: int, own: int
    ) -> dict[int, list[_Hit]]:
        """The transcripts that are worth comparing, the best first, each with the records that it holds."""
        transcripts, hits = self._provenance.transcripts, dict[int, list[_Hit]]()
        for i, record in enumerate(records if self.cursor.first_new else ()):
            if not (copies := self._copies(record)) or (len(copies) == _COPIES and not is_file):
                continue  # in a stream, a common line would cost a comparison each time
            for row in copies:
                following = transcripts.next[row] if i + 1 < len(records) else NONE
                goes_on = following != NONE and transcripts.text[following] == records[i + 1].text
                hits.setdefault(transcripts.head[row], []).append(_Hit(i, row, goes_on))
        runs = {head: sum(hit.goes_on for hit in its) for head, its in hits.items() if its[-1].place >= first}
        chosen = {} if own == NONE else {own: hits.get(own, [])}
        for rank, head in enumerate(sorted(runs, key=lambda head: (-runs[head], -len(hits[head])))):
            its = hits[head]
            has_forgotten = any(self._is_forgotten(hit.row) for hit in its)
            is_dense = 2 * runs[head] > its[-1].place - its[0].place
            if rank >= _CANDIDATES or not is_file:
                evidence = len(its) - 1 if has_forgotten else runs[head]
                is_worth_it = evidence >= SHORT_RUN - 1 - has_forgotten and (is_dense or rank < _CANDIDATES)
            else:
                overlaps = runs[head] >= SHORT_RUN - 1 - (its[0].place == 0)
                is_worth_it = has_forgotten or overlaps or (len(its) > 1 and 8 * len(its) > len(records))
            chosen |= {head: its} if is_worth_it else {}
        return chosen

    def _rows_around(
        self, head: int, hits: list[_Hit], records: int, is_file: bool, is_own: bool
    ) -> tuple[list[int], bool]:
        """The rows to compare so many records with, and whether rows before them are left out.

        Of a long transcript that is an excerpt, so that a comparison costs only as much as the records do.
        """
        transcripts, most = self._provenance.transcripts, None if is_own else _REACH * (records + LONG_RUN)
        is_at_home = not is_file and self.cursor.row != NONE and transcripts.head[self.cursor.row] == head
        rows = list(islice(transcripts.following(self.cursor.row if is_at_home else head), most))
        if len(rows) != most:
            return rows, False
        row = next((hit for hit in hits if hit.goes_on), hits[0]).row
        if row in rows[: len(rows) // 2]:
            return rows, False
        return [row, *islice(transcripts.following(row), most)], True

    def _copies(self, record: Record) -> list[int]:
        """Rows with the record's text that were there before this reading. A source may repeat itself."""
        if not (first_new := self.cursor.first_new):
            return []
        find = self._provenance.transcripts.by_text.rows
        rows = find(record.text, 4 * _COPIES) or (record.words and find(record.words, 4 * _COPIES))
        return [row for row in rows if row < first_new][:_COPIES] if rows else []

    def _contemporaries(self, record: Record) -> list[int]:
        """Rows that may have the record's text and time. A chat has too many an "ok" to try them all."""
        if len(copies := self._copies(record)) < _COPIES or record.id:
            return copies
        rows = self._provenance.transcripts.by_time.rows(record.time, _AT_ONE_TIME)
        return copies + [row for row in rows if row < self.cursor.first_new]

    def _known_by_time(
        self, records: list[Record], first: int, taken: dict[int, Verdict]
    ) -> dict[int, Verdict]:
        """The same words by the same author at the same time need no run around them."""
        transcripts, verdicts = self._provenance.transcripts, {}
        used = {verdict.row for verdict in taken.values()}
        home = NONE if self.cursor.row == NONE else transcripts.head[self.cursor.row]
        for i, record in enumerate(records[first:], first):
            for row in self._contemporaries(record) if record.time and i not in taken else ():
                is_free = (
                    row not in used
                    and transcripts.head[row] != home
                    and not (record.id and transcripts.id[row])
                )
                if is_free and transcripts.time[row] and transcripts.is_same(record, row):
                    verdicts[i] = Verdict(Seen.SAME, row)
                    used.add(row)
                    break
        return verdicts

    def _note_departures(self, rows: list[int], verdicts: dict[int, Verdict]) -> None:
        """A row that has left its file is not what a later line in its place rewords."""
        transcripts = self._provenance.transcripts
        present = {it.row for it in verdicts.values() if it.seen in (Seen.SAME, Seen.OLD, Seen.RESTORED)}
        places = [place for place, row in enumerate(rows) if row in present]
        for place, row in enumerate(rows if places else ()):
            is_ours = places[0] <= place <= places[-1] or transcripts.source_of(row) == self._source
            if is_ours and transcripts.left[row] == (row in present) and transcripts.text[row]:
                self.left.append((row, row not in present))

    def _is_forgotten(self, row: int) -> bool:
        return self._provenance.transcripts.message[row] in self._provenance.forgotten
