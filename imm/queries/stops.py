"""Finding stop strings in text that comes whole or in pieces."""


class StopScanner:
    """Looks for stop strings in text that comes in pieces.

    `held` is the text that it keeps back because it may begin one. Show that too if the text ends first.
    """

    def __init__(self, stops: tuple[str, ...]) -> None:
        self._stops, self.held, self.stopped = stops, "", False

    def push(self, piece: str) -> str:
        """Return the text that can be shown now. Push no more once it has `stopped`."""
        ready, self.held, self.stopped = split_at_stop(self.held + piece, self._stops)
        return ready


def split_at_stop(text: str, stops: tuple[str, ...]) -> tuple[str, str, bool]:
    """The text that can be shown, the rest that must wait, and whether a stop string has come."""
    found = [(at + len(stop), at) for stop in stops if (at := text.find(stop)) >= 0]
    if found:
        return text[: min(found)[1]], "", True
    beginnings = (stop[:size] for stop in stops for size in range(1, min(len(stop), len(text) + 1)))
    cut = len(text) - max(map(len, filter(text.endswith, beginnings)), default=0)
    return text[:cut], text[cut:], False
