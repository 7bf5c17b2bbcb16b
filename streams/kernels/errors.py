"""The error of a model that is full, apart from NumPy, so that a command line can name it cheaply."""


class SizeLimitReached(OverflowError):
    """An array of the model would outgrow its 32-bit indexes."""
