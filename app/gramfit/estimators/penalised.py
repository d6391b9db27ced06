"""The lasso and the elastic net. The conventions are glmnet's.

They minimise deviance / (2 Σw) + λ (α ‖β‖₁ + (1 − α)/2 ‖β‖²), with the intercept left free.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple, Protocol

import numpy as np

from gramfit.arrays import Floats
from gramfit.errors import GramfitError, Notice
from gramfit.estimators import Estimator
from gramfit.estimators.constrained import Bounds, RawProblem
from gramfit.estimators.least_squares import squares_left
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit, Path, projector_for, solved
from gramfit.runtime.job import reserve
from gramfit.runtime.threads import ordered_map
from gramfit.solver import double_double as dd
from gramfit.solver.moments import Moments, part_of
from gramfit.solver.raw_columns import deviations_of, gram_in
from gramfit.stats.fit_statistics import FitStatistics
from gramfit.stats.inference import NO_COVARIANCE

PATH_LENGTH = 100
_LEAST_SHARE, _LEAST_RIDGE_SHARE = 1e-3, 1e-7
_STILL_FALLING = 0.98
# With less of the lasso than this, the path starts where it would with this much.
_LEAST_L1_RATIO = 1e-3
# In the solver's units, no gradient comes near this.
_OVERWHELMING = 1e150
_BIASED = Notice(
    "undefined",
    "A penalised fit is biased on purpose, so its errors, tests, intervals and likelihood are "
    "null.",
)
_PATH_END = Notice(
    "path_end",
    "The cross-validated error was still falling at the least penalty that was tried, so this fit "
    "may be shrunk too much. Give a smaller penalty as a number, or set standardize to true.",
)


class Weights(NamedTuple):
    """What a penalty of 1 is in the solver's units, for each column of some rows."""

    lasso: Floats
    ridge: Floats

    def times(self, penalty: float, l1_ratio: float) -> tuple[Floats, Floats]:
        """Return those of a penalty."""
        with np.errstate(over="ignore"):
            lasso, ridge = penalty * l1_ratio * self.lasso, penalty * (1 - l1_ratio) * self.ridge
        return np.minimum(lasso, _OVERWHELMING), np.minimum(ridge, _OVERWHELMING)


class Objective(Protocol):
    """The deviance of some rows. It remembers its last minimum, to start the next search there."""

    def minimum(self, lasso: Floats, ridge: Floats) -> Floats:
        """Return the β that minimises half of it, plus penalties in the solver's units."""

    @property
    def gradient(self) -> Floats:
        """Return the slope of the log-likelihood there."""


class _Squares:
    def __init__(self, problem: RawProblem, gram: Floats) -> None:
        self._gram, self._solver = gram, problem.solver(gram)

    def minimum(self, lasso: Floats, ridge: Floats) -> Floats:
        return self._solver.solve(self._gram, lasso, ridge)

    @property
    def gradient(self) -> Floats:
        return self._solver.gradient


