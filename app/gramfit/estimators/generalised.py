"""Generalised linear models, which minimise a family's deviance. The conventions are R's `glm`."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from scipy import special

from gramfit.arrays import Floats, Mask
from gramfit.design.blocks import DesignBlock
from gramfit.design.levels import Design
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError, Notice, listed
from gramfit.estimators import Estimator
from gramfit.estimators.likelihood import MOST_ITERATIONS, Likelihood, Maximum, working_rows
from gramfit.estimators.separation import Limit
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit, Particulars, solved
from gramfit.model.reweighting import Predictor, Reweighting, not_converged
from gramfit.model.selection import Domain
from gramfit.model.strips import Strip, Strips, strip_of
from gramfit.solver.moments import Moments
from gramfit.solver.solution import Solution, dependency
from gramfit.solver.variables import MAXIMUM, MEAN, MINIMUM
from gramfit.stats import verdict
from gramfit.stats.families import Family, FamilyName, LinkName, family_of, gamma_likelihood
from gramfit.stats.fit_statistics import FitStatistics
from gramfit.stats.inference import Covariance, root_exponent

# A table of several times so many rows starts from a fit of a sample of them.
_SAMPLE, _SAMPLE_PER_COLUMN = 8000, 200
# Counts are called overdispersed if their variance is this many times the family's, beyond doubt.
_DISPERSED, _DOUBT = 1.2, 0.001
# Relative residuals below this are rounding error.
_ROUNDING = 1e-14
_RANGES: dict[str, tuple[Callable[[Floats], Mask], str]] = {
    "binomial": (
        lambda y: (y == 0) | (y == 1),
        "a binomial target is 0 or 1, or has two levels. Write the event as a condition, such as "
        "I(y == 2) ~ x. For a share of several trials, give their number as weights.",
    ),
    "shares": (
        lambda y: (y >= 0) & (y <= 1),
        "a binomial target is a share from 0 to 1. Divide by the trials: I(events / trials) ~ x.",
    ),
    "poisson": (lambda y: y >= 0, "a Poisson target is a count of 0 or more. Correct the row."),
    "gamma": (
        lambda y: y > 0,
        "a gamma target is above 0. Correct the row or, if there are zeros, set family to "
        '"poisson" '
        "with robust standard_errors.",
    ),
}


@dataclass(frozen=True)
class Generalised(Estimator):
    """The covariance is the dispersion times the inverse of the expected information."""

    family: FamilyName
    link: LinkName | None

    needs_rows: ClassVar[bool] = True

    def domains(self, spec: Specification) -> tuple[Domain, ...]:
        """Require a target within the family's range."""
        shares = self.family == "binomial" and spec.options.weighted
        return (Domain(spec.variables[spec.left], *_RANGES["shares" if shares else self.family]),)

    def fit(self, data: DesignData) -> Fit:
        """Fit by passes over the rows. Under separation, give the limiting fit."""
        family, moments, spec = family_of(self.family, self.link), data.sums.moments, data.spec
        assert family is not None
        design, plain = solved(data)
        steps = Reweighting(design, plain, moments, data.limits, exponent=0, may_round=True)
        average = float(moments.summary[MEAN, spec.variables[spec.left]]) or 1.0
        with data.strips() as strips:
            start = _start(family, strips, steps, average)
            best = Likelihood(family, strips, steps, moments.rows, average).maximum(start)
            null, saturated, weight = null_model(family, strips, steps)
        return _fit_of(family, steps, best, null, saturated, weight)


