"""Reads values of the target back to the predictor, by inverting the prediction interval."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.formula.evaluation import UndefinedError, evaluate
from gramfit.design.formula.expression import Expression, written
from gramfit.design.formula.inversion import NotMonotoneError, invert
from gramfit.design.levels import Design
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError, Notice, listed, quoted
from gramfit.model.fit import Fit, margin_of
from gramfit.model.monotone_curve import linear_curve, read_back
from gramfit.solver.solution import unscale
from gramfit.solver.variables import MAXIMUM, MINIMUM
from gramfit.stats.inference import root_exponent
from gramfit.stats.intervals import Line, fill_readings
from gramfit.table import Numbers

_UNSOLVED = "have no solution: the fit is flat, or never reaches them"
_UNBOUNDED = "have an unbounded interval: the data cannot rule out that the fit levels off first"


def check_readable(spec: Specification) -> None:
    """Refuse, before any fitting, a model that cannot have one x for a y."""
    if len(spec.inputs) != 1 or spec.categories or spec.numeric_inputs != spec.inputs:
        raise _unreadable("It must have one numeric predictor, as in y ~ x or y ~ poly(x, 2).")


def _unreadable(reason: str) -> GramfitError:
    detail = f"solve_for cannot read this model back. {reason}"
    return GramfitError("invalid_option", detail, option="solve_for")


def is_line(spec: Specification) -> bool:
    """Say whether a readable model is one power of one variable, which has a closed form."""
    parts = [part for term in spec.terms for factor in term.factors for part in factor.parts]
    return len(parts) == 1 and len(parts[0].powers) == 1 and spec.offset is None


def line_of(design: Design) -> Line:
    """Describe a model of one monotone term to the kernels that read values back."""
    spec, shifted = design.spec, design.coding.shifted
    base, power = spec.terms[0].factors[0].parts[0].powers[0]
    return Line(
        int(spec.intercept),
        spec.variables[base],
        power,
        bool(shifted[spec.intercept]),
        spec.variables[spec.target],
        bool(shifted[-1]),
    )


def inverse_prediction(fit: Fit, targets: Floats, weights: Floats, confidence: float) -> Floats:
    """Return (3, targets): x, lower and upper; not finite where there is none."""
    spec, summary, errors = fit.design.spec, fit.moments.summary, fit.covariance
    margin, scaled = margin_of(fit, confidence), on_fitted_scale(spec, targets)
    if fit.family is not None:
        with np.errstate(all="ignore"):
            scaled = fit.family.predictor(scaled)
        for entry in np.flatnonzero(~np.isfinite(scaled))[:1].tolist():
            detail = f"Entry {entry} of solve_for is a mean that the family cannot have. Remove it."
            raise GramfitError("invalid_value", detail, option="solve_for", row=entry)
    if errors.unknown is not None:
        margin = margin._replace(quantile=math.nan)
    with suppress(NotMonotoneError):
        if is_line(spec):
            root = np.empty((0, 0)) if errors.root is None else np.ascontiguousarray(errors.root)
            intervals, working = np.empty((3, len(targets))), fit.coefficients.working
            line, solution = line_of(fit.design), fit.solution
            fill_readings(
                intervals, working, solution, summary, line, scaled, weights, margin, root
            )
            return to_predictor(spec, intervals, summary[[MINIMUM, MAXIMUM], 0])
    scatters = unscale(errors.sigma, root_exponent(fit.solution, fit.moments)) / np.sqrt(weights)
    try:
        return read_back(linear_curve(fit), summary, scaled, scatters, margin.quantile)
    except NotMonotoneError:
        raise _unreadable(
            f"The curve must only rise or only fall over the data's {quoted(spec.inputs[0])}, or "
            "a y can have several x. Fit only the rows of one branch."
        ) from None


def to_predictor(spec: Specification, intervals: Floats, ends: Floats) -> Floats:
    """Turn a term's values into those of its column, which lies between `ends` in the data."""
    base, power = spec.terms[0].factors[0].parts[0].powers[0]
    term = Expression("power", (base, Expression("number", value=power))) if power > 1 else base
    intervals = invert(term, intervals, {spec.inputs[0]: Numbers(ends)})
    intervals[1:, ~np.isfinite(intervals[0])] = np.nan
    return intervals


def reading_notices(intervals: Sequence[Sequence[float]], bounded: Sequence[bool]) -> list[Notice]:
    """`bounded` says for each entry whether it could have had an interval."""
    unsolved, unbounded = [], []
    for entry, (x, lower, upper, expected) in enumerate(zip(*intervals, bounded, strict=True)):
        if not math.isfinite(x):
            unsolved.append(entry)
        elif expected and not (math.isfinite(lower) and math.isfinite(upper)):
            unbounded.append(entry)
    return [
        Notice("undefined", f"Entries {listed(entries)} of solve_for {problem}.")
        for entries, problem in ((unsolved, _UNSOLVED), (unbounded, _UNBOUNDED))
        if entries
    ]


def on_fitted_scale(spec: Specification, targets: Floats) -> Floats:
    """Transform the values to solve for as the left side does, if it has a way back."""
    if spec.left.op == "column" or not spec.invertible or not len(targets):
        return np.array(targets)
    try:
        return evaluate(spec.left, {spec.outcomes[0]: Numbers(targets)}).values
    except UndefinedError as error:
        detail = (
            f"{quoted(written(spec.left))} is undefined for entry {error.row} of solve_for. "
            "Give a value that the target can take."
        )
        raise GramfitError("invalid_value", detail, option="solve_for", row=error.row) from None
