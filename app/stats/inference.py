"""Standard errors, tests and intervals for the coefficients, and the fit's overall statistics."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from app.arrays import Floats, Ints
from app.jit import kernel
from app.solver.basis import CONSTANT, RESPONSE, SHIFTED_RESPONSE
from app.solver.factor import RESOLUTION
from app.solver.mapping import unscaled
from app.solver.moments import Moments
from app.solver.solution import Solution, unscale

_LOG_2 = math.log(2)
# An exact zero, after the float64 products that robust errors are made of.
_UNRELATED = 1e-9


class Errors(NamedTuple):
    """The uncertainty of a fit, in the solver's units and its orthonormal directions.

    The covariance there is sigma² I, or `root @ root.T` for robust errors.
    """

    sigma: float  # NaN where there is no inference
    df: float  # of t, and of F's denominator
    root: Floats | None = None  # (rank, any)
    unknown: Floats | None = None  # (rank, any): unit directions whose variance has no estimate


class Statistics(NamedTuple):
    """NaN where undefined."""

    r_squared: float
    adjusted_r_squared: float
    residual_std_error: float
    f_statistic: float
    f_p_value: float
    log_likelihood: float
    aic: float
    bic: float


def classical_errors(solution: Solution, df: float) -> Errors:
    return Errors(math.sqrt(solution.squares.residual / df) if df > 0 else math.nan, df)


@lru_cache(maxsize=1024)
def t_quantile(df: float, confidence: float) -> float:
    # From the lower tail, where a confidence next to 1 keeps its digits.
    return -float(special.stdtrit(df, (1 - confidence) / 2)) if df > 0 else math.nan


def spread_along(errors: Errors, directions: Floats, lengths: Floats) -> Floats:
    """The standard error of the fit along each of `directions` (rank, any), of given `lengths`."""
    if errors.root is None:
        return errors.sigma * lengths
    units = directions / np.where(lengths > 0, lengths, 1.0)
    spreads: Floats = np.linalg.norm(errors.root.T @ units, axis=0)
    # Where the scores cancel, as for a cluster's own indicator, all that is left is rounding.
    spreads[spreads < RESOLUTION * errors.sigma] = 0.0
    if errors.unknown is not None:
        spreads[(np.abs(errors.unknown.T @ units) > _UNRELATED).any(axis=0)] = np.nan
    return spreads * lengths


def coefficient_table(solution: Solution, errors: Errors, confidence: float) -> Floats:
    """(6, columns): estimate, standard error, t, two-sided p, and the interval's two ends."""
    spreads = spread_along(errors, solution.root.T, solution.unit_errors)
    quantile = t_quantile(errors.df, confidence)
    table = _table(solution.coefficients, spreads, solution.exponents, quantile)
    table[3] = special.stdtr(errors.df, table[3]) * 2
    return table


@kernel
def _table(coefficients: Floats, spreads: Floats, exponents: Ints, quantile: float) -> Floats:
    table = np.empty((6, len(coefficients)))
    for column in range(len(coefficients)):
        estimate, exponent = coefficients[column], exponents[-1] - exponents[column]
        spread = math.nan if math.isnan(estimate) else spreads[column]
        t = estimate / spread if spread > 0 else math.nan
        table[0, column] = unscaled(estimate, exponent)
        table[1, column] = unscaled(spread, exponent)
        table[2, column] = t
        table[3, column] = -abs(t)
        table[4, column] = unscaled(estimate - quantile * spread, exponent)
        table[5, column] = unscaled(estimate + quantile * spread, exponent)
    return table


def effects(solution: Solution, column: int) -> Floats:
    """(rank,): a working column's coordinates in the orthonormal directions."""
    kept = solution.kept
    return np.asarray(solution.reduced[kept, column] / np.sqrt(solution.factor.pivots[0, kept]))


def response_effects(solution: Solution) -> Floats:
    return effects(solution, SHIFTED_RESPONSE if solution.squares.spans_constant else RESPONSE)


def root_exponent(solution: Solution, moments: Moments) -> int:
    """The power of two that takes the root of a sum of squares of the response to its own units."""
    return int(solution.exponents[-1]) + moments.weights.exponent // 2


def statistics_of(solution: Solution, moments: Moments, errors: Errors) -> Statistics:
    """R² and F are about the mean if the model spans a constant. AIC and BIC count sigma."""
    total, explained, residual, spans_constant, perfect, constant = solution.squares
    n, rank, exponent = moments.rows, len(solution.kept), root_exponent(solution, moments)
    tested = rank - spans_constant
    r_squared = math.nan if constant else explained / total
    adjusted = f = p = likelihood = math.nan
    if n > rank and not constant:
        # Written so that neither a small nor a large R² cancels.
        adjusted = (explained - residual * tested / (n - rank)) / total
    if n > rank and not perfect:
        log_variance = math.log(residual / n) + 2 * exponent * _LOG_2
        likelihood = (moments.weights.log_sum - n * (math.log(2 * math.pi) + 1 + log_variance)) / 2
        if tested:
            wald = explained / errors.sigma**2 if errors.root is None else _wald(solution, errors)
            f = wald / tested
            p = float(special.fdtrc(tested, errors.df, f))
    aic, bic = (penalty * (rank + 1) - 2 * likelihood for penalty in (2, math.log(n)))
    return Statistics(
        r_squared, adjusted, unscale(errors.sigma, exponent), f, p, likelihood, aic, bic
    )


def _wald(solution: Solution, errors: Errors) -> float:
    """For the hypothesis that the fit is a constant, or zero if it cannot be one."""
    assert errors.root is not None
    tested = np.eye(len(solution.kept))
    if solution.squares.spans_constant:
        tested = np.linalg.qr(effects(solution, CONSTANT)[:, None], mode="complete").Q[:, 1:].T
    if errors.unknown is not None and (np.abs(tested @ errors.unknown) > _UNRELATED).any():
        return math.nan
    root = tested @ errors.root
    if root.shape[1] < len(root):
        return math.nan
    axes, spreads, _ = np.linalg.svd(root, full_matrices=False)
    if spreads[-1] <= RESOLUTION * max(spreads[0], errors.sigma):
        return math.nan
    return float(np.sum((axes.T @ (tested @ response_effects(solution)) / spreads) ** 2))