def _start(family: Family, strips: Strips, steps: Reweighting, average: float) -> Floats | None:
    """A sample's fit, if it has one that can be trusted."""
    rows = steps.moments.rows
    step = rows // max(_SAMPLE, _SAMPLE_PER_COLUMN * len(steps.plain.kept), rows // 1000)
    if step >= 4 and not steps.design.spec.options.counted and (sample := strips.sample(step)):
        with suppress(GramfitError):
            likelihood = Likelihood(family, sample, steps, rows // step, average)
            solution = likelihood.maximum(None, to_the_limit=False, tolerance=0.05).solution
            if len(solution.kept) == len(steps.plain.kept):
                return solution.coefficients.working
    return None


def null_model(family: Family, strips: Strips, steps: Reweighting) -> tuple[float, float, float]:
    """Return the deviance with just a constant, if the model spans one, and any offset.

    Also `Family.saturated` of all the rows, and their total weight.
    """
    spec, summary = steps.design.spec, steps.moments.summary
    least, greatest, mean = summary[[MINIMUM, MAXIMUM, MEAN], spec.variables[spec.left]]
    has_constant, constant = steps.plain.squares.spans_constant, 0.0
    on_the_edge = least == greatest and family.sides(np.array([least])).item()
    if has_constant and not on_the_edge:
        offset = 0.0 if spec.offset is None else summary[MEAN, spec.variables[spec.offset]]
        constant = float(family.predictor(mean)) - offset
    reach, last = 1.0, 0.0
    for _ in range(MOST_ITERATIONS):
        steps.spend(steps.moments.rows // 4)
        totals = np.sum(list(strips.map(partial(_at_constant, family, constant))), axis=0)
        deviance, score, information, saturated, weight = totals.tolist()
        if has_constant and on_the_edge:
            return 0.0, saturated, weight
        if not has_constant or spec.offset is None or abs(score) <= 1e-8 * information:
            return deviance, saturated, weight
        # Newton's step, within a reach that doubles until it overshoots.
        reach *= 2.0 if score * last >= 0 else 0.5
        last = math.copysign(min(reach, abs(score) / (information or 1e-300)), score)
        constant += last
    raise not_converged(
        "the null model has no finite fit", "Check the offset: it is on the link's scale."
    )


def _at_constant(family: Family, constant: float, strip: Strip) -> list[float]:
    with np.errstate(all="ignore"):
        terms = family.terms(np.array([constant]) + strip.offsets, strip.observed)
        totals = [*map(strip.total, terms[:3])]
    return [
        *totals,
        family.saturated(strip.observed, strip.weights, strip.counts),
        strip.total(1.0),
    ]


def _fit_of(
    family: Family, steps: Reweighting, best: Maximum, null: float, saturated: float, weight: float
) -> Fit:
    (deviance, pearson, _, moments), solution = best.scored, best.solution
    n, rank = moments.n, len(steps.plain.kept)
    df, dispersion, likelihood, parameters = math.inf, 1.0, saturated - deviance / 2, rank
    findings, notices = verdict.OF_THE_DESIGN, []
    if family.name == "gamma":
        exact = (
            pearson
            <= weight * (_ROUNDING * max(1.0, steps.size_of(solution.coefficients.working))) ** 2
        )
        df, parameters, findings = max(n - rank, 0), rank + 1, findings | verdict.NO_RESIDUAL_DF
        dispersion = (not exact) * pearson / df if df else math.nan
        likelihood = gamma_likelihood(deviance, weight, saturated) if dispersion > 0 else math.nan
        if exact and df:
            notices.append(
                Notice(
                    "perfect_fit",
                    "The residuals are rounding error. Errors are 0, and tests and the "
                    "likelihood are null.",
                )
            )
    elif family.name == "poisson" or steps.design.spec.options.weighted:
        notices += _overdispersion(pearson, n - best.scored.separated - len(solution.kept))
    unbounded = _unbounded(steps.plain, solution)
    if best.limits or unbounded:
        notices.append(_separation(steps.design, unbounded, best.scored.separated))
    raw = solution.coefficients.raw.copy()
    raw[unbounded] = np.nan
    statistics = {
        "deviance": deviance,
        "null_deviance": null,
        "dispersion": dispersion,
        "log_likelihood": likelihood,
        "aic": 2 * parameters - 2 * likelihood,
        "bic": math.log(n) * parameters - 2 * likelihood,
        "iterations": best.iterations,
    }
    estimate = steps.predictor(solution.coefficients.working)
    working = partial(working_block, steps.design, family, estimate, best.limits)
    sigma = math.ldexp(math.sqrt(dispersion), -root_exponent(solution, moments))
    return Fit(
        steps.design,
        last_moments(steps, moments),
        solution.coefficients._replace(raw=raw),
        Covariance(sigma, df),
        FitStatistics(n, rank, tested=0),
        solution,
        steps.plain,
        tuple(notices),
        Particulars(statistics, steps.moments, findings, family, working, False, tuple(unbounded)),
    )


def last_moments(steps: Reweighting, moments: Moments) -> Moments:
    """Clear a step's working response, which is of no further use and may be beyond a document."""
    [response] = steps.design.layout.sources((steps.summer.target,), ())
    moments.sums[:, response] = moments.sums[:, :, response] = 0.0
    return moments


def working_block(
    design: Design, family: Family, estimate: Predictor, limits: Sequence[Limit], block: DesignBlock
) -> DesignBlock:
    """Give a block the weights and the response of the normal equations at an estimate."""
    strip = strip_of(design.spec, design.layout, design.levels, block)
    _, weights, response = working_rows(
        family, estimate.of(strip) + strip.offsets, strip, limits, True
    )
    places = slice(None) if strip.order is None else strip.order
    block = block._replace(values=block.values.copy(), weights=np.empty(strip.size))
    block.values[design.spec.variables[design.spec.target], places] = response
    block.weights[places] = weights
    return block


def _unbounded(plain: Solution, limiting: Solution) -> list[int]:
    """The columns in a dependency that holds only once the separated rows are gone."""
    lost = set(plain.kept.tolist()).difference(limiting.kept.tolist())
    return sorted(lost.union(*(dependency(limiting, column) for column in lost)))


def _separation(design: Design, unbounded: Sequence[int], rows: int) -> Notice:
    names = listed(
        [design.names[column] for column in design.order.tolist() if column in unbounded]
    )
    message = (
        f"There is no finite estimate of {names}, so that is null: {rows:,} rows can be predicted "
        "exactly, and the likelihood rises without end. The rest is the limiting fit, which is "
        "that of the other rows. Join rare levels, remove a term, or add rows."
    )
    return Notice("separation", message)


def _overdispersion(pearson: float, df: float) -> list[Notice]:
    if df <= 0 or pearson < _DISPERSED * df or special.chdtrc(df, pearson) > _DOUBT:
        return []
    message = (
        f"The target varies {pearson / df:.3g} times as much as its family allows, so classical "
        f"errors are too small by a factor of about {math.sqrt(pearson / df):.2g}. standard_errors "
        '"HC1" or "cluster" allows for that, in a fit with no scheduler.'
    )
    return [Notice("overdispersed", message)]
