"""Arithmetic on unevaluated sums of two float64, good to about 31 digits.

A scalar is a pair (high, low). An array has a leading axis of length 2, high words first.
"""

import math

import numpy as np

from gramfit.arrays import Floats
from gramfit.runtime.jit import allocating, helper, inlined, kernel
from gramfit.solver.simd import fma

Pair = tuple[float, float]


@helper
def two_sum(a: float, b: float) -> Pair:
    """Return a + b rounded, and its rounding error exactly (Knuth's two-sum)."""
    high = a + b
    taken = high - a
    return high, (a - (high - taken)) + (b - taken)


@helper
def _normalised(large: float, small: float) -> Pair:
    high = large + small
    return high, small - (high - large)


@helper
def negative(a: Pair) -> Pair:
    """Return -a, which is exact."""
    return -a[0], -a[1]


@helper
def add(a: Pair, b: Pair) -> Pair:
    """Return a + b, with an error that is relative to the operands and not to their sum."""
    high, low = two_sum(a[0], b[0])
    return _normalised(high, low + (a[1] + b[1]))


@helper
def multiply(a: Pair, b: Pair) -> Pair:
    """Return a * b. A fused multiply-add recovers the rounding error of the high words."""
    high = a[0] * b[0]
    return _normalised(high, fma(a[0], b[1], fma(a[1], b[0], fma(a[0], b[0], -high))))


@helper
def divide(a: Pair, b: Pair) -> Pair:
    """Return a / b: the float64 quotient, corrected once by its remainder."""
    quotient = a[0] / b[0]
    remainder = add(a, multiply((-quotient, 0.0), b))
    return _normalised(quotient, remainder[0] / b[0])


@helper
def square_root(a: Pair) -> Pair:
    """Return the root of a positive number: the float64 root, and one Newton step."""
    root = math.sqrt(a[0])
    return _normalised(root, (fma(-root, root, a[0]) + a[1]) / (2.0 * root))


@inlined
def entry(matrix: Floats, row: int, column: int) -> Pair:
    """Return one entry of a (2, rows, columns) matrix as a pair."""
    return matrix[0, row, column], matrix[1, row, column]


@inlined
def add_to_entry(matrix: Floats, row: int, column: int, value: Pair) -> None:
    """Add a pair to one entry of a (2, rows, columns) matrix, in place."""
    matrix[0, row, column], matrix[1, row, column] = add(entry(matrix, row, column), value)


@inlined
def add_row_multiple(
    target: Floats, row: int, factor: Pair, source: Floats, source_row: int, start: int, stop: int
) -> None:
    """Add `factor * source[source_row, start:stop]` to `target[row, start:stop]`, in place."""
    if factor[0] == 0.0:
        return
    # Unsigned, so that there is no test for an index that counts from the end.
    for i in range(np.uint64(start), np.uint64(stop)):
        product = multiply(factor, (source[0, source_row, i], source[1, source_row, i]))
        target[0, row, i], target[1, row, i] = add((target[0, row, i], target[1, row, i]), product)


@allocating
def transposed(matrix: Floats) -> Floats:
    """Return a contiguous copy of a (2, rows, columns) matrix, as (2, columns, rows)."""
    result = np.empty((2, matrix.shape[2], matrix.shape[1]))
    for word in range(2):
        for row in range(matrix.shape[1]):
            for column in range(matrix.shape[2]):
                result[word, column, row] = matrix[word, row, column]
    return result


@kernel
def plus_multiple(first: Floats, factor: float, second: Floats) -> Floats:
    """Return `first + factor * second`, of arrays that have both words on their leading axis."""
    result, source = first.copy().reshape((2, 1, -1)), second.reshape((2, 1, -1))
    add_row_multiple(result, 0, (factor, 0.0), source, 0, 0, source.shape[2])
    return result.reshape(first.shape)


@kernel
def matrix_product(first: Floats, second: Floats) -> Floats:
    """Multiply (2, rows, inner), which may be sparse, by (2, inner, columns)."""
    result = np.zeros((2, first.shape[1], second.shape[2]))
    for row in range(first.shape[1]):
        for inner in range(first.shape[2]):
            add_row_multiple(
                result, row, entry(first, row, inner), second, inner, 0, result.shape[2]
            )
    return result


def transpose(matrix: Floats) -> Floats:
    """Do as `transposed` does, outside compiled code."""
    return np.ascontiguousarray(matrix.transpose(0, 2, 1))
