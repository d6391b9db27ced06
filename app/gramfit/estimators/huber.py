"""Huber's M-estimate, which minimises Σ ρ(√w (y − Xβ) / s). The conventions are MASS's `rlm`.

ρ is the square within 1.345 of 0, and a straight line beyond. The scale s is the residuals' median
size over 0.6745, and is found together with β.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from gramfit.arrays import Floats
from gramfit.errors import Notice
from gramfit.estimators import Estimator
from gramfit.estimators.residual_rows import ResidualRows, steps_for
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit, Particulars
from gramfit.model.reweighting import not_converged
from gramfit.solver import double_double as dd
from gramfit.solver.variables import INPUT_ROUNDING
from gramfit.stats import verdict
from gramfit.stats.fit_statistics import FitStatistics
from gramfit.stats.inference import Covariance, root_exponent
from gramfit.stats.quantiles import quantiles

_CORNER, _MEDIAN_SIZE = 1.345, 0.6745
_MOST_ITERATIONS = 1000
# Of the last step and the last change of scale, as shares of the scale.
_TOLERANCE = 1e-11
# The outliers' weight starts as in reweighted least squares, which always descends. While steps
# succeed it falls by this factor towards 0, which is Newton's method.
_BOLDER, _BOLDEST = 0.01, 1e-8
_NO_SCALE = Notice(
    "perfect_fit",
    "Over half of the rows lie on the fit, so its scale is 0. Errors are 0, and tests are null.",
)


@dataclass(frozen=True)
class Huber(Estimator):
    """The covariance is Huber's: a corrected multiple of (X'WX)⁻¹, on n − rank df."""

    loss: str

    needs_rows: ClassVar[bool] = True
    holds_rows: ClassVar[bool] = True

    def fit(self, data: DesignData) -> Fit:
        """Fit by passes over the rows, from least squares."""
        steps, moments = steps_for(data), data.sums.moments
        with data.strips() as strips:
            rows = ResidualRows(strips, steps)
            working, residuals, scale, iterations = _estimate(rows)
        n, rank = moments.n, len(steps.plain.kept)
        spread = _spread(residuals, rows.counts, scale, n, rank) if n > rank else math.nan
        sigma = math.ldexp(spread, -root_exponent(steps.plain, moments))
        statistics = {"scale": scale, "iterations": iterations}
        return Fit(
            steps.design,
            moments,
            steps.coefficients(working) if iterations else steps.plain.coefficients,
            Covariance(sigma, max(n - rank, 0)),
            FitStatistics(n, rank, tested=0),
            steps.plain,
            steps.plain,
            (_NO_SCALE,) if n > rank and not scale else (),
            Particulars(statistics, moments, verdict.OF_THE_DESIGN | verdict.NO_RESIDUAL_DF),
        )


def _estimate(rows: ResidualRows) -> tuple[Floats, Floats, float, int]:
    """The working coefficients, the weighted residuals, the scale and the number of steps."""
    steps, roots = rows.steps, np.sqrt(rows.weights / rows.counts)
    working = steps.plain.coefficients.working
    residuals, typical = rows.residuals(working) * roots, float(np.mean(roots))
    scales, caution, moved = [_scale(residuals, rows.counts)], 1.0, math.inf
    first, rounding = scales[0], cache(lambda: INPUT_ROUNDING * rows.typical_target())
    for iteration in range(_MOST_ITERATIONS):
        scale = scales[-1]
        may_be_exact = scale <= 1e-6 * first or steps.plain.squares.perfect
        if may_be_exact and scale <= rounding() * typical:
            return working, residuals, 0.0, iteration
        if moved <= _TOLERANCE * scale and abs(scale - scales[-2]) <= _TOLERANCE * scale:
            return working, residuals, scale, iteration
        if (ahead := _extrapolated(scales)) is not None:
            scale, scales = ahead, [ahead]
        corner, sizes = _CORNER * scale, np.abs(residuals)
        pulls, before = np.clip(residuals, -corner, corner), _loss(sizes, corner, rows.counts)
        while True:
            shares = np.where(sizes <= corner, 1.0, caution * corner / np.maximum(sizes, corner))
            step = steps.solved(rows.moments(shares * rows.weights, pulls / (shares * roots)))
            trial = dd.plus_multiple(working, 1.0, step.coefficients.working)
            residuals = rows.residuals(trial) * roots
            if caution == 1 or _loss(np.abs(residuals), corner, rows.counts) <= before * (
                1 + 1e-13
            ):
                break
            caution = min(1.0, caution / _BOLDER)
        moved = steps.size_of(step.coefficients.working, step) * typical
        working, caution = trial, max(caution * _BOLDER, _BOLDEST)
        scales.append(_scale(residuals, rows.counts))
    raise not_converged(
        f"the scale was still moving after {_MOST_ITERATIONS:,} steps",
        'Set loss to "quantile", which needs no scale.',
    )


def _scale(residuals: Floats, counts: Floats | float) -> float:
    return quantiles(np.abs(residuals), [0.5], counts).item() / _MEDIAN_SIZE


def _loss(sizes: Floats, corner: float, counts: Floats | float) -> float:
    """In units of the corner, so that no square overflows."""
    inner = np.minimum(sizes, corner)
    return float(np.sum(counts * (inner / corner) * ((sizes - inner / 2) / corner)))


def _extrapolated(scales: list[float]) -> float | None:
    """Once the same rows stay outliers, each scale is a line in the last: go to its fixed point."""
    if len(scales) < 4 or not (changes := np.diff(scales[-4:])).all():
        return None
    earlier, ratio = (changes[1:] / changes[:-1]).tolist()
    if abs(ratio) < 0.05 or not abs(ratio - earlier) < 0.05 * (1 - ratio):
        return None
    ahead: float = scales[-1] + changes.item(-1) * ratio / (1 - ratio)
    return min(max(ahead, scales[-1] / 1000), scales[-1] * 2)


def _spread(residuals: Floats, counts: Floats | float, scale: float, n: float, rank: int) -> float:
    if not scale:
        return 0.0
    pulls = np.clip(residuals / scale, -_CORNER, _CORNER)
    inside = float(np.sum(counts * (np.abs(pulls) < _CORNER))) / n
    correction = 1 + rank * (1 - inside) / ((n - 1) * inside)
    return scale * math.sqrt(float(np.sum(counts * pulls**2)) / (n - rank)) * correction / inside
