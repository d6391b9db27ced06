"""Maximises a family's likelihood by Newton's method, each step of which is weighted least squares.

A step that raises the deviance is halved. Steps that stop shrinking are a sign of separation.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats
from gramfit.estimators.separation import Limit, limit_along, separated
from gramfit.model.reweighting import Predictor, Reweighting, Summer, not_converged
from gramfit.model.strips import Strip, Strips
from gramfit.solver import double_double as dd
from gramfit.solver.moments import Moments
from gramfit.solver.solution import Solution
from gramfit.stats.families import Family, Terms

MOST_ITERATIONS = 200
# Of the last step in η. The estimates are then exact, and their errors good to as many digits.
_TOLERANCE = 1e-9
# Below this a step cannot overshoot, and the deviance changes by little more than its rounding.
_SAFE = 1e-4
_MOST_HALVINGS = 60
# Newton's steps shrink ever faster towards a finite maximum, and hardly at all without one.
_STALLED = 0.5
# A row that is fitted with near certainty, and wrongly, keeps this much weight for its score.
_LEAST_INFORMATION = 1e-13


class Scored(NamedTuple):
    """The likelihood at some coefficients, and the normal equations of the step from there."""

    deviance: float
    pearson: float
    separated: int  # how many rows
    moments: Moments


class Maximum(NamedTuple):
    """The last step's normal equations, whose solution is the estimate."""

    scored: Scored
    solution: Solution
    limits: Sequence[Limit]
    iterations: int


def working_rows(
    family: Family, eta: Floats, strip: Strip, limits: Sequence[Limit], expected: bool
) -> tuple[Terms, Floats, Floats]:
    """Return the rows' terms, and the weights and responses of their least-squares problem."""
    with np.errstate(all="ignore"):
        terms = family.terms(eta, strip.observed)
        if (gone := separated(limits, family, strip)) is not None:
            terms = Terms(*(np.where(gone, 0.0, own) for own in terms))
        information = terms.expected if expected else terms.observed
        information = np.maximum(information, _LEAST_INFORMATION * np.abs(terms.score))
        response = eta - strip.offsets + terms.score / (information + (information == 0))
        return terms, information * strip.weights, response


class Likelihood:
    """The likelihood of some rows."""

    def __init__(
        self, family: Family, strips: Strips, steps: Reweighting, rows: int, average: float
    ) -> None:
        self._family, self._strips, self._steps = family, strips, steps
        self._rows, self._average = rows, average
        self._limits: list[Limit] = []

    def maximum(
        self, start: Floats | None, to_the_limit: bool = True, tolerance: float = _TOLERANCE
    ) -> Maximum:
        """Iterate from working coefficients, or from the rows' own values.

        Unless `to_the_limit`, any sign of separation is taken for a failure to converge.
        """
        steps, current, last = self._steps, start, math.inf
        scored, rank = self.scored(current), len(steps.plain.kept)
        for iteration in range(1, MOST_ITERATIONS + 1):
            solution = steps.solved(scored.moments)
            proposed = solution.coefficients.working
            if current is None:
                rank = len(solution.kept)
                current, scored = self._descended(steps.zeros, proposed, math.inf)
                continue
            step = dd.plus_multiple(proposed, -1.0, current)
            size = steps.size_of(step)
            if size <= tolerance * max(1.0, steps.size_of(proposed)) and self._settled(
                step, solution, tolerance
            ):
                return self._finished(scored, solution, iteration)
            if size > _STALLED * last and self._family.name != "gamma":
                if not to_the_limit and iteration > 8:
                    break
                if to_the_limit and (
                    limit := limit_along(
                        step, rank, self._limits, self._family, self._strips, steps
                    )
                ):
                    self._limits.append(limit)
                    current, last, scored = None, math.inf, self.scored(None)
                    continue
            worst = math.inf if size < _SAFE else scored.deviance * (1 + 1e-12)
            (current, scored), last = self._descended(current, proposed, worst), size
        raise not_converged(
            f"the likelihood was still rising after {iteration} steps",
            "Check for extreme values of the predictors and the offset, or fit fewer terms, "
            "leaving out any that are nearly dependent.",
        )

    def _settled(self, step: Floats, solution: Solution, tolerance: float) -> bool:
        """A far row makes η large and any step look small, but has no weight once it is fitted."""
        size = self._steps.size_of
        return size(step, solution) <= tolerance * max(
            1.0, size(solution.coefficients.working, solution) / 100
        )

    def _descended(self, current: Floats, proposed: Floats, worst: float) -> tuple[Floats, Scored]:
        step = dd.plus_multiple(proposed, -1.0, current)
        for halvings in range(_MOST_HALVINGS):
            trial = dd.plus_multiple(current, 0.5**halvings, step) if halvings else proposed
            scored = self.scored(trial)
            if scored.deviance <= worst and np.isfinite(scored.moments.sums).all():
                return trial, scored
        raise not_converged(
            "no step raised the likelihood",
            "Check for extreme values of the offset: it is on the link's scale.",
        )

    def _finished(self, scored: Scored, solution: Solution, iterations: int) -> Maximum:
        if self._family.link == "probit" or self._family.name == "gamma":
            # Only a canonical link has the same expected information, which the errors are from.
            scored = self.scored(solution.coefficients.working, expected=True)
            solution = self._steps.solved(scored.moments)
        return Maximum(scored, solution, self._limits, iterations)

    def scored(self, working: Floats | None, expected: bool = False) -> Scored:
        """Pass over the rows at some working coefficients, or at the rows' own values."""
        steps = self._steps
        steps.spend(self._rows)
        predictor = None if working is None else steps.predictor(working)
        task = partial(
            _scored, self._family, predictor, self._average, [*self._limits], expected, steps.summer
        )
        deviances, pearsons, counts, sums = zip(*self._strips.map(task), strict=True)
        return Scored(sum(deviances), sum(pearsons), sum(counts), steps.moments_of(sums))


def _scored(
    family: Family,
    predictor: Predictor | None,
    average: float,
    limits: Sequence[Limit],
    expected: bool,
    summer: Summer,
    strip: Strip,
) -> tuple[float, float, int, Floats]:
    if predictor is None:
        eta = family.start(strip.observed, strip.weights / strip.counts, average)
    else:
        eta = predictor.of(strip) + strip.offsets
    terms, weights, response = working_rows(family, eta, strip, limits, expected)
    with np.errstate(all="ignore"):
        deviance = strip.total(terms.deviance)
        information = terms.expected + (terms.expected == 0)
        pearson = strip.total(terms.score * (terms.score / information))
    gone = separated(limits, family, strip)
    count = 0 if gone is None else int(np.sum(gone * strip.counts))
    return deviance, pearson, count, summer.of(strip, weights, response)
