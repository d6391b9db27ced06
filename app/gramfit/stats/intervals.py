"""Intervals for a prediction, and for the x at which the fit reaches a value."""

import math
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints, Mask
from gramfit.runtime.jit import allocating, inlined, kernel
from gramfit.solver.mapping import held
from gramfit.solver.powers import ldexp
from gramfit.solver.solution import Solution
from gramfit.solver.variables import EXPONENT, MAXIMUM, MINIMUM, ORIGIN

# The value, the ends of its two intervals, and a new observation's standard deviation.
PREDICTION_ROWS = 6


class Margin(NamedTuple):
    """What turns a standard error into an interval. `sigma` is in the solver's units."""

    sigma: float
    quantile: float
    weight_scale: float


class Line(NamedTuple):
    """A model of one term: a power of one variable."""

    intercept: int  # 1 or 0
    variable: int
    power: int
    shifted: bool
    target: int
    target_shifted: bool


@inlined
def _scaled(value: float, half: float, rest: float) -> float:
    return held(value, value * half * rest)


@inlined
def _scatter(margin: Margin, weight: float) -> float:
    return margin.sigma / math.sqrt(weight) / math.sqrt(margin.weight_scale)


@kernel
def fill_predictions(
    result: Floats,
    start: int,
    fitted: Floats,
    spreads: Floats,
    weights: Floats,
    margin: Margin,
    exponent: int,
) -> None:
    """Fill in (PREDICTION_ROWS, rows) from `start` on, in the data's units on the fitted scale."""
    # In two steps, since one power of two could be out of range where the result is not.
    half, rest = ldexp(1.0, exponent // 2), ldexp(1.0, exponent - exponent // 2)
    value, low, high = result[0, start:], result[1, start:], result[2, start:]
    lowest, highest, scatters = result[3, start:], result[4, start:], result[5, start:]
    for row in range(len(fitted)):
        scatter, spread = _scatter(margin, weights[row]), spreads[row]
        # hypot, without the call that would keep the loop from being vectorised.
        larger, smaller = max(spread, scatter), min(spread, scatter)
        both = larger * math.sqrt(1 + (smaller / larger) ** 2) if larger > 0 else 0.0
        narrow = margin.quantile * spread
        wide = margin.quantile * both + (spread + scatter) * 0.0  # NaN if either is
        value[row] = _scaled(fitted[row], half, rest)
        low[row] = _scaled(fitted[row] - narrow, half, rest)
        high[row] = _scaled(fitted[row] + narrow, half, rest)
        lowest[row] = _scaled(fitted[row] - wide, half, rest)
        highest[row] = _scaled(fitted[row] + wide, half, rest)
        scatters[row] = scatter * half * rest


@kernel
def lost_predictions(tables: Floats, weights: Floats, has_inference: bool) -> Mask:
    """Say which rows of (fits, fields, rows) lack a value or a bound that they ought to have.

    Only a fit with inference has bounds, and only a row with a weight has the last two.
    """
    lost = np.zeros((tables.shape[0], tables.shape[2]), np.bool_)
    for fit in range(len(tables)):
        for row in range(len(weights)):
            expected = 1 if not has_inference else 3 if math.isnan(weights[row]) else 5
            for field in range(expected):
                lost[fit, row] |= not math.isfinite(tables[fit, field, row])
    return lost


@kernel
def mark_extrapolated(
    flags: Mask, values: Floats, positions: Ints, summary: Floats, inputs: int
) -> None:
    """Flag the rows in which one of the first `inputs` variables is outside its fitted range.

    Column i of `values` belongs to `flags[positions[i]]`.
    """
    for variable in range(inputs):
        for i in range(len(positions)):
            inside = summary[MINIMUM, variable] <= values[variable, i] <= summary[MAXIMUM, variable]
            flags[positions[i]] |= not inside


@allocating
def _whitened(solution: Solution, column: int, sigma: float, root: Floats) -> Floats:
    """One working column's part in a row's direction, times the root of the covariance."""
    kept = solution.kept
    result = np.zeros(root.shape[1] if len(root) else len(kept))
    for k in range(len(kept)):
        part = solution.factor.remainders[0, kept[k], column]
        part /= math.sqrt(solution.factor.pivots[0, kept[k]])
        if not len(root):
            result[k] = sigma * part
        for other in range(root.shape[1]):
            result[other] += root[k, other] * part
    return result


@kernel
def fill_readings(
    result: Floats,
    coefficients: Floats,
    solution: Solution,
    summary: Floats,
    line: Line,
    targets: Floats,
    weights: Floats,
    margin: Margin,
    root: Floats,
) -> None:
    """Fill in (3, targets): the term's value and Fieller's interval.

    `coefficients` are the working ones, and `root` is empty for classical errors.
    With d the distance from the solution, the interval is where (slope d)² <= c + 2 b d + a d²,
    the right side being t² times the variance of a new observation less the fit.
    """
    result[:] = math.nan
    intercept = line.intercept
    slope = coefficients[0, intercept]
    if len(solution.kept) <= intercept or not slope:
        return
    # The direction of a row is `intercept * fixed + u * moving`.
    fixed = _whitened(solution, 0, margin.sigma, root)
    moving = _whitened(solution, intercept, margin.sigma, root)
    exponent = -solution.exponents[-1]
    target_origin = ldexp(summary[ORIGIN, line.target] * line.target_shifted, exponent)
    for row in range(len(targets)):
        response = ldexp(targets[row], exponent) - target_origin
        centre = (response - intercept * coefficients[0, 0]) / slope
        a, b, c = 0.0, 0.0, (margin.quantile * _scatter(margin, weights[row])) ** 2
        for k in range(len(moving)):
            at_centre = margin.quantile * (intercept * fixed[k] + moving[k] * centre)
            step = margin.quantile * moving[k]
            a, b, c = a + step**2, b + step * at_centre, c + at_centre**2
        # Where the slope may be zero, values ever further out on both sides are plausible.
        leading = slope**2 - a if slope**2 > a else math.nan
        # The nearer end comes from the product of the roots, since their formula would cancel.
        far = b + math.copysign(math.sqrt(b**2 + leading * c), b)
        for index, offset in enumerate((0.0, -c / far if far else 0.0, far / leading)):
            value = ldexp(centre + offset, line.power * int(summary[EXPONENT, line.variable]))
            result[index, row] = value + summary[ORIGIN, line.variable] * line.shifted
