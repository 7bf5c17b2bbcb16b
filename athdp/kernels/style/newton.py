"""The linear algebra of a Newton step. BLAS would wake threads for it, and round differently with them."""

from streams.kernels.arrays import Array
from streams.kernels.jit.decorators import entry, kernel


@kernel
def _add_scaled(target: Array, source: Array, factor: float) -> None:
    for column in range(len(target)):
        target[column] += factor * source[column]


@entry
def add_outer_products(matrix: Array, vectors: Array) -> None:
    """Add v v' to the upper triangle, for each row v."""
    for row in range(len(matrix)):
        for number in range(len(vectors)):
            if vectors[number, row]:
                _add_scaled(matrix[row, row:], vectors[number, row:], vectors[number, row])


@entry
def solve(matrix: Array, vector: Array) -> bool:
    """Turn `vector` into matrix^-1 vector, using up the upper triangle. False unless positive definite."""
    for pivot in range(len(matrix)):
        if not matrix[pivot, pivot] > 1e-6:
            return False
        for row in range(pivot + 1, len(matrix)):
            factor = -matrix[pivot, row] / matrix[pivot, pivot]
            if factor:
                _add_scaled(matrix[row, row:], matrix[pivot, row:], factor)
                vector[row] += factor * vector[pivot]
    for row in range(len(matrix) - 1, -1, -1):
        for column in range(row + 1, len(matrix)):
            vector[row] -= matrix[row, column] * vector[column]
        vector[row] /= matrix[row, row]
    return True
