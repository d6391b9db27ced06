"""Ridge regression, which minimises Σ w (y − Xβ)² + λ ‖β‖², with the intercept left free."""

import math
from dataclasses import dataclass

import numpy as np

from gramfit.errors import Notice
from gramfit.estimators import Estimator
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit, solution_of, solved
from gramfit.solver.basis import RESPONSE
from gramfit.solver.solution import Solution
from gramfit.stats.fit_statistics import FitStatistics
from gramfit.stats.inference import NO_COVARIANCE

_BIASED = Notice(
    "undefined",
    "A ridge fit is biased on purpose, so its errors, tests, intervals and likelihood are null.",
)


@dataclass(frozen=True)
class Ridge(Estimator):
    """The normal equations with λ added to the diagonal, in the columns' own units."""

    ridge: float

    def fit(self, data: DesignData) -> Fit:
        """Fit from the sums alone."""
        (design, plain), moments = solved(data), data.sums.moments
        penalties = np.full(len(design.names), float(self.ridge))
        penalties[: data.spec.intercept] = 0.0
        penalised = solution_of(design, moments, penalties)
        statistics = FitStatistics(
            n=moments.n, rank=len(plain.kept), tested=0, r_squared=_r_squared(plain, penalised)
        )
        return Fit(
            design,
            moments,
            penalised.coefficients,
            NO_COVARIANCE,
            statistics,
            solution=penalised,
            rank_check=plain,
            notices=(_BIASED,),
        )


def _r_squared(plain: Solution, penalised: Solution) -> float:
    """The residuals exceed those of least squares by ‖R (β − β̂)‖², where R'R is X'WX."""
    weights = np.append(-penalised.coefficients.working[0], 1.0)
    gap = np.triu(plain.reduced[: RESPONSE + 1, : RESPONSE + 1])[plain.kept] @ weights
    excess = float(np.sum(gap**2 / plain.factor.pivots[0, plain.kept]))
    squares = plain.squares
    return math.nan if squares.constant else (squares.explained - excess) / squares.total
