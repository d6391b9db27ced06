"""The bases of B-splines and natural cubic splines, as R's `bs` and `ns` define them.

Each leaves out the function that is 1 at the lower boundary, which the intercept stands for.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gramfit.arrays import Floats
from gramfit.runtime.caches import remembered


def basis_size(kind: str, degree: int, interior_knots: int) -> int:
    """Return the number of a spline's columns."""
    return interior_knots + (1 if kind == "ns" else degree)


def basis_function(
    kind: str, degree: int, knots: tuple[float, ...], index: int, x: Floats
) -> Floats:
    """Evaluate one column at `x`, which is counted from the first of the knots.

    Beyond the boundary a natural spline is a straight line, and a B-spline its last polynomial.
    """
    function = _functions(kind, degree, knots)[index]
    if kind == "bs":
        return np.asarray(function(x))
    inside = np.clip(x, 0.0, knots[-1] - knots[0])
    values: Floats = function(inside)
    beyond = np.flatnonzero(x != inside)
    values[beyond] += function(inside[beyond], 1) * (x - inside)[beyond]
    return values


@remembered(lambda functions, *_: 16 * len(functions) ** 2 + 1000 * len(functions))
def _functions(kind: str, degree: int, knots: tuple[float, ...]) -> Sequence[Any]:
    # Loading this takes as long as a thousand small fits.
    from scipy.interpolate import BSpline

    # From the first knot, so that timestamps keep their digits.
    shifted = np.array(knots) - knots[0]
    padded = np.concatenate([np.zeros(degree), shifted, np.full(degree, shifted[-1])])
    coefficients = np.eye(len(padded) - degree - 1)[:, 1:]
    if kind == "ns":
        curvatures = BSpline(padded / shifted[-1], coefficients, degree)([0.0, 1.0], 2)
        coefficients = coefficients @ np.linalg.qr(curvatures.T, mode="complete").Q[:, 2:]
    return [BSpline(padded, column, degree) for column in coefficients.T]
