"""Telling a binary file from text, to refuse it by what it is."""

import re
from contextlib import suppress

_HEAD = 4096  # bytes
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_UTF_16 = b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff"
ZIP = b"PK\x03\x04"


def binary_kind(head: bytes, name: str, encoding: str) -> str | None:
    """What a file with this beginning is, if it is not text. A log may hold a few controls, or many NULs."""
    head = head[:_HEAD]
    controls = len(_CONTROL.findall(head))
    if head.startswith(_UTF_16) or not (controls > 1 or head.startswith(b"%PDF-")):
        return None
    if head.startswith(ZIP) and not name.lower().endswith(("x", ".odt", ".ods", ".epub")):
        return "ZIP archive"
    import puremagic

    is_wide = b"\0" in "\n".encode(encoding)
    is_noise = not is_wide and 50 * controls > len(head) and "\ufffd" in head[:-3].decode(errors="replace")
    matches = []
    with suppress(puremagic.PureError):
        matches = [it for it in puremagic.magic_string(head) if not it.mime_type.startswith("text/")]
    for match in sorted(matches, key=lambda it: not (it.extension and name.lower().endswith(it.extension))):
        is_telling = len(match.byte_match.strip(b"\0")) >= 4 and not match.byte_match.isalpha()
        if is_noise or (is_telling and (b"\0" in head or head.startswith(b"%PDF-"))):
            return str(match.name)
    return "binary data" if is_noise else None


def refusal(kind: str) -> str:
    return f"it is not text, but of the type {kind!r}: unpack it, or export it as text, CSV or JSON"
