"""How much each row bears on the fit."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.runtime.jit import kernel
from gramfit.solver import double_double as dd
from gramfit.solver.basis import RESPONSE
from gramfit.solver.factor import SUM_ERROR
from gramfit.solver.projection import Projection
from gramfit.solver.solution import Solution
from gramfit.table import Labels


class Influence(NamedTuple):
    """The residuals and leverage of some of a fit's rows, in order and in the solver's units."""

    rows: Ints  # their numbers in the table
    keys: Mapping[str, Labels]  # the columns of clusters, among others
    column: Callable[[int], Floats]  # gives one of the design's raw columns
    times: Floats  # (2, rows): what orders the rows, in double-double. Empty if nothing does
    weights: Floats
    counts: Floats  # how often each row occurs. The other fields are of one occurrence
    directions: Floats  # (rank, rows)
    observed: Floats  # the formula's left side, in the caller's units
    prior: Floats  # the caller's own weights, where an estimator has given the rows others
    fitted: Floats
    residuals: Floats  # unweighted
    leverage: Floats
    one_minus_leverage: Floats  # to its own last digit; 0 where the fit must pass through the row
    without: Floats  # the residual sum of squares had the row been left out; 0 if that is noise


def influence_of(
    solution: Solution,
    projection: Projection,
    rows: Ints,
    weights: Floats,
    counts: Floats,
    given: tuple[Floats, Floats],
    keys: Mapping[str, Labels],
    column: Callable[[int], Floats],
    times: Floats,
) -> Influence:
    """Return the residuals and leverage of rows that have been projected on a solution.

    `given` is their left side and their own weights. A projection with no lengths has no leverage.
    """
    factor, residuals = solution.factor, projection.residuals[0]
    leverage = one_minus_leverage = without = np.broadcast_to(np.nan, len(residuals))
    if len(projection.squared_lengths):
        residuals, leverage, one_minus_leverage, without = _measures(
            projection.residuals,
            projection.squared_lengths,
            weights,
            (factor.pivots[0, RESPONSE], factor.pivots[1, RESPONSE]),
            factor.tolerances[RESPONSE],
            (SUM_ERROR * solution.amplification) ** 2,
        )
    if solution.squares.perfect:
        residuals[:] = 0.0
    directions, fitted = projection.directions, projection.fitted
    return Influence(
        rows,
        keys,
        column,
        times,
        weights,
        counts,
        directions,
        *given,
        fitted,
        residuals,
        leverage,
        one_minus_leverage,
        without,
    )


def in_time_order(parts: Sequence[Influence], most: int) -> Iterator[Influence]:
    """Yield rows that have no clusters again, by their times and up to `most` at once."""
    whole: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts], axis=-1)
        for name in Influence._fields
        if name not in ("keys", "column")
    }
    order = np.lexsort(whole["times"][::-1])
    for rows in np.split(order, range(most, len(order), most)):
        yield parts[0]._replace(**{name: whole[name].take(rows, -1) for name in whole})


@kernel
def _measures(
    residuals: Floats,
    squared_lengths: Floats,
    weights: Floats,
    squares: dd.Pair,
    tolerance: float,
    leverage_error: float,
) -> Floats:
    """Both subtractions cancel for just the rows that matter, so they are in double-double."""
    result = np.empty((4, len(weights)))
    for row in range(len(weights)):
        weight, residual = (weights[row], 0.0), (residuals[0, row], residuals[1, row])
        leverage = dd.multiply(weight, (squared_lengths[0, row], squared_lengths[1, row]))
        one_minus_leverage = dd.add((1.0, 0.0), dd.negative(leverage))
        own = dd.divide(dd.multiply(weight, dd.multiply(residual, residual)), one_minus_leverage)
        without = dd.add(squares, dd.negative(own))[0]
        forced = one_minus_leverage[0] <= leverage_error
        result[0, row] = 0.0 if forced else residual[0]
        result[1, row] = 1.0 if forced else leverage[0]
        result[2, row] = 0.0 if forced else one_minus_leverage[0]
        result[3, row] = without if without > tolerance**2 else 0.0
    return result


def deletion_measures(
    influence: Influence, sigma: float, rank: int, df: float
) -> tuple[Floats, Floats]:
    """Return Cook's distance and the externally studentized residual, NaN where undefined."""
    one_minus_leverage = np.where(
        influence.one_minus_leverage > 0, influence.one_minus_leverage, np.nan
    )
    standardised = influence.residuals * np.sqrt(influence.weights / one_minus_leverage)
    cooks = (
        (standardised / (sigma or math.nan)) ** 2
        * influence.leverage
        / one_minus_leverage
        / (rank or math.nan)
    )
    defined = (influence.without > 0) & (df > 1) & (sigma > 0)
    return cooks, standardised / np.sqrt(
        np.where(defined, influence.without, np.nan) / max(df - 1, 1)
    )


class LeftOut:
    """Gathers the squares of e/(1 - h): the error of predicting each row from all the others."""

    def __init__(self) -> None:
        self.squares = 0.0  # NaN if some row cannot be predicted without itself

    def add(self, influence: Influence) -> None:
        """Take in the next rows."""
        forced = influence.one_minus_leverage == 0
        errors = influence.residuals / np.where(forced, np.nan, influence.one_minus_leverage)
        self.squares += float((influence.weights * influence.counts) @ errors**2)
