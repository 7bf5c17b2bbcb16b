"""Strings that are shaped like secrets: e-mail addresses, long numbers and passwords."""

import regex

from streams.text.words import UNSPACED

SIGN = regex.compile(r"[\d@]")  # every secret has one
_CHUNK = regex.compile(rf"[^\s{UNSPACED}]{{5,}}")
_CORE = regex.compile(r"\w.*\w")
_SPACED_NUMBER = regex.compile(r"\d(?:[\p{Zs}\p{Pd}.()/]{0,3}\d){6,}")
_ADDRESS = regex.compile(r"[^@]@[^@.]+\.\w")


def secrets_in(text: str) -> list[tuple[int, int]]:
    """Where each begins and ends, without the punctuation around it.

    >>> secrets_in("Mail a@b.org: Hunter22, not hunter22. Call (555) 010 9999.")
    [(5, 12), (14, 22), (44, 57)]
    """
    cores = (_CORE.search(text, *chunk.span()) for chunk in _CHUNK.finditer(text) if _is_secret(chunk[0]))
    return [match.span() for match in (*cores, *_SPACED_NUMBER.finditer(text)) if match]


def _is_secret(chunk: str) -> bool:
    digits = sum(map(str.isdecimal, chunk))
    is_password = digits > 0 and len(chunk) >= 8 and chunk.lower() != chunk != chunk.upper()
    return is_password or digits >= 7 or bool(_ADDRESS.search(chunk))
