"""Each intrinsic, compiled, against its Python twin. Called from Python, an intrinsic is its twin."""

import math
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from streams.kernels.index import SLOT
from streams.kernels.jit import intrinsics, simd, vector_math
from streams.kernels.jit.decorators import entry

pytestmark = pytest.mark.kernels

LONGS = st.integers(-(2**63), 2**63 - 1)
MATRICES = arrays(np.float32, 3 * simd.WIDTH, elements=st.floats(-1000, 1000, width=32))


def compiled(function):
    return entry(lambda *arguments: function(*arguments))


prefetch, eight_bytes, first_pair, swap_long = map(
    compiled, (intrinsics.prefetch, intrinsics.eight_bytes, intrinsics.first_pair, intrinsics.swap_long)
)
bit_length = compiled(intrinsics.bit_length)
log, exp, dot = map(compiled, (vector_math.log, vector_math.exp, vector_math.dot))


@given(LONGS)
def test_prefetch_takes_any_index_and_changes_nothing(index):
    array = np.arange(4)
    assert prefetch(array, index) is intrinsics.prefetch(array, index) is None
    assert array.tolist() == [0, 1, 2, 3]


@given(st.binary(min_size=8, max_size=20))
def test_eight_bytes_at_every_alignment(text):
    for start in range(len(text) - 7):
        assert eight_bytes(text, start) == intrinsics.eight_bytes(text, start)


@given(
    st.lists(st.tuples(st.integers(-1, 9), st.integers(-3, 9)), min_size=16, max_size=16), st.integers(-1, 9)
)
def test_first_pair_from_every_start(pairs, first):
    slots = np.array(pairs, SLOT)
    for start in range(len(slots)):
        assert first_pair(slots, start, first) == intrinsics.first_pair(slots, start, first)


@given(arrays(np.int64, 3), st.integers(0, 2), st.booleans(), LONGS)
def test_swap_long(longs, index, matches, new):
    ours, twins, old = longs.copy(), longs.copy(), int(longs[index]) ^ (not matches) << 40
    assert swap_long(ours.view(SLOT), index, old, new) == matches
    assert intrinsics.swap_long(twins.view(SLOT), index, old, new) == matches
    assert ours.tolist() == twins.tolist()


def copy_row(matrix):
    simd.store(matrix, 2, simd.load(matrix, 1))


def fill_rows(matrix):
    simd.store(matrix, 0, simd.every(matrix[37]))
    simd.store(matrix, 1, simd.every(0.1))
    simd.store(matrix, 2, simd.every(3))


def combining(operation):
    return lambda matrix: simd.store(matrix, 2, operation(simd.load(matrix, 0), simd.load(matrix, 1)))


WRITERS = {
    "load and store": copy_row,
    "every": fill_rows,
    "lanes_above": lambda matrix: simd.store(
        matrix, 2, simd.every(simd.lanes_above(simd.load(matrix, 0), simd.load(matrix, 1)))
    ),
    **{
        operation.__name__: combining(operation)
        for operation in (simd.where_positive, simd.at_most, operator.add, operator.sub, operator.mul)
    },
}


@pytest.mark.parametrize(
    ("twin", "kernel"), [(write, entry(write)) for write in WRITERS.values()], ids=WRITERS
)
@given(MATRICES)
def test_lanes(twin, kernel, matrix):
    ours, twins = matrix.copy(), matrix.copy()
    kernel(ours)
    twin(twins)
    assert ours.tolist() == twins.tolist()


@entry
def total_of_row(matrix, row):
    return simd.total(simd.load(matrix, row))


@given(MATRICES)
def test_the_total_of_lanes(matrix):
    whole_numbers = matrix.round()  # whose sum is exact in any order
    assert total_of_row(whole_numbers, 1) == simd.total(simd.load(whole_numbers, 1))


@entry
def rough_functions(matrix):
    simd.store(matrix, 1, simd.rough_inverse_root(simd.load(matrix, 0)))
    simd.store(matrix, 2, simd.rough_exp(simd.load(matrix, 2)))


@given(arrays(np.float32, simd.WIDTH, elements=st.floats(2**-10, 1000, width=32)))
def test_the_rough_functions_of_lanes(numbers):
    logits = np.linspace(-3, 3, simd.WIDTH, dtype=np.float32)
    matrix = np.concatenate([numbers, numbers, logits])
    rough_functions(matrix)
    assert simd.load(matrix, 1).tolist() == simd.rough_inverse_root(numbers).tolist()
    assert simd.load(matrix, 1) == pytest.approx(numbers**-0.5, rel=0.04)
    assert simd.load(matrix, 2) == pytest.approx(np.exp(logits), rel=0.02)


@given(st.integers(0, 2**63 - 1))
def test_bit_length(number):
    assert bit_length(number) == intrinsics.bit_length(number) == number.bit_length()


@given(st.floats(1e-300, 1e300))
def test_log(x):
    assert log(x) == vector_math.log(x) == pytest.approx(math.log(x), abs=1e-10)


@given(st.floats(-800, 700))
def test_exp(x):
    assert exp(x) == vector_math.exp(x) == pytest.approx(math.exp(max(x, -700)), rel=1e-9, abs=0)


@given(arrays(np.float64, (2, 70), elements=st.integers(-999, 999)), st.integers(0, 70))
def test_dot_stops_at_the_length(vectors, length):
    first, second = vectors
    assert dot(first, second, length) == vector_math.dot(first, second, length)
    assert dot(first, second, length) == first[:length] @ second[:length]
