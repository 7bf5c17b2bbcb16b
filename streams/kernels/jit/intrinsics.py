"""Processor instructions that Numba has no name for.

An intrinsic is written twice. A plain Python function, its twin, says what it means and runs when nothing is
compiled. A function decorated with `compile_as` emits the LLVM instructions that replace the twin in kernels.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from streams.kernels.arrays import Array

_WIDEST = {types.Integer: types.intp, types.Float: types.float64}
_swapping = threading.Lock()


def compile_as(twin: Any, result: Any, *accepted: Any) -> Callable[[Any], Any]:
    """Decorate the function that emits `twin`'s code, for arguments of the `accepted` classes of type."""

    def typer(*given: Any) -> Any:
        if not all(map(isinstance, given, accepted)):
            return None
        return result(*map(_WIDEST.get, accepted, given))

    by_arity = {  # Numba reads the typer's signature, and cannot take *given
        1: lambda a: typer(a),
        2: lambda a, b: typer(a, b),
        3: lambda a, b, c: typer(a, b, c),
        4: lambda a, b, c, d: typer(a, b, c, d),
    }
    type_callable(twin)(lambda _: by_arity[len(accepted)])
    return lambda emit: lower_builtin(twin, *accepted)(emit)


def prefetch(array: Array, index: int) -> None:
    """Start to load `array[index]` into the cache. Any index is safe."""


def bit_length(number: int) -> int:
    """Of a number that is not negative."""
    return int(number).bit_length()


def eight_bytes(text: bytes, start: int) -> np.uint64:
    """`text[start : start + 8]` as one number. The caller makes sure that all eight exist."""
    return np.uint64(int.from_bytes(text[start : start + 8], "little"))


def first_pair(pairs: Array, start: int, first: int) -> int:
    """Search the rest of the cache line of `pairs[start]`, which holds eight pairs of int32.

    Return the index of the first pair that begins with `first` or ends with 0, or else of the next line.
    """
    stop = start + 8 - start % 8
    return next((at for at in range(start, stop) if pairs[at][0] == first or not pairs[at][1]), stop)


def swap_long(array: Array, index: int, old: int, new: int) -> bool:
    """Atomic compare-and-swap: if the eight bytes of `array[index]` are `old`, write `new` and say so."""
    with _swapping:
        longs = array.view(np.int64)
        found = bool(longs[index] == old)
        if found:
            longs[index] = new
        return found


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@compile_as(prefetch, types.void, types.Array, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] + [cgutils.int32_t] * 3)
    function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
    read, keep_close, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
    builder.call(function, [address, read, keep_close, data])


@compile_as(bit_length, types.intp, types.Integer)
def _bit_length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.sub(ir.IntType(64)(64), builder.ctlz(arguments[0], cgutils.false_bit))


@compile_as(eight_bytes, types.uint64, types.Buffer, types.Integer)
def _eight_bytes(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _address(context, builder, signature, arguments)
    return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)


@compile_as(first_pair, types.intp, types.Array, types.Integer, types.Integer)
def _first_pair(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Compare the line with (first, 0, first, 0, ...), and count the zeros before the first set bit."""
    pairs, start, first = arguments
    long, line = ir.IntType(64), ir.VectorType(cgutils.int32_t, 16)
    skipped = builder.and_(start, long(7))
    address = _address(context, builder, signature, (pairs, builder.sub(start, skipped)))
    wanted = builder.insert_element(line(None), builder.trunc(first, cgutils.int32_t), cgutils.int32_t(0))
    wanted = builder.shuffle_vector(wanted, wanted, line([0, 1] * 8))
    equal = builder.icmp_signed(
        "==", builder.load(builder.bitcast(address, line.as_pointer()), align=4), wanted
    )
    bits = builder.or_(builder.zext(builder.bitcast(equal, ir.IntType(16)), long), long(1 << 16))
    bits = builder.lshr(bits, builder.shl(skipped, long(1)))
    return builder.add(start, builder.lshr(builder.cttz(bits, cgutils.true_bit), long(1)))


@compile_as(swap_long, types.boolean, types.Array, types.Integer, types.Integer, types.Integer)
def _swap_long(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = builder.bitcast(_address(context, builder, signature, arguments), ir.IntType(64).as_pointer())
    return builder.extract_value(builder.cmpxchg(address, *arguments[2:], "seq_cst"), 1)
