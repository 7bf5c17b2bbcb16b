"""A text to try things on that needs no download: the language reference that Python ships for `help()`."""

import re
from pydoc_data.topics import topics

from streams.text.sentences import sentences

_MARKED_WORD = re.compile(r'(?<!\S)(\*+|")([A-Za-z][A-Za-z -]*)\1(?!\w)')
_PROSE = re.compile(r"[A-Z](?:[A-Za-z ,;’-]|(?<= )\([a-z][A-Za-z ,’-]+\)){24,}\.")


def python_reference() -> list[str]:
    """Its paragraphs of prose, each once, without the tables and the code."""
    paragraphs = (" ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n"))
    prose = (text for text in paragraphs if text[:1].isupper() and text.endswith(".") and "===" not in text)
    return list(dict.fromkeys(prose))


def reference_prose() -> list[str]:
    """Its sentences that read as English, without the marks that stand for fonts."""
    texts = (_MARKED_WORD.sub(r"\2", text) for text in python_reference())
    plain = (sentence.strip() for text in texts for sentence in sentences(text))
    return list(dict.fromkeys(filter(_PROSE.fullmatch, plain)))
