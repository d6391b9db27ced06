"""Nonlinear least squares, which minimises Σ w (y − f(x, θ))². The conventions are R's `nls`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.design.blocks import DesignBlock, joined_blocks, linearise
from gramfit.design.formula.derivatives import Program, program_of
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError, listed
from gramfit.estimators import Estimator
from gramfit.estimators.curves import SELF_STARTING, SelfStarting
from gramfit.estimators.least_squares import fit_of
from gramfit.estimators.marquardt import Sets, minimised
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit, Particulars, solved
from gramfit.model.reweighting import not_converged
from gramfit.model.selection import Domain
from gramfit.model.summing import sums_of
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Work
from gramfit.solver import trust_region as region
from gramfit.solver.solution import Coefficients
from gramfit.solver.trust_region import Problems
from gramfit.stats import verdict
from gramfit.stats.fit_statistics import FitStatistics

_MOST_STEPS = 5000
# A curve's own start is near the answer, if there is one. If it fails, so many more are tried.
_MOST_CURVE_STEPS, _MORE_GUESSES = 200, 6
_FINDINGS = verdict.RANK_DEFICIENT | verdict.ILL_CONDITIONED | verdict.NO_RESIDUAL_DF
_FINDINGS |= verdict.PERFECT_FIT | verdict.FAR_POINT
_DOSE = (
    "logistic4 takes doses of 0 or more, not their logarithms. Correct the row, or give the doses."
)


class Estimates(NamedTuple):
    """Where each set's search has ended."""

    parameters: Floats  # (sets, parameters)
    states: Ints  # as in `solver.trust_region`. A parameter that has lost its effect is a stall
    steps: Ints
    squares: Floats  # the target's weighted squares about its mean


@dataclass(frozen=True)
class Nonlinear(Estimator):
    """The covariance is σ²(J'WJ)⁻¹ for the derivatives J, on n − rank df."""

    start: Mapping[str, float] | None

    needs_rows: ClassVar[bool] = True
    holds_rows: ClassVar[bool] = True

    def domains(self, spec: Specification) -> tuple[Domain, ...]:
        """Require doses that have a logarithm, or are 0."""
        return (Domain(0, lambda x: x >= 0, _DOSE),) * (spec.options.curve == "logistic4")

    def fit(self, data: DesignData) -> Fit:
        """Fit with all the rows in memory."""
        spec, block = data.spec, joined_blocks(data.blocks())
        sizes, work = (
            np.array([block.values.shape[1]]),
            Work(data.limits, "Fit a sample of the rows."),
        )
        found = self.estimates(spec, block, sizes, work)
        spec = replace(spec, estimates=tuple(found.parameters[0].tolist()))
        block = _at_the_estimates(spec, block)
        if found.states[0] != region.CONVERGED or not np.isfinite(block.values).all():
            raise _refusal(spec, block, found.states.item(0), self.start)
        sums = sums_of(data.spec, block, data.limits)
        design, solution = solved(DesignData(data.spec, sums, data.limits))
        linear = fit_of(design._replace(spec=spec), sums.moments, solution)
        shifts = solution.exponents[:-1] - solution.exponents[-1]
        raw = np.ldexp(found.parameters[0], shifts) + 0 * solution.coefficients.raw
        statistics = statistics_of(linear.statistics, found.steps.item(0), found.squares.item(0))
        working = partial(_at_the_estimates, spec)
        return linear._replace(
            coefficients=Coefficients(0 * solution.coefficients.working, raw),
            statistics=linear.statistics._replace(tested=0),
            own=Particulars(statistics, sums.moments, _FINDINGS, None, working, scatters=True),
        )

    def estimates(
        self, spec: Specification, block: DesignBlock, sizes: Ints, work: Work
    ) -> Estimates:
        """Fit each of some sets of rows, which follow one another in the block."""
        assert spec.function is not None
        program, at = program_of(spec.function, spec.parameters), spec.variables
        reserve(
            f"iteration {id(block)}", 8 * block.values.shape[1] * (3 * len(program) + 4 * len(at))
        )
        data = [block.values[at[part]] for part in program.data]
        sets = Sets(data, block.values[at[spec.left]], block.weights, sizes)
        if self.start is None:
            parameters, states, steps = _self_started(SELF_STARTING[spec.options.curve], sets, work)
        else:
            starts = np.tile([float(value) for value in self.start.values()], (len(sizes), 1))
            found = minimised(program, sets, starts, _MOST_STEPS, work.spend)
            parameters, steps = found.parameters, found.records[:, region.STEPS].astype(np.int64)
            states = _states(program, sets, found, work)
        with np.errstate(all="ignore"):
            means = sets.totals(sets.observed) / sets.totals(np.ones(len(sets.observed)))
            return Estimates(
                parameters, states, steps, sets.totals((sets.observed - sets.each_row(means)) ** 2)
            )


