"""The decorators that compile the project's kernels.

All switch reference counting off (Numba's private `_nrt` flag), which makes calls that pass tuples of
arrays ten times cheaper. In return a kernel can neither allocate nor return an array: pass scratch in.
With NUMBA_DISABLE_JIT=1 the same source runs as plain Python.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.typing.templates import infer_global

from streams.kernels.jit.cache import CALLEES, KernelCache
from streams.kernels.jit.pipelines import EntryCompiler, HelperCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """A function for other kernels to call; it is inlined into them. From Python it runs uncompiled."""
    return _for_kernels(function, forceinline=True)


def subroutine(function: Function) -> Function:
    """A `kernel` that is long or seldom run, and so is called rather than inlined."""
    return _for_kernels(function, forceinline=False)


def _for_kernels(function: Function, forceinline: bool) -> Function:
    # Left alone, Numba compiles a helper again for each constant and integer width that it is passed.
    if not numba.config.DISABLE_JIT:
        options = {"forceinline": forceinline, "no_cpython_wrapper": True, "pipeline_class": HelperCompiler}
        compiled = numba.njit(**options, **_OPTIONS)(function)
        resolve = compiled.get_call_template
        compiled.get_call_template = lambda types, named: resolve(tuple(map(_widened, types)), named)
        vars(function)["compiled"] = compiled  # Numba holds it weakly
        infer_global(function, numba.types.Dispatcher(compiled))
    return function


def _widened(kind: Any) -> Any:
    """A Numba type, with constants and all integers that fit taken as int64."""
    kind = numba.types.unliteral(kind)
    return numba.int64 if isinstance(kind, numba.types.Integer) and kind != numba.uint64 else kind


def entry(function: Function) -> Function:
    """A kernel for Python to call. It is compiled on first use, kept on disk, and releases the GIL."""
    if numba.config.DISABLE_JIT:
        return np.errstate(over="ignore")(function)  # hashes wrap around on purpose
    compiled = numba.njit(nogil=True, pipeline_class=EntryCompiler, **_OPTIONS)(function)
    if function.__module__.partition(".")[0] in CALLEES:
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def direct(function: Function) -> Function:
    """An `entry` for a caller that always passes the same types, which are looked at only the first time.

    Numba takes 0.2 µs for each array in the arguments to find their types, and a model has dozens. The price
    is that a later array of another dtype or layout is silently misread. So with NUMBA_BOUNDSCHECK=1 or
    NUMBA_DISABLE_JIT=1 every call is checked, and one whose types differ from the first raises TypeError.
    """
    if numba.config.DISABLE_JIT or numba.config.BOUNDSCHECK:
        return _with_steady_types(function)
    compiled = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = cast(Any, function).compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return cast(Function, call)


def _with_steady_types(function: Function) -> Function:
    first: list[Any] = []

    def call(*arguments: Any) -> Any:
        types = [_widened(numba.typeof(argument)) for argument in arguments]
        first[:] = first or types
        for number, (wanted, given) in enumerate(zip(first, types, strict=True)):
            if given != wanted:
                raise TypeError(f"argument {number} of {function.__name__} was {wanted}, and is now {given}")
        return function(*arguments)

    return cast(Function, call)