@dataclass(frozen=True)
class Penalised(Estimator):
    """Least squares under a penalty. It has no covariance."""

    penalty: float | Literal["cv"]
    l1_ratio: float
    standardize: bool
    bounds: Bounds | None
    whole_path: bool = False  # even of a penalty that is given, as its picture needs

    @property
    def path_length(self) -> int:
        """Return how many fits its reply may describe."""
        return PATH_LENGTH if self.penalty == "cv" else 1

    def fit(self, data: DesignData) -> Fit:
        """Fit from the sums alone, and cross-validate from those of the folds."""
        (design, plain), moments = solved(data), data.sums.moments
        problem = RawProblem(design, plain, int(plain.exponents[-1]), self.bounds, data.limits)
        objective = _Squares(problem, problem.gram(moments, moments))
        weights = self.weights(problem, spreads_of(problem, moments, moments))
        penalties, errors = self.penalties(problem, objective, weights), None
        if self.penalty == "cv":
            errors = self._errors(problem, data, penalties)
        betas = self.along(objective, weights, penalties)
        chosen, notices = self.chosen(penalties, errors), notices_of(errors)
        if errors is not None:
            with np.errstate(over="ignore"):
                errors = np.ldexp(errors, 2 * problem.exponent)
        fit = Fit(
            design,
            moments,
            problem.coefficients(moments, betas[chosen]),
            NO_COVARIANCE,
            FitStatistics(moments.n, len(plain.kept), tested=0),
            plain,
            plain,
            notices,
            path=path_of(problem, moments, penalties, betas, errors, chosen),
        )
        squares = squares_left(design, projector_for(fit), moments, plain)
        r_squared = math.nan if squares.constant else squares.explained / squares.total
        return fit._replace(
            statistics=fit.statistics._replace(r_squared=r_squared),
            solution=plain._replace(squares=squares),
        )

    def weights(self, problem: RawProblem, spreads: Floats) -> Weights:
        """Return the penalty's weights for rows that have those `spreads_of`."""
        total = spreads[0, -1, -1]
        with np.errstate(over="ignore"):
            scales = np.ldexp(1.0, problem.powers - problem.exponent)
            scales = deviations_of(spreads)[:-1] if self.standardize else scales
            scales[: problem.design.spec.intercept] = 0.0
            found = np.ldexp(total * scales, -problem.exponent), total * scales**2
        return Weights(*np.minimum(found, np.finfo(np.float64).max))

    def penalties(self, problem: RawProblem, objective: Objective, weights: Weights) -> Floats:
        """Return those of the path, which starts from the least that makes every slope 0."""
        if self.penalty != "cv" and not self.whole_path:
            return np.array([self.penalty])
        penalised = weights.lasso > 0
        beta = objective.minimum(np.where(penalised, _OVERWHELMING, 0.0), np.zeros(len(penalised)))[
            0
        ]
        (lower, upper), gradient = problem.bounds, objective.gradient
        can_grow = np.where(
            gradient > 0, (beta >= 0) & (beta < upper), (beta <= 0) & (beta > lower)
        )
        pulls = (np.abs(gradient) * can_grow)[penalised] / weights.lasso[penalised]
        largest = pulls.max(initial=0.0) / max(self.l1_ratio, _LEAST_L1_RATIO)
        grid: Floats = largest * np.geomspace(
            1, _LEAST_SHARE if self.l1_ratio else _LEAST_RIDGE_SHARE, PATH_LENGTH
        )
        return grid if self.penalty == "cv" else np.union1d(grid, [self.penalty])[::-1]

    def along(self, objective: Objective, weights: Weights, penalties: Floats) -> list[Floats]:
        """Return β at each penalty."""
        return [objective.minimum(*weights.times(own, self.l1_ratio)) for own in penalties.tolist()]

    def chosen(self, penalties: Floats, errors: Floats | None) -> int:
        """Return the place of the fit's own penalty."""
        return int((penalties == self.penalty).argmax() if errors is None else errors.argmin())

    def _errors(self, problem: RawProblem, data: DesignData, penalties: Floats) -> Floats:
        moments, folds = data.sums.moments, folds_of(problem, data)
        grams = [problem.gram(moments, fold) for fold in folds]
        spreads = without_each([spreads_of(problem, moments, fold) for fold in folds])

        def errors(fold: tuple[Floats, Floats, Floats]) -> Floats:
            own, others, spread = fold
            betas = self.along(_Squares(problem, others), self.weights(problem, spread), penalties)
            residuals = np.pad(-np.stack(betas, axis=1), ((0, 0), (0, 0), (0, 1)))
            residuals[0, :, -1] = 1.0
            found: Floats = np.sum(dd.matrix_product(residuals, own)[0] * residuals[0], axis=1)
            return found

        squares = sum(ordered_map(errors, zip(grams, without_each(grams), spreads, strict=True)))
        total = spreads_of(problem, moments, moments)[0, -1, -1]
        return np.asarray(np.maximum(squares, 0) / total)


def notices_of(errors: Floats | None) -> tuple[Notice, ...]:
    """Say that there is no inference, and whether cross-validation wanted a smaller penalty."""
    is_falling = errors is not None and errors[-1] < _STILL_FALLING * errors[-10]
    return (
        (_BIASED, _PATH_END)
        if is_falling and errors is not None and errors[-1] == errors.min()
        else (_BIASED,)
    )


def spreads_of(problem: RawProblem, whole: Moments, part: Moments) -> Floats:
    """Return the Gram matrix that gives the columns' deviations over a part of the rows."""
    return gram_in(problem.design.layout.columns, problem.design.coding.deviations, whole, part)


def folds_of(problem: RawProblem, data: DesignData) -> list[Moments]:
    """Return each fold's moments, or refuse rows that cannot be cross-validated."""
    assert data.folds is not None
    if (count := len(data.folds.moments.weights)) < 2:
        detail = "The rows are all in one fold. Add rows, or give folds a column with more labels."
        raise GramfitError("invalid_option", detail, option="folds")
    reserve("folds", 130 * count * (len(problem.design.names) + 2) ** 2)
    problem.spend(count * PATH_LENGTH * (200_000 + len(problem.design.names) ** 2))
    return [part_of(data.folds.moments, fold) for fold in range(count)]


def without_each(grams: Sequence[Floats]) -> list[Floats]:
    """Return, for each matrix, the sum of the others. Nothing is subtracted."""

    def plus(first: Floats, second: Floats) -> Floats:
        return dd.plus_multiple(first, 1.0, second)

    before = accumulate(grams[:-1], plus, initial=0 * grams[0])
    after = list(accumulate(grams[:0:-1], plus, initial=0 * grams[0]))
    return list(map(plus, before, reversed(after), strict=True))


def path_of(
    problem: RawProblem,
    moments: Moments,
    penalties: Floats,
    betas: Sequence[Floats],
    errors: Floats | None,
    chosen: int,
) -> Path:
    """Put a path in the caller's units."""
    raw = [problem.coefficients(moments, beta).raw for beta in betas]
    with np.errstate(over="ignore"):
        return Path(penalties.item(chosen), penalties, np.ldexp(raw, problem.powers), errors)
