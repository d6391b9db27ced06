"""The largest eigenvalue alone, by Lanczos's method.

A condition number needs four of them. LAPACK would find every eigenvalue, in cubic time, and for a
small fit merely calling it takes longer than solving the fit.
"""

import math

import numpy as np

from app.arrays import Floats
from app.jit import helper, reduction

# A residual this small leaves an error of its square over the gap to the next eigenvalue.
_CONVERGED = 1e-8
_CHECK_EVERY = 8


# Rows are named by number, because making a view of one takes as long as working through it.
@reduction
def _dot(a: Floats, row: int, b: Floats, other: int) -> float:
    total = 0.0
    for i in range(a.shape[1]):
        total += a[row, i] * b[other, i]
    return total


@helper
def _add_multiple(target: Floats, row: int, factor: float, source: Floats, other: int) -> None:
    for i in range(target.shape[1]):
        target[row, i] += factor * source[other, i]


@helper
def _largest_of_tridiagonal(diagonal: Floats, beside: Floats, size: int) -> tuple[float, float]:
    """The eigenvalue, and the last entry of its eigenvector.

    Newton's method on the characteristic polynomial falls straight to it from any point above.
    """
    value = 0.0
    for i in range(size):
        value = max(value, diagonal[i] + beside[i] + (beside[i + 1] if i + 1 < size else 0.0))
    while True:
        pivot, slope, steepness = 1.0, 0.0, 0.0
        for i in range(size):
            ratio = (beside[i] / pivot) ** 2
            pivot, slope = value - diagonal[i] - ratio * pivot, 1.0 + ratio * slope
            if not pivot > 0:
                return value, 1.0 / math.sqrt(slope) if i == size - 1 else 0.0
            steepness += slope / pivot
        lower = value - 1.0 / steepness
        if not lower < value:
            return value, 1.0 / math.sqrt(slope)
        value = lower


@helper
def largest_eigenvalue(matrix: Floats, is_root: bool) -> float:
    """Of a positive semidefinite matrix or, with `is_root`, of matrix.T @ matrix."""
    size = len(matrix)
    basis, image = np.empty((size, size)), np.empty((1, size))
    diagonal, beside = np.zeros(size), np.zeros(size + 1)
    for i in range(size):
        # No pattern, so that no symmetry of a design makes it orthogonal to the eigenvector.
        image[0, i] = math.sin((i + 1.0) ** 2)
    length, value = math.sqrt(_dot(image, 0, image, 0)), 0.0
    for step in range(size):
        for i in range(size):
            basis[step, i], image[0, i] = image[0, i] / length, 0.0
        for i in range(size):
            along = _dot(matrix, i, basis, step)
            if is_root:
                _add_multiple(image, 0, along, matrix, i)
            else:
                image[0, i] = along
        diagonal[step] = _dot(image, 0, basis, step)
        # The last two vectors hold nearly all that must go. The rest is what rounding put back.
        for first in (max(step - 1, 0), 0):
            for earlier in range(first, step + 1):
                _add_multiple(image, 0, -_dot(image, 0, basis, earlier), basis, earlier)
        length = beside[step + 1] = math.sqrt(_dot(image, 0, image, 0))
        exhausted = step + 1 == size or length <= _CONVERGED**1.5 * diagonal[0]
        if exhausted or (step + 1) % _CHECK_EVERY == 0:
            value, last_entry = _largest_of_tridiagonal(diagonal, beside, step + 1)
            if exhausted or length * last_entry <= _CONVERGED * value:
                break
    return value
