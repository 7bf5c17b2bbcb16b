"""Where a program can hear of a compilation, without importing the compiler."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

# A kernel that is not in the cache is compiled inside the context that this gives for its name.
around: Callable[[str], AbstractContextManager[object]] = nullcontext
