"""Splitting prose into sentences."""

import sentencex  # type: ignore[import-untyped]


def sentences(text: str) -> list[str]:
    """Slices that add up to the text. A sentence has the white space that follows it."""
    whole = text.encode("utf-8", "replace").decode()  # the splitter refuses half of a surrogate pair
    starts, at = [0], 0
    for sentence in filter(None, map(str.strip, sentencex.segment("en", whole))):
        if (found := whole.find(sentence, at)) >= 0:
            starts += [found] * (at > 0)
            at = found + len(sentence)
    return [text[start:stop] for start, stop in zip(starts, [*starts[1:], len(text)], strict=True)]
