"""A family's fit under a penalty. Each of Newton's steps is a penalised least-squares problem."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.blocks import part_of
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError
from gramfit.estimators.constrained import RawProblem
from gramfit.estimators.generalised import Generalised, last_moments, null_model, working_block
from gramfit.estimators.likelihood import MOST_ITERATIONS, Likelihood
from gramfit.estimators.penalised import (
    Penalised,
    folds_of,
    notices_of,
    path_of,
    spreads_of,
    without_each,
)
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit, Particulars, solved
from gramfit.model.keys import rows_by
from gramfit.model.reweighting import Reweighting, not_converged
from gramfit.model.selection import Domain
from gramfit.model.strips import LocalStrips, Strip, Strips, joined_strips, strip_of
from gramfit.runtime.job import reserve
from gramfit.solver import double_double as dd
from gramfit.solver.variables import MEAN
from gramfit.stats import verdict
from gramfit.stats.families import Family, FamilyName, LinkName, family_of
from gramfit.stats.fit_statistics import FitStatistics
from gramfit.stats.inference import NO_COVARIANCE

# Of the last step in η. What is then left is about its square.
_ON_THE_PATH, _AT_THE_END = 1e-4, 1e-9
_MOST_HALVINGS = 60
_MANY, _LONG = 20, 0.01


class _Deviance:
    """Penalties are in the units of the rows' own weights, whatever those of a step."""

    def __init__(
        self, problem: RawProblem, family: Family, strips: Strips, steps: Reweighting, rows: int
    ) -> None:
        spec, self._problem, self._steps = steps.design.spec, problem, steps
        average = float(steps.moments.summary[MEAN, spec.variables[spec.left]]) or 1.0
        self._likelihood = Likelihood(family, strips, steps, rows, average)
        self._beta: Floats | None = None
        self.tolerance, self.iterations = _ON_THE_PATH, 0
        self.scored = self._likelihood.scored(None)
        self._gram = problem.gram(
            steps.moments._replace(summary=steps.summer.summary), self.scored.moments
        )
        self._solver = problem.solver(self._gram)

    @property
    def gradient(self) -> Floats:
        return self._solver.gradient

    def working(self, beta: Floats) -> Floats:
        return self._problem.coefficients(self.scored.moments, beta).working

    def minimum(self, lasso: Floats, ridge: Floats) -> Floats:
        steps, last = self._steps, 0.0
        for iteration in range(MOST_ITERATIONS):
            self.iterations += 1
            proposed = self._solver.solve(self._gram, lasso, ridge)
            size = math.inf
            if self._beta is not None:
                size = steps.size_of(
                    dd.plus_multiple(self.working(proposed), -1.0, self.working(self._beta))
                )
            if size <= self.tolerance:
                # Steps that never shrank have only run into the rounding of the weights.
                if iteration >= _MANY and last > _LONG:
                    break
                return proposed
            last = size
            self._descend(proposed, lasso, ridge, size)
        raise not_converged(
            "the likelihood rises without end, since some rows can be predicted exactly",
            "Raise the penalty, and check that the target varies, with cv in every fold.",
        )

    def _descend(self, proposed: Floats, lasso: Floats, ridge: Floats, size: float) -> None:
        def objective(deviance: float, beta: Floats) -> float:
            penalty = lasso @ np.abs(beta[0]) + ridge @ beta[0] ** 2 / 2
            return deviance * self._steps.moments.weight_scale / 2 + float(penalty)

        start, worst = 0 * proposed if self._beta is None else self._beta, math.inf
        if _ON_THE_PATH < size < math.inf:
            worst = objective(self.scored.deviance, start) * (1 + 1e-12)
        step = dd.plus_multiple(proposed, -1.0, start)
        for halvings in range(_MOST_HALVINGS):
            trial = dd.plus_multiple(start, 0.5**halvings, step)
            scored = self._likelihood.scored(self.working(trial))
            if (
                objective(scored.deviance, trial) <= worst
                and np.isfinite(scored.moments.sums).all()
            ):
                self._beta, self.scored = trial, scored
                whole = self._steps.moments._replace(summary=scored.moments.summary)
                self._gram = self._problem.gram(whole, scored.moments)
                return
        raise not_converged(
            "no step raised the likelihood", "Check the offset, or raise the penalty."
        )


