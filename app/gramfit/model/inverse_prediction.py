"""Reads values of the target back to the predictor, by inverting the prediction interval."""

import math
from collections.abc import Sequence

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.formula.evaluation import UndefinedError, evaluate
from gramfit.design.formula.expression import Expression, written
from gramfit.design.formula.inversion import NotMonotoneError, invert
from gramfit.design.levels import Design
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError, Notice, listed, quoted
from gramfit.model.fit import Fit, margin_of
from gramfit.solver.variables import MAXIMUM, MINIMUM
from gramfit.stats.intervals import Line, fill_readings
from gramfit.table import Numbers

_UNSOLVED = "have no solution: the fit is flat, or never reaches them"
_UNBOUNDED = "have an unbounded interval: the data cannot rule out that the fit levels off first"


def check_readable(spec: Specification) -> None:
    """Refuses, before any fitting, a model that has no one x for a y."""
    factors = [factor for term in spec.terms for factor in term.factors]
    parts = [part for factor in factors for part in factor.parts]
    if len(spec.inputs) != 1 or len(factors) != 1 or len(parts) != 1 or len(parts[0].powers) != 1:
        raise _unreadable("The model must have one numeric predictor in one term")


def _unreadable(reason: str) -> GramfitError:
    detail = f"solve_for cannot read this model back. {reason}, as in y ~ x or y ~ log(x)."
    return GramfitError("invalid_option", detail, option="solve_for")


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
    margin = margin_of(fit, confidence)
    if errors.unknown is not None:
        margin = margin._replace(quantile=math.nan)
    root = np.empty((0, 0)) if errors.root is None else np.ascontiguousarray(errors.root)
    intervals, scaled = np.empty((3, len(targets))), on_fitted_scale(spec, targets)
    line = line_of(fit.design)
    working = fit.coefficients.working
    fill_readings(intervals, working, fit.solution, summary, line, scaled, weights, margin, root)
    try:
        return to_predictor(spec, intervals, summary[[MINIMUM, MAXIMUM], 0])
    except NotMonotoneError:
        name = quoted(spec.terms[0].name)
        raise _unreadable(
            f"{name} can take one value at several x. The term must only rise or only fall"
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
    """Transform the values to solve for as the formula's left side does."""
    if spec.target.op == "column" or not len(targets):
        return np.array(targets)
    try:
        return evaluate(spec.target, {spec.numeric[-1]: Numbers(targets)}).values
    except UndefinedError as error:
        detail = (
            f"{quoted(written(spec.target))} is undefined for entry {error.row} of solve_for. "
            "Give a value that the target can take."
        )
        raise GramfitError("invalid_value", detail, option="solve_for", row=error.row) from None
