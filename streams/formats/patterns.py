"""Lines with a pattern: chat logs, subtitles, and the caller's own. Named groups are a record's fields."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from streams.events import Event, Post
from streams.formats.base import Format, Warn
from streams.formats.fields.mapping import MappedFormat, Mapper
from streams.formats.fields.presets import Preset, compiled, presets

_LONGEST_STAMP = 300  # characters of a line that show its layout
_MOST_UNMATCHED = 100
# A program's log often has a chat's layout, with a level where the name would be.
_LOG_LEVEL = r"""(?: \b(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|FATAL)\b
    | (?i: [-<\]][ ]? (?:trace|debug|info|notice|warn|warning|error) [>:] ) )"""


def layout_of(line: str, name: str) -> Preset | None:
    """The preset whose files have such a name and first line."""
    is_log = compiled(_LOG_LEVEL).search(line[:50])
    for preset in presets().values():
        for names, first in preset.layout.get("signs", ()):
            is_named = compiled(f"(?i:{names})").search(name)
            if is_named and not (first and is_log) and _pattern(preset, first).match(line[:_LONGEST_STAMP]):
                return preset
    return None


def _pattern(preset: Preset, text: str) -> re.Pattern[str]:
    return compiled(text.replace("{begins}", preset.layout.get("begins", "")))


class _Continued(MappedFormat):
    """A record is a line that `begins` one, and the lines after it that do not."""

    def __init__(self, mapper: Mapper, begins: Callable[[str], object]) -> None:
        super().__init__(mapper)
        self._begins = begins
        self._searched = ""  # the lines so far of a record that has not ended, which come again

    def records(self, text: str, final: bool) -> Iterator[str]:
        start, at = 0, len(self._searched) if text.startswith(self._searched) else 0
        for line in super().records(text[at:], final):
            if at and self._begins(line.removesuffix("\n")):
                yield text[start:at]
                start = at
            at += len(line)
        self._searched = text[start:at]
        if final and start < len(text):
            yield text[start:]


class Layout(_Continued):
    """A preset's layout. It owns the day of a log whose lines have only the time of day."""

    def __init__(self, preset: Preset, mapper: Mapper, warn: Warn) -> None:
        layout, self.name = preset.layout, preset.name
        super().__init__(mapper, compiled(layout.get("begins", "")).match)
        self._has_one_line = "begins" not in layout
        self._patterns = [_pattern(preset, text) for text in layout["records"]]
        self._new_day = compiled(layout.get("day", "(?!)"))
        self._day, self._passed = "", ""
        self._warn, self._unmatched = warn, 0.0  # lines before the first message

    def records(self, text: str, final: bool) -> Iterator[str]:
        return iter(Format.records(self, text, final)) if self._has_one_line else super().records(text, final)

    def pass_over(self, text: str) -> None:
        for found in self._new_day.finditer(self._passed + text):
            self._day = "{month} {day} {year}".format_map(found.groupdict())
        self._passed = text[-_LONGEST_STAMP:]

    def parse(self, record: str) -> Event | None:
        record = record.removeprefix("\ufeff")
        if not (found := next(filter(None, (pattern.match(record) for pattern in self._patterns)), None)):
            self._passed, self._unmatched = "", self._unmatched + record.count("\n")
            if self._unmatched > _MOST_UNMATCHED:
                self._warn(
                    "layout", f"its lines are not those of {self.name}: try --pattern or --format text"
                )
            self.pass_over(record)
            return None
        fields, self._unmatched = found.groupdict(), -math.inf
        if self._day and fields.get("clock") and not fields.get("time"):
            fields["time"] = f"{self._day} {fields['clock']}"
        event = self.mapper.event(fields)
        return event if isinstance(event, Post) and event.text.strip() else None


class OwnPattern(_Continued):
    """Without a group `text`, the text is the rest of the line. A match that leaves it out is no message."""

    name = "lines with a pattern"

    def __init__(self, pattern: Any, mapper: Mapper, warn: Warn) -> None:
        super().__init__(mapper, pattern.match)
        self._pattern, self._warn = pattern, warn

    def parse(self, record: str) -> Event | None:
        line, _, more = record.partition("\n")
        if not (found := self._pattern.match(line)):
            if shown := record.strip().partition("\n")[0][:80]:
                self._warn("pattern", f"the lines before the pattern's first match are left out: {shown!r}")
            return None
        fields = {"text": line[found.end() :].lstrip()} | found.groupdict()
        if fields["text"] is None:
            return None
        return self.mapper.event(fields | {"text": f"{fields['text']}\n{more}".rstrip()})
