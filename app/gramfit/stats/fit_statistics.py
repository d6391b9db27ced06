"""The numbers in every reply: the table of coefficients, and the statistics of the whole fit.

Both are in the caller's units, and NaN where undefined.
"""

import math
from typing import Any, NamedTuple

from gramfit.arrays import Floats
from gramfit.runtime.jit import kernel
from gramfit.solver.mapping import unscaled
from gramfit.solver.solution import Solution
from gramfit.solver.weights import COUNT, LOG_SUM, POWER

_LOG_2 = math.log(2)
_LOG_2_PI = math.log(2 * math.pi)


class CoefficientTable(NamedTuple):
    """The coefficients with their standard errors, t values and confidence intervals.

    Each field has a number for each column: as a list, or an array with any leading axes.
    """

    estimate: Any
    std_error: Any
    t_value: Any
    ci_lower: Any
    ci_upper: Any
    cancellation: Any  # the term's size over that of the fit's own variation


class FitStatistics(NamedTuple):
    """The statistics of a whole fit. An estimator leaves NaN in those that it does not define."""

    n: float
    rank: float
    tested: float  # the degrees of freedom of F's numerator
    r_squared: float = math.nan
    adjusted_r_squared: float = math.nan
    residual_std_error: float = math.nan
    f_statistic: float = math.nan
    log_likelihood: float = math.nan
    aic: float = math.nan
    bic: float = math.nan


TABLE_ROWS, STATISTICS = len(CoefficientTable._fields), len(FitStatistics._fields)


@kernel
def fill_table(
    table: Floats, estimates: Floats, spreads: Floats, quantile: float, solution: Solution
) -> None:
    """Fill in a row for each field of `CoefficientTable`, from raw coefficients and errors."""
    exponents, squares = solution.exponents, solution.squares
    variation = max(squares.explained, 0.0) or abs(squares.total) or math.inf
    for column in range(table.shape[1]):
        estimate, exponent = estimates[column], exponents[-1] - exponents[column]
        spread = math.nan if math.isnan(estimate) else spreads[column]
        size = math.sqrt(abs(solution.raw_gram[column, column]) / variation)
        entry = CoefficientTable(
            estimate=unscaled(estimate, exponent),
            std_error=unscaled(spread, exponent),
            t_value=estimate / spread if spread > 0 else math.nan,
            ci_lower=unscaled(estimate - quantile * spread, exponent),
            ci_upper=unscaled(estimate + quantile * spread, exponent),
            cancellation=abs(estimate) * size,
        )
        for field in range(TABLE_ROWS):
            table[field, column] = entry[field]


@kernel
def least_squares_statistics(solution: Solution, weights: Floats, sigma: float) -> FitStatistics:
    """Return the statistics under normal errors, given the moments' record of the weights.

    R² and F are about the mean if the model spans a constant. AIC and BIC count sigma.
    """
    total, explained, residual, spans_constant, perfect, constant = solution.squares
    n, rank = weights[COUNT], float(len(solution.kept))
    exponent = solution.exponents[-1] + int(weights[POWER]) // 2
    tested = rank - int(spans_constant)
    adjusted = likelihood = f = math.nan
    if n > rank and not constant:
        # Written so that neither a small nor a large R² cancels.
        adjusted = (explained - residual * tested / (n - rank)) / total
    if n > rank and not perfect:
        log_variance = math.log(residual / n) + 2 * exponent * _LOG_2
        likelihood = (weights[LOG_SUM] - n * (_LOG_2_PI + 1 + log_variance)) / 2
        f = explained / sigma**2 / tested if tested else math.nan
    return FitStatistics(
        n=n,
        rank=rank,
        tested=tested,
        r_squared=math.nan if constant else explained / total,
        adjusted_r_squared=adjusted,
        residual_std_error=unscaled(sigma, exponent),
        f_statistic=f,
        log_likelihood=likelihood,
        aic=2 * (rank + 1) - 2 * likelihood,
        bic=math.log(n) * (rank + 1) - 2 * likelihood,
    )
