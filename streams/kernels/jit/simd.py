"""Sixteen float32s as one value, which the compiler keeps in vector registers.

Numba turns loops this short into scalar code. In the plain Python twins, lanes are a NumPy array.
"""

import operator
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from streams.kernels.arrays import Array
from streams.kernels.jit.intrinsics import compile_as

WIDTH = 16
Lanes: TypeAlias = Any


def load(matrix: Array, row: int) -> Lanes:
    """A row of a float32 matrix that is WIDTH wide."""
    return matrix[row].copy()


def store(matrix: Array, row: int, lanes: Lanes) -> None:
    matrix[row] = lanes


def every(number: Any) -> Lanes:
    """The number in every lane."""
    return np.full(WIDTH, number, np.float32)


def where_positive(test: Lanes, lanes: Lanes) -> Lanes:
    """`lanes` where `test` is above 0, and 0 elsewhere."""
    return np.where(test > 0, lanes, np.float32(0))


def total(lanes: Lanes) -> float:
    return float(lanes.sum())


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES, _VECTOR = _LanesType(), ir.VectorType(ir.FloatType(), WIDTH)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = arguments[1]
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, row, builder.extract_value(matrix.shape, 0))
    return builder.gep(builder.bitcast(matrix.data, _VECTOR.as_pointer()), [row])


def _shuffled(builder: Any, lanes: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(lanes, lanes, ir.Constant(ir.VectorType(cgutils.int32_t, WIDTH), order))


@compile_as(load, _LANES, types.Array, types.Integer)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_row(context, builder, signature, arguments), align=4)


@compile_as(store, types.void, types.Array, types.Integer, _LanesType)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _row(context, builder, signature, arguments), align=4)
    return context.get_dummy_value()


@compile_as(every, _LANES, types.Number)
def _every(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    number = context.cast(builder, arguments[0], signature.args[0], types.float32)
    return _shuffled(builder, builder.insert_element(_VECTOR(None), number, cgutils.int32_t(0)), [0] * WIDTH)


@compile_as(where_positive, _LANES, _LanesType, _LanesType)
def _where_positive(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", arguments[0], _VECTOR(None)), arguments[1], _VECTOR(None))


@compile_as(total, types.float64, _LanesType)
def _total(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    lanes = arguments[0]
    for half in (8, 4, 2, 1):
        lanes = builder.fadd(lanes, _shuffled(builder, lanes, [lane ^ half for lane in range(WIDTH)]))
    return builder.fpext(builder.extract_element(lanes, cgutils.int32_t(0)), ir.DoubleType())


def _arithmetic(instruction: str) -> Any:
    return lambda context, builder, signature, arguments: getattr(builder, instruction)(*arguments)


for _operator, _instruction in (operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul"):
    compile_as(_operator, _LANES, _LanesType, _LanesType)(_arithmetic(_instruction))
