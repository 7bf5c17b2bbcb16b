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

from streams.kernels.arrays import Array, zeros
from streams.kernels.jit.decorators import kernel
from streams.kernels.jit.intrinsics import compile_as

WIDTH = 16
Lanes: TypeAlias = Any
_ROOT_BITS = 0x5F3759DF


def new_rows(count: int) -> Array:
    return zeros(count * WIDTH, np.float32)


def load(rows: Array, row: int) -> Lanes:
    """The WIDTH numbers from `WIDTH * row` on, in a flat array of float32."""
    return rows[WIDTH * row + np.arange(WIDTH)]


def store(rows: Array, row: int, lanes: Lanes) -> None:
    rows[WIDTH * row + np.arange(WIDTH)] = lanes


def every(number: Any) -> Lanes:
    """The number in every lane."""
    return np.full(WIDTH, number, np.float32)


def where_positive(test: Lanes, lanes: Lanes) -> Lanes:
    """`lanes` where `test` is above 0, and 0 elsewhere."""
    return np.where(test > 0, lanes, np.float32(0))


def at_most(lanes: Lanes, limits: Lanes) -> Lanes:
    return np.minimum(lanes, limits)


def lanes_above(lanes: Lanes, limits: Lanes) -> int:
    """A bit for each lane that is above its limit, the first lowest."""
    return sum(1 << int(lane) for lane in np.flatnonzero(lanes > limits))


def rough_inverse_root(lanes: Lanes) -> Lanes:
    """1 / sqrt(x) to 4%, for positive numbers, by halving and negating the exponent in their bits."""
    return (_ROOT_BITS - (lanes.view(np.int32) >> 1)).view(np.float32)


@kernel
def rough_exp(lanes: Lanes) -> Lanes:
    """Close to exp, as (1 + x / 256) ** 256, for x cut to [-20, 20]."""
    low = lanes + every(20)
    power = every(1 - 20 / 256) + at_most(where_positive(low, low), every(40)) * every(1 / 256)
    for _ in range(8):
        power = power * power
    return power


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
    rows = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = arguments[1]
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, row, builder.udiv(rows.nitems, row.type(WIDTH)))
    return builder.gep(builder.bitcast(rows.data, _VECTOR.as_pointer()), [row])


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


@compile_as(at_most, _LANES, _LanesType, _LanesType)
def _at_most(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", *arguments), *arguments)


@compile_as(lanes_above, types.intp, _LanesType, _LanesType)
def _lanes_above(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.zext(
        builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(WIDTH)), ir.IntType(64)
    )


@compile_as(rough_inverse_root, _LANES, _LanesType)
def _rough_inverse_root(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    integers = ir.VectorType(cgutils.int32_t, WIDTH)
    halved = builder.lshr(builder.bitcast(arguments[0], integers), integers([1] * WIDTH))
    return builder.bitcast(builder.sub(integers([_ROOT_BITS] * WIDTH), halved), _VECTOR)


@compile_as(total, types.float64, _LanesType)
def _total(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    lanes = arguments[0]
    for half in (8, 4, 2, 1):
        lanes = builder.fadd(lanes, _shuffled(builder, lanes, [lane ^ half for lane in range(WIDTH)]))
    return builder.fpext(builder.extract_element(lanes, cgutils.int32_t(0)), ir.DoubleType())


def _arithmetic(instruction: str) -> Any:
    """The flag lets a product and a sum become one instruction, which rounds once."""
    return lambda context, builder, signature, arguments: getattr(builder, instruction)(
        *arguments, flags=["contract"]
    )


for _operator, _instruction in (operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul"):
    compile_as(_operator, _LANES, _LanesType, _LanesType)(_arithmetic(_instruction))