def statistics_of(linear: FitStatistics, steps: int, squares: float) -> dict[str, float]:
    """Return a curve's statistics, from those of its last linear fit and the target's squares."""
    share = linear.residual_std_error / math.sqrt(squares) if 0 < squares < math.inf else math.nan
    return {
        "r_squared": 1 - share * share * (linear.n - linear.rank),
        "residual_std_error": linear.residual_std_error,
        "log_likelihood": linear.log_likelihood,
        "aic": linear.aic,
        "bic": linear.bic,
        "iterations": steps,
    }


def _states(program: Program, sets: Sets, found: Problems, work: Work) -> Ints:
    """A dependency among the slopes is the model's own only if it holds wherever one looks.

    Otherwise a parameter has run to where it has no effect, which looks like convergence.
    """
    states, ranks, most = found.records[:, [region.STATE, region.RANK, region.MOST_RANK]].T.astype(
        np.int64
    )
    size = found.parameters.shape[1]
    doubtful = np.flatnonzero((states == region.CONVERGED) & (ranks < size))
    if len(doubtful):
        some, generic = sets.only(doubtful), np.geomspace(0.3, 0.9, size)
        for scale in (1.0, 1e-3, 1e-9):
            for probe in (
                found.parameters[doubtful] * generic,
                np.tile(generic, (len(doubtful), 1)),
            ):
                seen = minimised(program, some, probe * scale, 1, work.spend).records[
                    :, region.RANK
                ]
                most[doubtful] = np.maximum(most[doubtful], seen)
    return np.where((states == region.CONVERGED) & (ranks < most), region.STALLED, states)


def _self_started(curve: SelfStarting, sets: Sets, work: Work) -> tuple[Floats, Ints, Ints]:
    """Keep each set's lowest point. If that is no minimum, a higher minimum is not the best fit."""
    (sets, frame), count = curve.framed(sets), len(sets.sizes)
    own, squares = np.zeros((count, len(curve.parameters))), np.full(count, np.inf)
    states, steps = np.full(count, region.UNDEFINED), np.zeros(count, np.int64)
    chosen, some = np.arange(count), sets
    for guesses in (curve.guesses, _MORE_GUESSES):
        work.spend(400 * guesses * len(some.observed))
        for starts in curve.starts(some, guesses):
            found = minimised(
                curve.program, some, np.ascontiguousarray(starts), _MOST_CURVE_STEPS, work.spend
            )
            ends = _states(curve.program, some, found, work)
            reached = np.ldexp(np.sqrt(found.grams[:, 0, -1, -1]), found.exponents[:, -1])
            # Of two that are equal but for rounding, the one that has converged.
            reached *= np.where(ends == region.CONVERGED, 1 - 1e-9, 1.0)
            better = (ends != region.UNDEFINED) & (reached < squares[chosen] * (1 - 1e-10))
            at = chosen[better]
            own[at], squares[at], states[at] = (
                found.parameters[better],
                reached[better],
                ends[better],
            )
            steps[at] = found.records[better, region.STEPS]
        if not len(chosen := np.flatnonzero(states != region.CONVERGED)):
            break
        some = sets.only(chosen)
    with np.errstate(all="ignore"):
        return np.array(curve.reported(own.T, frame)).T, states, steps


def _at_the_estimates(spec: Specification, block: DesignBlock) -> DesignBlock:
    block = block._replace(values=block.values.copy(), errors=block.errors.copy())
    linearise(spec, block.values, block.errors, spec.estimates)
    return block


def _refusal(
    spec: Specification, block: DesignBlock, state: int, start: Mapping[str, float] | None
) -> GramfitError:
    values = ", ".join(
        f"{n[:40]} = {v:.4g}"
        for n, v in list(zip(spec.parameters, spec.estimates, strict=True))[:12]
    )
    if state == region.UNDEFINED and start is not None:
        detail = (
            f"The formula or one of its derivatives is not finite in some row at {values}. Start "
            "from values at which it is."
        )
        return GramfitError("invalid_option", detail, option="start")
    if state == region.CONVERGED:
        return not_converged(
            f"its best fit, {values}, is beyond float64",
            "Count x from the data's own beginning, since the curve's parameters are those at x "
            "= 0.",
        )
    slopes = [spec.variables[term.factors[0].parts[0].powers[0][0]] for term in spec.terms]
    with np.errstate(all="ignore"):
        effects = np.abs(block.values[slopes]).max(axis=1) * np.maximum(
            np.abs(spec.estimates), 1e-300
        )
    size = np.abs(block.values[spec.variables[spec.left]]).max()
    idle = [
        name for name, effect in zip(spec.parameters, effects, strict=True) if effect < 1e-10 * size
    ]
    what = f"it ended at {values}" + (
        f", where {listed(idle)} no longer changed it" if idle else ""
    )
    if start is None:
        remedy = (
            "The data may show too little of this curve to settle it. Add rows that reach further "
            "along it, or fit a simpler curve, or write it as a formula with a parameter fixed."
        )
    else:
        remedy = (
            "Give start values nearer to the answer, or fix a parameter that the data cannot "
            "settle."
        )
    return not_converged(what, remedy).at(option="curve" if start is None else "start")
