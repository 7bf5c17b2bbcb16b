"""The errors that mean "the input is at fault".

Only these become a one-line message, an HTTP 400, a rejected post or "corrupted". Any other `ValueError` or
`TypeError` is a fault of the program, and keeps its traceback.
"""


class InputError(Exception):
    """One of our own checks has refused something that came from a caller, a source or a file."""


class BadValue(InputError, ValueError):
    pass


class BadType(InputError, TypeError):
    pass


class BadRecord(BadValue):
    """One record that cannot be read. The message says where it is and why."""


class SourceError(BadValue):
    """A source that cannot be read at all, so that skipping a record would not help."""


class ModelFileError(BadValue):
    """A file that is damaged, is of another kind, or comes from a newer streamgram."""
