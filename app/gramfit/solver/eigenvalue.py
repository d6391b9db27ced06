"""The largest eigenvalue alone, by Lanczos's method.

A condition number needs four of them. LAPACK would find every eigenvalue, in cubic time, and for a
small fit merely calling it takes longer than solving the fit.
"""

import math

import numpy as np

from gramfit.arrays import Floats
from gramfit.runtime.jit import allocating, helper, reduction

# The estimate only rises, and ever more slowly. It is done when it rises by less between checks.
_SETTLED = 1e-12
_CHECK_EVERY = 8


@reduction
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@reduction
def _times(matrix: Floats, vector: Floats, result: Floats) -> None:
    """result[:rows] = matrix @ vector, four rows at a time."""
    last = len(matrix) - 1
    for row in range(0, len(matrix), 4):
        second, third, fourth = min(row + 1, last), min(row + 2, last), min(row + 3, last)
        a = b = c = d = 0.0
        for i in range(len(vector)):
            a, b = a + matrix[row, i] * vector[i], b + matrix[second, i] * vector[i]
            c, d = c + matrix[third, i] * vector[i], d + matrix[fourth, i] * vector[i]
        result[row], result[second], result[third], result[fourth] = a, b, c, d


@helper
def _take_away(vector: Floats, matrix: Floats, multiples: Floats) -> None:
    """vector -= multiples[:rows] @ matrix"""
    for row in range(len(matrix)):
        multiple = multiples[row]
        for i in range(len(vector)):
            vector[i] -= multiple * matrix[row, i]


@helper
def _largest_of_tridiagonal(diagonal: Floats, beside: Floats, size: int) -> float:
    """Newton's method on the characteristic polynomial falls straight to it from above."""
    value = 0.0
    for i in range(size):
        value = max(value, diagonal[i] + beside[i] + (beside[i + 1] if i + 1 < size else 0.0))
    while True:
        pivot, slope, steepness = 1.0, 0.0, 0.0
        for i in range(size):
            ratio = (beside[i] / pivot) ** 2
            pivot, slope = value - diagonal[i] - ratio * pivot, 1.0 + ratio * slope
            if not pivot > 0:
                return value
            steepness += slope / pivot
        lower = value - 1.0 / steepness
        if not lower < value:
            return value
        value = lower


@allocating
def largest_eigenvalue(matrix: Floats, is_root: bool) -> float:
    """Return the largest eigenvalue of a positive semidefinite matrix.

    With `is_root`, the matrix in question is `matrix.T @ matrix`, which is never formed.
    """
    size = len(matrix)
    basis, image = np.empty((size, size)), np.empty(size)
    diagonal, beside, parts = np.zeros(size), np.zeros(size + 1), np.empty(size)
    for i in range(size):
        # No pattern, so that no symmetry of a design makes it orthogonal to the eigenvector.
        image[i] = math.sin((i + 1.0) ** 2)
    length, value = math.sqrt(_dot(image, image)), 0.0
    for step in range(size):
        for i in range(size):
            basis[step, i] = image[i] / length
        if is_root:
            _times(matrix, basis[step], parts)
            image.fill(0.0)
            _take_away(image, matrix, parts)
        else:
            _times(matrix, basis[step], image)
        # Twice, because once leaves what rounding put back.
        for _ in range(2):
            _times(basis[: step + 1], image, parts)
            _take_away(image, basis[: step + 1], parts)
            diagonal[step] += -parts[step] if is_root else parts[step]
        length = beside[step + 1] = math.sqrt(_dot(image, image))
        exhausted = step + 1 == size or length <= _SETTLED * diagonal[0]
        if exhausted or (step + 1) % _CHECK_EVERY == 0:
            before, value = value, _largest_of_tridiagonal(diagonal, beside, step + 1)
            if exhausted or value - before <= _SETTLED * value:
                break
    return value
