"""The within estimator: least squares, or two stages of it, on what some effects leave of the rows.

The conventions are those of fixest's `feols`.
"""

import math
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

from gramfit.arrays import Floats
from gramfit.errors import Notice
from gramfit.estimators import Estimator
from gramfit.estimators.instrumented import two_stage
from gramfit.estimators.least_squares import fit_of
from gramfit.model.design_data import DesignData
from gramfit.model.effects import Absorbed
from gramfit.model.fit import Fit, solved
from gramfit.model.within import Within
from gramfit.stats.fit_statistics import least_squares_statistics
from gramfit.stats.inference import Covariance, classical_sigma, overall_f
from gramfit.stats.matrices import centred_gram
from gramfit.stats.verdict import has_far_point


@dataclass(frozen=True)
class Absorbing(Estimator):
    """Each effect costs the residuals a degree of freedom for each level but one."""

    needs_rows: ClassVar[bool] = True
    holds_rows: ClassVar[bool] = True

    def fit(self, data: DesignData) -> Fit:
        """Fit with the used columns in memory."""
        within = Within(data)
        fit = within_fit(data._replace(sums=within.transformed()), within.floors)
        design, squares = fit.design, fit.solution.squares
        absorbed = Absorbed(
            within.levels,
            within.floors,
            cache(partial(within.values, fit)),
            within.singletons,
            fit.statistics.r_squared,
            within.parts,
            cache(within.is_nested),
        )
        fit = with_effects(fit, absorbed)
        columns, deviations = design.layout.columns, design.coding.deviations
        total = centred_gram(columns, deviations, within.sums.moments).item(-1) or math.nan
        share, n = squares.residual / total, fit.moments.n
        statistics = fit.statistics._replace(
            r_squared=1 - share,
            adjusted_r_squared=1 - share * (n - 1) / (fit.df_residual or math.nan),
        )
        return fit._replace(statistics=statistics, notices=_dropped(within.singletons))


def within_fit(data: DesignData, floors: Floats) -> Fit:
    """Fit transformed sums, as if nothing had been absorbed."""
    if data.spec.instruments:
        return two_stage(data, floors)
    design, solution = solved(data, floors)
    return fit_of(design, data.sums.moments, solution)


def with_effects(fit: Fit, absorbed: Absorbed) -> Fit:
    """Count the effects among what a fit of transformed sums has estimated."""
    fit, solution, moments = fit._replace(absorbed=absorbed), fit.solution, fit.moments
    sigma = classical_sigma(solution.squares.residual, float(fit.df_residual))
    if has_far_point(solution, fit.design.layout.columns, fit.design.coding.basis, moments):
        sigma = math.nan
    covariance, count = Covariance(sigma, fit.df_residual), absorbed.parameters()
    statistics = least_squares_statistics(solution, moments.weights, sigma)
    statistics = statistics._replace(
        f_statistic=overall_f(solution, covariance),
        aic=statistics.aic + 2 * count,
        bic=statistics.bic + math.log(moments.n) * count,
    )
    return fit._replace(covariance=covariance, statistics=statistics)


def _dropped(singletons: int) -> tuple[Notice, ...]:
    message = (
        f"Singletons were left out: {singletons:,} of the rows. Each is alone in a level of an "
        "effect, which fits it exactly. They change no coefficient, but would shrink the errors."
    )
    return (Notice("rows_dropped", message),) * bool(singletons)