@dataclass(frozen=True, kw_only=True)
class PenalisedFamily(Penalised):
    """It has no covariance. Cross-validation keeps the rows in memory, fold by fold."""

    family: FamilyName
    link: LinkName | None

    needs_rows: ClassVar[bool] = True

    def domains(self, spec: Specification) -> tuple[Domain, ...]:
        """Require a target within the family's range."""
        return Generalised(self.family, self.link).domains(spec)

    def fit(self, data: DesignData) -> Fit:
        """Fit by passes over the rows."""
        family, moments = family_of(self.family, self.link), data.sums.moments
        assert family is not None
        design, plain = solved(data)
        steps = Reweighting(design, plain, moments, data.limits, exponent=0, may_round=True)
        problem = RawProblem(design, plain, 0, self.bounds, data.limits)
        weights = self.weights(problem, spreads_of(problem, moments, moments))
        with data.strips() as strips:
            objective = _Deviance(problem, family, strips, steps, moments.rows)
            objective.tolerance = _AT_THE_END
            penalties, errors = self.penalties(problem, objective, weights), None
            if self.penalty == "cv":
                errors = self._deviances(problem, family, steps, data, penalties)
            objective.tolerance = _ON_THE_PATH
            betas, chosen = (
                self.along(objective, weights, penalties),
                self.chosen(penalties, errors),
            )
            objective.tolerance = _AT_THE_END
            [betas[chosen]] = self.along(objective, weights, penalties[chosen : chosen + 1])
            null, _, _ = null_model(family, strips, steps)
        last = objective.scored
        coefficients = problem.coefficients(last.moments, betas[chosen])
        statistics = {
            "deviance": last.deviance,
            "null_deviance": null,
            "iterations": objective.iterations,
        }
        working = partial(working_block, design, family, steps.predictor(coefficients.working), ())
        solution = steps.solved(last.moments)
        return Fit(
            design,
            last_moments(steps, last.moments),
            coefficients,
            NO_COVARIANCE,
            FitStatistics(moments.n, len(plain.kept), tested=0),
            solution,
            plain,
            notices_of(errors),
            Particulars(statistics, moments, verdict.OF_THE_DESIGN, family, working),
            path=path_of(problem, last.moments, penalties, betas, errors, chosen),
        )

    def _deviances(
        self,
        problem: RawProblem,
        family: Family,
        steps: Reweighting,
        data: DesignData,
        penalties: Floats,
    ) -> Floats:
        moments = data.sums.moments
        spreads = without_each([spreads_of(problem, moments, f) for f in folds_of(problem, data)])
        folds, total, weight = _strips_by_fold(data), np.zeros(len(penalties)), 0.0
        for own, spread in zip(folds, spreads, strict=True):
            others = joined_strips([strip for strip in folds if strip is not own])
            objective = _Deviance(problem, family, LocalStrips([others].copy), steps, others.size)
            for at, beta in enumerate(
                self.along(objective, self.weights(problem, spread), penalties)
            ):
                eta = steps.predictor(objective.working(beta)).of(own) + own.offsets
                with np.errstate(all="ignore"):
                    total[at] += own.total(family.terms(eta, own.observed).deviance)
            weight += own.total(1.0)
        return np.nan_to_num(total / weight, nan=np.inf, posinf=np.inf)


def _strips_by_fold(data: DesignData) -> list[Strip]:
    """In the order of `data.folds`."""
    if data.rows is None or data.fold_of is None:
        detail = (
            'penalty "cv" with a family needs all the rows at once. Fit it without a scheduler.'
        )
        raise GramfitError("invalid_option", detail, option="penalty")
    (levels, layout, moments), parts = data.sums, dict[int, list[Strip]]()
    reserve("folds' rows", 32 * moments.rows * (len(data.spec.variables) + 4))
    for block, folds in zip(data.blocks(), data.fold_of, strict=True):
        for fold, rows in rows_by(folds):
            parts.setdefault(fold, []).append(
                strip_of(data.spec, layout, levels, part_of(block, rows))
            )
    return [joined_strips(parts[fold]) for fold in sorted(parts)]
