"""Which of a source's records a model has read before, under whatever name."""

from collections import Counter, deque
from itertools import islice

from streams.feeding.comparison import SHORT_RUN, Comparison, Seen, Verdict, is_same
from streams.provenance.provenance import LONG_RUN, Cursor, Provenance
from streams.provenance.transcripts import NONE, Record
from streams.sources.chunk import Opening

_STREAM_RUN = 5  # a stream cannot show where it will end, so it needs more evidence than a file
_COPIES = 4  # of a record, that are looked up
_CANDIDATES = 8  # transcripts that are compared on slight evidence
_SURVEYED_AT_ONCE = 4096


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
        self.cursor = Cursor(row, len(provenance.transcripts))
        provenance.cursors.add(self.cursor)
        self.left: list[tuple[int, bool]] = []  # for `Update.left`, once nothing is planned any more
        # What is appended to a known text can be judged as it comes, unless the transcript goes on otherwise.
        is_at_end = since and row != NONE and provenance.transcripts.next[row] == NONE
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
                if opening.previous or any(map(self._copies, records)):
                    self._survey(opening)
                    verdicts |= self._as_planned(records)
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
            if was_open and is_same(record, row, transcripts):
                verdicts[i] = Verdict(Seen.SAME, row, True)
            elif (following := transcripts.next[row]) != NONE and is_same(record, following, transcripts):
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
        hashes, events, records = self._provenance.hashes(), opening.survey(), []
        while some := list(islice(events, _SURVEYED_AT_ONCE)):
            records += hashes.records(some)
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
        places, candidates = self._candidates(records, is_file, first, least)
        verdicts: dict[int, Verdict] = {}
        for head in dict.fromkeys([own] * (own != NONE) + candidates):
            open_places = [i for i in places.get(head, ()) if i not in verdicts]
            if head != own and not open_places:
                continue
            # A file of many joined texts is compared with each where it holds that one.
            start, stop = (open_places[0], open_places[-1] + 1) if verdicts else (0, len(records))
            is_at_home = self.cursor.row != NONE and transcripts.head[self.cursor.row] == head
            rows = list(transcripts.following(self.cursor.row if is_at_home and not is_file else head))
            comparison = Comparison(records[start:stop], rows, transcripts, self._is_forgotten, head == own)
            if may_repeat and comparison.is_version(LONG_RUN if verdicts else least):
                open_row = last_row if previous and previous.unfinished else NONE
                found = comparison.as_version(open_row, last_row)
                if head == own:
                    self._note_departures(rows, found)
            else:
                found = comparison.as_other_text(may_repeat)
            verdicts = {start + i: verdict for i, verdict in found.items()} | verdicts
        return verdicts | self._known_by_time(records, first, verdicts)

    def _candidates(
        self, records: list[Record], is_file: bool, first: int, least: int
    ) -> tuple[dict[int, list[int]], list[int]]:
        """Which records each transcript holds, and the transcripts that are worth comparing, best first."""
        transcripts = self._provenance.transcripts
        places: dict[int, list[int]] = {}
        runs: Counter[int] = Counter()
        for i, record in enumerate(records):
            copies = self._copies(record)
            if (
                len(copies) == _COPIES and not is_file
            ):  # a common line, which would cost a comparison each time
                continue
            for head, row in {transcripts.head[row]: row for row in copies}.items():
                places.setdefault(head, []).append(i)
                following = transcripts.next[row]
                if i + 1 < len(records) and following != NONE:
                    runs[head] += is_same(records[i + 1], following, transcripts)
        ranked = [head for head in places if places[head][-1] >= first]
        ranked.sort(key=lambda head: (-runs[head], -len(places[head])))
        enough = 0 if is_file else min(least, SHORT_RUN) - 1
        slight = [head for head in ranked[:_CANDIDATES] if runs[head] >= enough and len(places[head]) > 1]
        return places, slight + [head for head in ranked[_CANDIDATES:] if runs[head] >= LONG_RUN - 1]

    def _copies(self, record: Record) -> list[int]:
        """Rows equal to the record that were there before this reading. A source may repeat itself."""
        transcripts, first_new = self._provenance.transcripts, self.cursor.first_new
        if not first_new or not (rows := transcripts.like(record, 4 * _COPIES)):
            return []
        return [row for row in rows if row < first_new and is_same(record, row, transcripts)][:_COPIES]

    def _known_by_time(
        self, records: list[Record], first: int, taken: dict[int, Verdict]
    ) -> dict[int, Verdict]:
        """The same words by the same author at the same time need no run around them."""
        transcripts, verdicts = self._provenance.transcripts, {}
        used = {verdict.row for verdict in taken.values()}
        home = NONE if self.cursor.row == NONE else transcripts.head[self.cursor.row]
        for i, record in enumerate(records[first:], first):
            for row in self._copies(record) if record.time and not record.id and i not in taken else ():
                if transcripts.time[row] and row not in used and transcripts.head[row] != home:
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
            if is_ours and transcripts.left[row] == (row in present) and transcripts.words[row]:
                self.left.append((row, row not in present))

    def _is_forgotten(self, row: int) -> bool:
        return self._provenance.transcripts.message[row] in self._provenance.forgotten
