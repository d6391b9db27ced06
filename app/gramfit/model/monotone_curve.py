"""Reads values back from any curve in one predictor, along the branch that the data lies on."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.blocks import stack
from gramfit.design.formula.derivatives import has_parameter
from gramfit.design.formula.evaluation import where_defined
from gramfit.design.formula.expression import columns_in
from gramfit.design.formula.inversion import NotMonotoneError
from gramfit.model.fit import Fit, projector_for
from gramfit.model.predict import arranged_rows
from gramfit.runtime.job import raise_if_cancelled
from gramfit.solver.projection import Projector, estimable, project
from gramfit.solver.variables import MAXIMUM, MINIMUM
from gramfit.stats.inference import spread_along
from gramfit.table import Block, Numbers

# From values of the predictor to the curve and its standard error, NaN where it is undefined.
Curve = Callable[[Floats], tuple[Floats, Floats]]

_WITHIN = np.linspace(0, 1, 1025)
# Beyond the data, in units of its range.
_BEYOND = np.concatenate([np.linspace(0, 1, 257)[1:-1], np.geomspace(1, 1e15, 400)])
# Each look narrows the end of a branch down sixteenfold.
_CLOSER, _LOOKS = np.linspace(0, 1, 33)[1:], 12
_AT_A_TIME = 512


def linear_curve(fit: Fit) -> Curve:
    """Return the curve of a linear model of one numeric predictor, on its left side's scale."""
    return partial(_along, fit, projector_for(fit))


def _along(fit: Fit, projector: Projector, x: Floats) -> tuple[Floats, Floats]:
    spec, (values, spreads) = fit.design.spec, np.full((2, len(x)), np.nan)
    columns = {spec.inputs[0]: Numbers(x)}
    own = (v for v in spec.variables if columns_in(v) == list(columns) and not has_parameter(v))
    usable = np.flatnonzero(np.isfinite([where_defined(v, columns) for v in own]).all(axis=0))
    if len(usable):
        block, exponent = Block(0, len(x), columns, {}), int(fit.solution.exponents[-1])
        rows, order = arranged_rows(fit.design, block, stack(spec, block), usable)
        found = project(projector, rows, order, in_full=fit.covariance.root is not None)
        with np.errstate(all="ignore"):
            spread = spread_along(
                fit.covariance, found.directions, np.sqrt(found.squared_lengths[0])
            )
            fitted = np.where(estimable(projector, found), found.fitted, np.nan)
            values[usable], spreads[usable] = np.ldexp([fitted, spread], exponent)
        if spec.offset is not None:
            values[usable] += rows.values[spec.variables[spec.offset]]
    return values, spreads


@np.errstate(all="ignore")
def read_back(
    curve: Curve, summary: Floats, targets: Floats, scatters: Floats, quantile: float
) -> Floats:
    """Return (3, targets): where the curve has each value, and the ends of its interval.

    The interval holds the x around it whose prediction interval holds the value, for a reading
    whose own standard deviation is in `scatters`. An end that the branch does not reach is NaN.
    """
    grid = _branch(curve, summary[MINIMUM, 0], summary[MAXIMUM, 0])
    values, spreads = curve(grid)
    sign = 1.0 if values[-1] > values[0] else -1.0

    def excess(x: Floats, target: Floats, scatter: Floats, side: Floats) -> Floats:
        value, spread = curve(np.ascontiguousarray(x))
        reach = np.where(side == 0, 0.0, quantile * np.hypot(spread, scatter))
        return np.asarray(sign * (value - target) - side * reach)

    result = np.full((3, len(targets)), np.nan)
    for start in range(0, len(targets), _AT_A_TIME):
        raise_if_cancelled()
        part = slice(start, start + _AT_A_TIME)
        some, scatter = targets[part], scatters[part]
        above = np.clip(np.searchsorted(sign * values, sign * some), 1, len(grid) - 1)
        result[0, part] = x = _root(excess, grid[above - 1], grid[above], some, scatter, 0.0)
        reach = quantile * np.hypot(spreads, scatter[:, None])
        outside = np.abs(values - some[:, None]) > reach
        for row, side in ((1, -1), (2, 1)):
            points = grid[::side]
            beyond = outside[:, ::side] & (side * (points - x[:, None]) > 0)
            first = beyond.argmax(axis=1)
            far = np.where(beyond.any(axis=1), points[first], np.nan)
            near = side * np.maximum(side * points[np.maximum(first - 1, 0)], side * x)
            found = _root(excess, near, far, some, scatter, side)
            result[row, part] = np.where(reach.any(axis=1), found, x)
    return result


def _root(function: Callable[..., Floats], a: Floats, b: Floats, *rest: Floats | float) -> Floats:
    # Loading this takes as long as a thousand small fits.
    from scipy.optimize.elementwise import find_root

    found = find_root(function, (np.minimum(a, b), np.maximum(a, b)), args=rest)
    return np.where(found.success, found.x, np.nan)


def _branch(curve: Curve, least: float, greatest: float) -> Floats:
    """Points across the data, and on from each end for as long as the curve keeps its way."""
    span = greatest - least
    within = np.unique(np.append(least + span * _WITHIN[:-1], greatest))
    values = curve(within)[0]
    sign = np.sign(values[-1] - values[0])
    # A curve that levels off has equal values there, but one that jumps has little else.
    steps = sign * np.diff(values)
    if not (steps >= 0).all() or np.count_nonzero(steps) <= len(steps) // 8:
        raise NotMonotoneError
    below = _onwards(curve, least, least - span * _BEYOND, -sign)
    above = _onwards(curve, greatest, greatest + span * _BEYOND, sign)
    return np.concatenate([below[::-1], within, above])


def _onwards(curve: Curve, start: float, points: Floats, sign: float) -> Floats:
    """Where the curve turns or its domain ends, look closer between the points on either side."""
    found = np.array([start])
    for look in range(_LOOKS):
        points = np.append(found[-1], points[np.isfinite(points)])
        rises = sign * np.diff(curve(points)[0]) > 0
        stop = len(rises) if rises.all() else int(rises.argmin())
        if stop == len(rises) or look == _LOOKS - 1:
            return np.append(found[1:], points[1 : stop + 1])
        found = np.append(found, points[1:stop])
        points = found[-1] + (points[stop + 1] - found[-1]) * _CLOSER
    raise AssertionError
