"""Ordinary and weighted least squares, which minimises Σ w (y − Xβ)²."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gramfit.design.levels import Design
from gramfit.estimators import Estimator
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit, solution_of, solved
from gramfit.model.residuals import influences
from gramfit.solver.basis import RESPONSE
from gramfit.solver.factor import RESOLUTION
from gramfit.solver.moments import Moments
from gramfit.solver.projection import Projector, squared_errors
from gramfit.solver.solution import Solution, Squares
from gramfit.stats.fit_statistics import least_squares_statistics
from gramfit.stats.inference import Covariance, classical_sigma
from gramfit.stats.verdict import has_far_point


@dataclass(frozen=True)
class LeastSquares(Estimator):
    """The normal equations, solved once. The covariance is σ²(X'WX)⁻¹, on n − rank df."""

    batched: ClassVar[bool] = True

    def fit(self, data: DesignData) -> Fit:
        """Fit from the sums. The rows are consulted only if a far point hides the residuals."""
        (design, solution), moments = solved(data), data.sums.moments
        fit = fit_of(design, moments, solution)
        columns, basis = design.layout.columns, design.coding.basis
        if not fit.df_residual or not has_far_point(solution, columns, basis, moments):
            return fit
        if data.rows is None:
            return fit_of(design, moments, solution, sigma=math.nan)
        return _with_residuals_of_rows(fit, data)


def fit_of(design: Design, moments: Moments, solution: Solution, sigma: float | None = None) -> Fit:
    """Return the fit of solved normal equations. By default sigma is from their residuals."""
    df = max(moments.n - len(solution.kept), 0)
    if sigma is None:
        sigma = classical_sigma(solution.squares.residual, float(df))
    statistics = least_squares_statistics(solution, moments.weights, sigma)
    covariance = Covariance(sigma, df)
    return Fit(design, moments, solution.coefficients, covariance, statistics, solution, solution)


def _with_residuals_of_rows(perfect: Fit, data: DesignData) -> Fit:
    """The sums still give the coefficients to their last digits, and each row its own residual."""
    design, moments = perfect.design, perfect.moments

    def fit_with(residual: float) -> Fit:
        return fit_of(design, moments, solution_of(design, moments, residual=residual))

    # Any residual above 0 keeps the solver from clearing small coefficients as noise.
    trial = fit_with(perfect.solution.factor.tolerances[RESPONSE] ** 2)
    squares, weight, sizes = 0.0, 0.0, []
    for part in influences(trial, data):
        squares += float((part.weights * part.counts) @ part.residuals**2)
        weight += float(part.weights @ part.counts)
        observed = np.abs(part.fitted + part.residuals)
        if len(nonzero := observed[observed > RESOLUTION**2 * observed.max()]):
            sizes.append(np.quantile(nonzero, 0.25))
    is_perfect = math.sqrt(squares / weight) <= RESOLUTION * np.median(sizes or [math.inf])
    return perfect if is_perfect else fit_with(squares)


def squares_left(
    design: Design, projector: Projector, moments: Moments, plain: Solution
) -> Squares:
    """Return the sums of squares under other coefficients than those of least squares."""
    residual, squares = squared_errors(design.layout.columns, projector, moments), plain.squares
    perfect = squares.perfect and residual <= plain.factor.tolerances[RESPONSE] ** 2
    residual *= not perfect
    return squares._replace(explained=squares.total - residual, residual=residual, perfect=perfect)
