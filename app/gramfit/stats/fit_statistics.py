"""The numbers in every reply: the table of coefficients, and the statistics of the whole fit.

Both are arrays in the caller's units, NaN where undefined. A batch of fits adds a leading axis.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import cython_special

from gramfit.arrays import Floats
from gramfit.runtime.jit import helper, kernel
from gramfit.solver.mapping import unscaled
from gramfit.solver.moments import Moments
from gramfit.solver.solution import Solution
from gramfit.solver.weights import COUNT, LOG_SUM, POWER
from gramfit.stats.inference import Covariance, spread_along, t_quantile, wald_statistic

# CANCELLATION is a term's size over that of the fit's own variation.
TABLE_ROWS = 6
ESTIMATE, ERROR, T_VALUE, LOWER, UPPER, CANCELLATION = range(TABLE_ROWS)
OVERALL_FIELDS = 13
R_SQUARED, ADJUSTED, SIGMA, F_VALUE, LIKELIHOOD, AIC, BIC = range(7)
N, RANK, TESTED, DF, RAW_CONDITION, CENTRED_CONDITION = range(7, OVERALL_FIELDS)

_LOG_2 = math.log(2)
_LOG_2_PI = math.log(2 * math.pi)


class Figures(NamedTuple):
    table: Floats  # (TABLE_ROWS, columns)
    overall: Floats  # (OVERALL_FIELDS,); DF is that of the tests


def figures_of(
    solution: Solution, moments: Moments, errors: Covariance, confidence: float
) -> Figures:
    """Without the condition numbers."""
    table, overall = np.empty((TABLE_ROWS, len(solution.coefficients))), np.empty(OVERALL_FIELDS)
    spreads = spread_along(errors, solution.root.T, solution.unit_errors)
    quantile = t_quantile(errors.df, confidence)
    fill_figures(table, overall, solution, moments.weights, errors.sigma, spreads, quantile)
    if errors.root is not None and overall[TESTED]:
        overall[F_VALUE] = wald_statistic(solution, errors) / overall[TESTED]
    overall[DF] = errors.df
    return Figures(table, overall)


# The ufuncs of the same names take longer to call than to compute. Both work from the tail, where a
# small p-value keeps its digits.
_t_tail, _f_tail = cython_special.stdtr, cython_special.fdtrc


def t_p_value(t: float, df: float) -> float:
    return float(2 * _t_tail(df, -abs(t)))


def f_p_value(f: float, tested: float, df: float) -> float:
    return float(_f_tail(tested, df, f))


@kernel
def fill_figures(
    table: Floats,
    overall: Floats,
    solution: Solution,
    weights: Floats,
    sigma: float,
    spreads: Floats,
    quantile: float,
) -> None:
    """With the classical F."""
    exponents, squares = solution.exponents, solution.squares
    variation = squares.explained or squares.total or math.inf
    for column in range(table.shape[1]):
        estimate, exponent = solution.coefficients[column], exponents[-1] - exponents[column]
        spread = math.nan if math.isnan(estimate) else spreads[column]
        t = estimate / spread if spread > 0 else math.nan
        table[ESTIMATE, column] = unscaled(estimate, exponent)
        table[ERROR, column] = unscaled(spread, exponent)
        table[T_VALUE, column] = t
        table[LOWER, column] = unscaled(estimate - quantile * spread, exponent)
        table[UPPER, column] = unscaled(estimate + quantile * spread, exponent)
        size = math.sqrt(abs(solution.raw_gram[column, column]) / variation)
        table[CANCELLATION, column] = abs(estimate) * size
    _fill_overall(overall, solution, weights, sigma)


@helper
def _fill_overall(overall: Floats, solution: Solution, weights: Floats, sigma: float) -> None:
    """R² and F are about the mean if the model spans a constant. AIC and BIC count sigma."""
    total, explained, residual, spans_constant, perfect, constant = solution.squares
    n, rank = weights[COUNT], len(solution.kept)
    exponent = solution.exponents[-1] + int(weights[POWER]) // 2
    tested = rank - int(spans_constant)
    overall.fill(math.nan)
    overall[N], overall[RANK], overall[TESTED], overall[DF] = n, rank, tested, n - rank
    overall[SIGMA] = unscaled(sigma, exponent)
    if not constant:
        overall[R_SQUARED] = explained / total
    if n > rank and not constant:
        # Written so that neither a small nor a large R² cancels.
        overall[ADJUSTED] = (explained - residual * tested / (n - rank)) / total
    if n > rank and not perfect:
        log_variance = math.log(residual / n) + 2 * exponent * _LOG_2
        likelihood = (weights[LOG_SUM] - n * (_LOG_2_PI + 1 + log_variance)) / 2
        overall[LIKELIHOOD] = likelihood
        overall[AIC] = 2 * (rank + 1) - 2 * likelihood
        overall[BIC] = math.log(n) * (rank + 1) - 2 * likelihood
        if tested:
            overall[F_VALUE] = explained / sigma**2 / tested
