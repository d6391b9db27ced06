"""A fit: the solution of a model's moments, with its uncertainty."""

import math
from typing import NamedTuple

import numpy as np

from gramfit.design.levels import Design, designs_of
from gramfit.design.terms import Specification, term_names
from gramfit.model.summing import Sums
from gramfit.solver.basis import CONSTANT, RESPONSE
from gramfit.solver.moments import Moments
from gramfit.solver.solution import NO_PENALTIES, Solution, solve
from gramfit.solver.variables import ORIGIN
from gramfit.stats.anova import Source, anova
from gramfit.stats.fit_statistics import R_SQUARED, Figures, N, figures_of
from gramfit.stats.inference import Covariance, classical_covariance, effects, t_quantile
from gramfit.stats.intervals import Margin


class Fit(NamedTuple):
    design: Design
    moments: Moments
    solution: Solution
    errors: Covariance
    unpenalised: Solution  # for the rank and conditioning check; `solution` itself without ridge
    ridge: float

    @property
    def df_residual(self) -> float:
        return max(self.moments.n - len(self.unpenalised.kept), 0)


def fit_sums(spec: Specification, sums: Sums, ridge: float = 0.0) -> Fit:
    """With classical errors."""
    levels, layout, moments = sums
    literal, *graded = designs_of(spec, levels, layout)
    design, solution = literal, solve(layout.columns, literal.coding.basis, moments, NO_PENALTIES)
    for other in graded:
        # Lower-order terms first keeps more digits, but only the model's own order says which
        # column of a dependency is the aliased one.
        better = solve(layout.columns, other.coding.basis, moments, NO_PENALTIES)
        if len(better.kept) > len(solution.kept) or len(better.kept) == len(other.names):
            design, solution = other, better
    if not ridge:
        errors = classical_covariance(solution, max(moments.n - len(solution.kept), 0))
        return Fit(design, moments, solution, errors, solution, 0.0)
    penalties = np.full(len(design.names), ridge)
    penalties[: spec.intercept] = 0.0
    penalised = solve(layout.columns, design.coding.basis, moments, penalties)
    return Fit(design, moments, penalised, Covariance(math.nan, 0), solution, ridge)


def margin_of(fit: Fit, confidence: float) -> Margin:
    quantile = t_quantile(fit.errors.df, confidence)
    return Margin(fit.errors.sigma, quantile, fit.moments.weight_scale)


def fit_figures(fit: Fit, confidence: float) -> Figures:
    found = figures_of(fit.solution, fit.moments, fit.errors, confidence)
    if fit.ridge:
        found.overall[:N] = math.nan
        found.overall[R_SQUARED] = _ridge_r_squared(fit)
    return found


def _ridge_r_squared(fit: Fit) -> float:
    # Of the unpenalised sums of squares, at the penalised coefficients.
    squares, solution = fit.unpenalised.squares, fit.solution
    remainder = solution.factor.remainders[0, RESPONSE, : RESPONSE + 1]
    gap = (
        np.triu(fit.unpenalised.reduced[: RESPONSE + 1, : RESPONSE + 1])[fit.unpenalised.kept]
        @ remainder
    )
    excess = float(np.sum(gap**2 / fit.unpenalised.factor.pivots[0, fit.unpenalised.kept]))
    return math.nan if squares.constant else (squares.explained - excess) / squares.total


def anova_of(fit: Fit) -> list[Source]:
    design, solution = fit.design, fit.solution
    if design.coding.reported is not None:
        design = designs_of(design.spec, design.levels, design.layout)[0]
        solution = solve(design.layout.columns, design.coding.basis, fit.moments, NO_PENALTIES)
    explained = effects(solution, RESPONSE)
    if not design.spec.intercept and design.coding.shifted[-1]:
        # With no intercept to take it, the response's origin belongs to the terms.
        explained += effects(solution, CONSTANT) * scaled_origin(fit)
    term_of = [design.coding.columns[column].term for column in solution.kept.tolist()]
    names = term_names(design.spec)
    classical = classical_covariance(fit.solution, fit.df_residual)
    return anova(fit.solution, explained.tolist(), term_of, names, fit.moments, classical)


def scaled_origin(fit: Fit) -> float:
    """What the working response was shifted by, in the solver's units."""
    spec = fit.design.spec
    if not fit.design.coding.shifted[-1]:
        return 0.0
    origin = fit.moments.summary[ORIGIN, spec.variables[spec.target]]
    return math.ldexp(origin, -int(fit.solution.exponents[-1]))
