"""The test of a fit against the pure error among replicates: rows with the same predictors."""

import math
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.blocks import DesignBlock
from gramfit.design.formula.derivatives import data_in
from gramfit.design.runs import arrange, numbering
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit, projector_for
from gramfit.runtime.job import reserve
from gramfit.solver.projection import residuals_of
from gramfit.stats.inference import f_p_value


class LackOfFit(NamedTuple):
    """F is NaN without replicates that differ, or without more points than coefficients."""

    f: float
    df: int
    df_pure_error: int
    p_value: float


class _Points(NamedTuple):
    """The residuals at some points of the design, in the solver's units."""

    keys: Floats  # (predictors, points)
    weights: Floats
    means: Floats
    within: float  # the weighted squares about those means


def lack_of_fit(fit: Fit, data: DesignData) -> LackOfFit:
    """Split the residual sum of squares into its parts between and within the design's points."""
    projector, parts = projector_for(fit), list[_Points]()
    for block in data.blocks():
        keys = _keys(fit, block)
        block = fit.own.working(block) if fit.own and fit.own.working else block
        rows, order, _ = arrange(block, fit.design.layout, fit.design.levels)
        residuals = residuals_of(projector, rows, order)
        weights = block.weights if len(block.weights) else np.ones(len(residuals))
        each = _Points(keys, weights * fit.moments.weight_scale, residuals, 0.0)
        parts.append(_pooled([each]))
        reserve("replicates", sum(40 * (part.keys.size + 3 * len(part.means)) for part in parts))
    _, weights, means, within = _pooled(parts)
    df, pure_df = len(means) - len(fit.solution.kept), fit.moments.rows - len(means)
    if df <= 0 or pure_df <= 0 or not within > 0 or not fit.covariance.sigma > 0:
        return LackOfFit(math.nan, df, pure_df, math.nan)
    f = float(weights @ means**2) / df / (within / pure_df)
    return LackOfFit(f, df, pure_df, f_p_value(f, df, pure_df))


def _keys(fit: Fit, block: DesignBlock) -> Floats:
    used = sorted({v for column in fit.design.coding.columns for v in column.monomial})
    if (function := fit.design.spec.function) is not None:
        used = [fit.design.spec.variables[part] for part in data_in(function)]
    moves = zip(numbering(block.levels, fit.design.levels), block.codes, strict=True)
    levels = [np.array(moved)[codes] for moved, codes in moves]
    lows = block.lows[used] if len(block.lows) else ()
    return np.array([np.zeros(block.values.shape[1]), *block.values[used], *lows, *levels])


def _pooled(parts: list[_Points]) -> _Points:
    keys = np.hstack([part.keys for part in parts])
    order = np.lexsort(keys)
    keys = keys[:, order]
    weights = np.concatenate([part.weights for part in parts])[order]
    means = np.concatenate([part.means for part in parts])[order]
    is_first = np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0))
    firsts, points = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    # From the first of each point's rows, so that equal replicates have exactly no error.
    steps, totals = means - means[firsts][points], np.add.reduceat(weights, firsts)
    shifts = np.add.reduceat(weights * steps, firsts) / totals
    within = sum(part.within for part in parts) + float(weights @ (steps - shifts[points]) ** 2)
    return _Points(keys[:, firsts], totals, means[firsts] + shifts, within)
