"""Reads values of the target back to the predictor, by inverting the prediction interval."""

import math
from typing import NamedTuple

import numpy as np

from app.arrays import Floats
from app.design.evaluation import UndefinedError, evaluate
from app.design.expression import Expression, written
from app.design.inversion import NotMonotoneError, invert
from app.design.terms import Specification
from app.errors import GramfitError, Notice, listed, quoted
from app.model.fit import Fit, scaled_origin
from app.model.predict import new_row_spreads
from app.solver.basis import RESPONSE
from app.solver.variables import EXPONENT, MAXIMUM, MINIMUM, ORIGIN
from app.stats.inference import t_quantile
from app.table import Numbers


class Solutions(NamedTuple):
    intervals: Floats  # (3, values): x, lower, upper; not finite where there is none
    notices: list[Notice]


def check_readable(spec: Specification) -> None:
    """Refuses, before any fitting, a model that has no one x for a y."""
    atoms = [atom for term in spec.terms for atom in term.atoms]
    parts = [part for atom in atoms for part in atom.parts]
    if len(spec.inputs) != 1 or len(atoms) != 1 or len(parts) != 1 or len(parts[0].powers) != 1:
        raise _unreadable("The model must have one numeric predictor in one term")


def _unreadable(reason: str) -> GramfitError:
    detail = f"solve_for cannot read this model back. {reason}, as in y ~ x or y ~ log(x)."
    return GramfitError("invalid_option", detail, option="solve_for")


def read_back(fit: Fit, targets: Floats, weights: Floats | None, confidence: float) -> Solutions:
    spec, summary = fit.design.spec, fit.moments.summary
    base, power = spec.terms[0].atoms[0].parts[0].powers[0]
    variable = spec.variables[base]
    scatter, notices = new_row_spreads(fit, weights, len(targets))
    with np.errstate(all="ignore"):
        intervals = _working_intervals(fit, _on_fitted_scale(spec, targets), scatter, confidence)
        intervals = np.ldexp(intervals, power * int(summary[EXPONENT, variable]))
        if fit.design.coding.shifted[spec.intercept]:
            intervals += summary[ORIGIN, variable]
    term = Expression("power", (base, Expression("number", value=power))) if power > 1 else base
    try:
        intervals = invert(
            term, intervals, {spec.inputs[0]: Numbers(summary[[MINIMUM, MAXIMUM], 0])}
        )
    except NotMonotoneError:
        name = quoted(spec.terms[0].name)
        raise _unreadable(
            f"The term must only rise or only fall over the data, unlike {name}"
        ) from None

    unsolved = ~np.isfinite(intervals[0])
    intervals[1:, unsolved] = np.nan
    unbounded = ~np.isfinite(intervals[1:]).all(axis=0) & ~unsolved & ~np.isnan(scatter)
    for rows, problem in (
        (unsolved, "have no solution: the fit is flat, or never reaches them"),
        (
            unbounded,
            "have an unbounded interval: the data cannot rule out that the fit levels off first",
        ),
    ):
        if len(found := np.flatnonzero(rows)):
            entries = listed(found[:8].tolist(), len(found))
            notices.append(Notice("undefined", f"Entries {entries} of solve_for {problem}."))
    return Solutions(intervals, notices)


def _on_fitted_scale(spec: Specification, targets: Floats) -> Floats:
    if not len(targets):
        return targets
    try:
        return evaluate(spec.target, {spec.numeric[-1]: Numbers(targets)}).values
    except UndefinedError as error:
        detail = (
            f"{quoted(written(spec.target))} is undefined for entry {error.row} of solve_for. "
            "Give a value that the target can take."
        )
        raise GramfitError("invalid_value", detail, option="solve_for", row=error.row) from None


def _working_intervals(fit: Fit, targets: Floats, scatter: Floats, confidence: float) -> Floats:
    """Fieller's interval for the term's working column u.

    With d the distance from the solution, it is where (slope d)² <= t² (c + 2 b d + a d²), the
    right side being the variance of a new observation less the fit.
    """
    solution, errors, intercept = fit.solution, fit.errors, fit.design.spec.intercept
    remainders, kept = solution.factor.remainders[0], solution.kept
    if len(kept) <= intercept or not (slope := -remainders[RESPONSE, int(intercept)]):
        return np.full((3, len(targets)), np.nan)
    responses = np.ldexp(targets, -int(solution.exponents[-1])) - scaled_origin(fit)
    centre = (responses + intercept * remainders[RESPONSE, 0]) / slope

    # The direction of a row is `fixed + u * moving`.
    whitening = remainders[kept, : 1 + intercept] / np.sqrt(solution.factor.pivots[0, kept, None])
    whitening = errors.sigma * whitening if errors.root is None else errors.root.T @ whitening
    fixed, moving = intercept * whitening[:, 0], whitening[:, -1]
    at_centre = fixed[:, None] + moving[:, None] * centre
    t_squared = t_quantile(errors.df, confidence) ** 2
    b = t_squared * (moving @ at_centre)
    c = t_squared * (np.sum(at_centre**2, axis=0) + scatter**2)
    leading = slope**2 - t_squared * (moving @ moving)
    if not leading > 0 or errors.unknown is not None:
        # The slope may be zero, so values ever further out on both sides are plausible.
        leading = math.nan
    # The nearer end comes from the product of the roots, since their formula would cancel.
    far = b + np.copysign(np.sqrt(b**2 + leading * c), b)
    near = np.where(far == 0, 0.0, -c / far)
    return np.array([centre, centre + near, centre + far / leading])
