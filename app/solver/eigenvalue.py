"""The largest eigenvalue alone, by Lanczos's method.

A condition number needs four of them. LAPACK would find every eigenvalue, in cubic time, and for a
small fit merely calling it takes longer than solving the fit.
"""

import math

import numpy as np

from app.arrays import Floats
from app.jit import helper, reduction

# A residual this small leaves an error of its square over the gap to the next eigenvalue.
_CONVERGED = 1e-9
_CHECK_EVERY = 8


@reduction
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@helper
def _add_multiple(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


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
    basis = np.empty((size + 1, size))
    diagonal, beside = np.zeros(size), np.zeros(size + 1)
    for i in range(size):
        # No pattern, so that no symmetry of a design makes it orthogonal to the eigenvector.
        basis[0, i] = math.sin((i + 1.0) ** 2)
    length, value = math.sqrt(_dot(basis[0], basis[0])), 0.0
    for step in range(size):
        vector, image = basis[step], basis[step + 1]
        for i in range(size):
            vector[i], image[i] = vector[i] / length, 0.0
        for i in range(size):
            _add_multiple(image, _dot(matrix[i], vector) if is_root else vector[i], matrix[i])
        diagonal[step] = _dot(image, vector)
        # Twice, because once leaves what rounding put back.
        for _ in range(2):
            for earlier in range(step + 1):
                _add_multiple(image, -_dot(image, basis[earlier]), basis[earlier])
        length = beside[step + 1] = math.sqrt(_dot(image, image))
        exhausted = step + 1 == size or length <= _CONVERGED**1.5 * diagonal[0]
        if exhausted or (step + 1) % _CHECK_EVERY == 0:
            value, last_entry = _largest_of_tridiagonal(diagonal, beside, step + 1)
            if exhausted or length * last_entry <= _CONVERGED * value:
                break
    return value
