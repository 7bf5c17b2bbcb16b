"""`imm search`: where a phrase occurs in the held messages, and what a text has copied from them."""

import re
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from imm.cli.queries import OPENER
from imm.results import Match
from streams.cli.console import AsJson, ModelPath, counted, out, print_json, print_line
from streams.errors import BadValue
from streams.text.escaping import printable

if TYPE_CHECKING:
    from imm.model import InfiniteMarkovModel

_AROUND = 36  # characters on each side of a match
_WHY_NONE = " Only whole tokens match, and case counts."


def search(
    path: ModelPath,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="A phrase, or - for all of standard input.")],
    k: Annotated[int, typer.Option("-k", min=0, help="How many occurrences to show.")] = 10,
    longest: Annotated[bool, typer.Option("--longest", help="Find the longest ending that occurs.")] = False,
    copied: Annotated[bool, typer.Option("--copied", help="List the text's stretches that occur.")] = False,
    min_tokens: Annotated[int, typer.Option(min=1, help="The shortest stretch, with --copied.")] = 6,
    as_json: AsJson = False,
) -> None:
    """Count a phrase in the held messages, and show where it is, newest first."""
    if longest and copied:
        raise BadValue("--longest and --copied cannot go together")
    if not (text := _standard_input() if text == "-" else text).strip():
        raise BadValue("the text to search for is empty")
    lm = OPENER.load(path)
    if copied:
        _show_copies(lm, text, min_tokens, as_json)
    elif longest:
        matches = [match] if (match := lm.longest_match(text)) else []
        _show_matches(lm, matches, {}, "The longest ending:" if matches else "No ending occurs.", as_json)
    else:
        count, matches = lm.count(text), lm.find(text, k)
        remark = f" The newest {len(matches):,}:" if 0 < len(matches) < count else ""
        heading = f"{counted(count, 'occurrence')}.{remark if count else _WHY_NONE}"
        _show_matches(lm, matches, {"count": count}, heading, as_json)


def _standard_input() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise BadValue("standard input is not UTF-8") from None


def _show_matches(
    lm: "InfiniteMarkovModel", matches: list[Match], facts: dict[str, int], heading: str, as_json: bool
) -> None:
    texts = {id: lm.text(id) for id in {match.id for match in matches}}
    if as_json:
        rows = [{**match._asdict(), "text": _plain(texts[match.id])} for match in matches]
        print_json({**facts, "matches": rows})
        return
    print_line(heading)
    sources = [_line(f"{id} by {author}" if author else id) for id, author, _, _ in matches]
    width = max(map(len, sources), default=0)
    for source, (id, _, start, end) in zip(sources, matches, strict=True):
        text = texts[id]
        before = "…" * (start > _AROUND) + _line(text[max(start - _AROUND, 0) : start]).lstrip()
        after = _line(text[end : end + _AROUND]).rstrip() + "…" * (end + _AROUND < len(text))
        found = _line(text[start:end]), "bold cyan"
        out.print(Text.assemble((source.ljust(width + 2), "dim"), before, found, after), soft_wrap=True)


def _show_copies(lm: "InfiniteMarkovModel", text: str, min_tokens: int, as_json: bool) -> None:
    copies = lm.copied(text, min_tokens)
    if not (copies or as_json):
        print_line(f"No stretch of {counted(min_tokens, 'token')} occurs in a message.")
    for copy in copies:
        stretch = text[copy.start : copy.end]
        if as_json:
            print_json({**copy._asdict(), "text": stretch})
        else:
            source = f"{copy.start}-{copy.end}  {_line(copy.id)}  "
            out.print(Text.assemble((source, "dim"), _line(stretch)), soft_wrap=True)


def _plain(text: Any) -> Any:
    """Bytes that spell no text go as numbers, so that offsets still hold."""
    return list(text) if isinstance(text, bytes) else text


def _line(text: str | bytes) -> str:
    text = text.decode(errors="backslashreplace") if isinstance(text, bytes) else text
    return printable(re.sub(r"\s+", " ", text))
