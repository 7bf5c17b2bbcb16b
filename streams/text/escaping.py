"""Showing text that anyone may have written."""

_CONTROLS = [*range(0x09), *range(0x0B, 0x20), *range(0x7F, 0xA0)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in (*_CONTROLS, *range(0xD800, 0xE000))}


def printable(text: str) -> str:
    """Learned text with its control characters spelled out, so that it cannot steer a terminal."""
    return text.translate(_ESCAPES)
