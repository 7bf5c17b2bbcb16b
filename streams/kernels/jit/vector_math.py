"""Arithmetic that the compiler can run on several numbers at once, which it cannot with calls to libm."""

import math
from typing import Any

import numpy as np
from numba import types

from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import kernel
from streams.kernels.jit.intrinsics import compile_as

_LOG_2 = math.log(2)
_ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))


@kernel
def log(x: float) -> float:
    """The logarithm of a positive number to 1e-10, from its exponent and the series of 2 atanh."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    series = 2 + z * (2 / 3) + z * z * (2 / 5 + z * (2 / 7) + z * z * (2 / 9 + z * (2 / 11)))
    return float(exponent * _LOG_2 + s * series)


@kernel
def exp(x: float) -> float:
    """e**x to 1e-9 of its value for x up to 700; below -700 it stays at e**-700."""
    x = max(x, -700.0)
    exponent = np.int64(x * (1 / _LOG_2) + 1023.5)
    r = x - (exponent - 1023) * _LOG_2
    z = r * r
    late = 1 / 24 + r * (1 / 120) + z * (1 / 720 + r * (1 / 5040) + z * (1 / 40320))
    return float(
        (1 + r + z * (1 / 2 + r * (1 / 6)) + z * z * late) * np.int64(exponent << 52).view(np.float64)
    )


@kernel
def dot(first: Array, second: Array, length: int) -> float:
    """The dot product of the arrays' first `length` numbers, summed in whatever order is fastest."""
    total = 0.0
    for i in range(length):
        total = _add_in_any_order(total, first[i] * second[i])
    return total


def _add_in_any_order(total: float, term: float) -> float:
    return total + term


@compile_as(_add_in_any_order, types.float64, types.Float, types.Float)
def _add(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fadd(*arguments, flags=["reassoc"])
