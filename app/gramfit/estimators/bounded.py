"""Least squares with bounds on its coefficients."""

import math
from dataclasses import dataclass

import numpy as np

from gramfit.errors import Notice, listed
from gramfit.estimators import Estimator
from gramfit.estimators.constrained import Bounds, RawProblem
from gramfit.estimators.least_squares import LeastSquares, squares_left
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit, projector_for
from gramfit.solver import double_double as dd
from gramfit.stats.fit_statistics import FitStatistics, least_squares_statistics
from gramfit.stats.inference import Covariance, classical_sigma

_DEPENDENT = Notice(
    "undefined",
    "Errors, tests and intervals are null, since the terms are dependent and some are at a bound. "
    "Other coefficients may fit as well. Remove the terms in conditioning.aliased.",
)


@dataclass(frozen=True)
class Bounded(Estimator):
    """The covariance is that of least squares with the terms at a bound held there."""

    bounds: Bounds

    def fit(self, data: DesignData) -> Fit:
        """Fit from the sums alone."""
        free = LeastSquares().fit(data)
        design, moments, plain = free.design, free.moments, free.solution
        problem = RawProblem(design, plain, int(plain.exponents[-1]), self.bounds, data.limits)
        (lower, upper), unbounded = problem.bounds, np.nan_to_num(free.coefficients.raw)
        if ((lower < unbounded) & (unbounded < upper)).all():
            return free
        gram, none = problem.gram(moments, moments), np.zeros(len(lower))
        coefficients = problem.coefficients(moments, problem.solver(gram).solve(gram, none, none))
        pinned = np.flatnonzero((coefficients.raw == problem.bounds).any(axis=0))
        fit = free._replace(coefficients=coefficients, pinned=tuple(pinned.tolist()))
        scorer = projector_for(fit)
        solution = plain._replace(squares=squares_left(design, scorer, moments, plain))
        notices = _at_bound([design.names[k] for k in design.order.tolist() if k in fit.pinned])
        if len(plain.kept) < len(lower):
            fit = fit._replace(pinned=())
            covariance, notices = Covariance(math.nan, fit.df_residual), (*notices, _DEPENDENT)
        else:
            # The directions in which the fit can move while those coefficients stay.
            held = plain.root[pinned] / plain.unit_errors[pinned, None]
            movable = np.linalg.qr(held.T, mode="complete").Q[:, len(pinned) :]
            sigma = classical_sigma(solution.squares.residual, float(fit.df_residual))
            root = sigma * movable if sigma > 0 else None
            covariance = Covariance(sigma, fit.df_residual, root=root)
            own, onto = scorer.combinations[:, :, 2:], movable @ movable.T
            own[:] = dd.matrix_product(own.copy(), np.array([onto, 0 * onto]))
        found = least_squares_statistics(solution, moments.weights, covariance.sigma)
        statistics = FitStatistics(
            found.n, found.rank, 0, found.r_squared, residual_std_error=found.residual_std_error
        )
        return fit._replace(
            covariance=covariance,
            statistics=statistics,
            solution=solution,
            notices=notices,
            scorer=scorer,
        )


def _at_bound(names: list[str]) -> tuple[Notice, ...]:
    message = (
        f"At a bound: {listed(names)}. Such a term has no error or test, and F and the likelihood "
        "are null. The other errors take it as known, so they do not allow for the choice."
    )
    return (Notice("at_bound", message),) * bool(names)
