"""The fit as an equation that a person can use."""

import math
from collections.abc import Sequence

from app.design.expression import formula_name, number_text, written
from app.design.levels import spelling
from app.model.fit import Fit, scaled_origin
from app.solver.basis import RESPONSE
from app.solver.solution import unscale
from app.solver.variables import ORIGIN

_DIGITS = 6


def curve_of(fit: Fit, estimates: Sequence[float]) -> tuple[float, float]:
    """a and b, NaN where float64 cannot hold them."""
    a, b = estimates
    if fit.design.spec.curve == "logarithmic":
        return a, b
    # exp overflows above 709, and has lost digits below -708.
    return math.exp(a) if abs(a) < 708 else math.nan, b


def equation_of(fit: Fit, estimates: Sequence[float], large_offset: bool) -> str:
    """With a large offset, in the shifted variables, where the terms do not cancel."""
    design, solution, spec = fit.design, fit.solution, fit.design.spec
    if large_offset:
        scaled = (-solution.factor.remainders[0, RESPONSE, :RESPONSE]).tolist()
        scaled[0] += scaled_origin(fit)
        shifts = (solution.exponents[-1] - solution.exponents[:-1]).tolist()
        estimates = [unscale(*pair) for pair in zip(scaled, shifts, strict=True)]
        squares = solution.gram[0].diagonal().tolist()
        origins = fit.moments.summary[ORIGIN].tolist()
        spellings: Sequence[str] = [
            spelling(spec, design.levels, column, {v: origins[v] for v in shifted})
            for column, shifted in zip(design.coding.columns, design.coding.shifted, strict=False)
        ]
    else:
        scaled, squares = solution.coefficients.tolist(), solution.raw_gram.diagonal().tolist()
        spellings = design.spellings

    # A term many times the size of the fit's own variation needs that many more digits.
    variation = fit.unpenalised.squares.explained or fit.unpenalised.squares.total or math.inf
    order = range(len(spellings)) if design.coding.reported is None else design.coding.reported
    terms = [
        (estimates[j], abs(scaled[j]) * math.sqrt(abs(squares[j]) / variation), spellings[j])
        for j in order
        if solution.factor.resolved[j]
    ]
    if spec.curve in ("exponential", "power"):
        return f"{formula_name(spec.numeric[-1])} = {_curve(fit, terms, large_offset)}"
    return f"{written(spec.target)} = {_sum(terms)}"


def _number(value: float, cancellation: float) -> str:
    if math.isnan(value):
        return "null"
    if cancellation <= 1:
        return f"{value:.{_DIGITS}g}"
    if not cancellation < 1e9:
        return number_text(value)
    return f"{value:.{_DIGITS + math.ceil(math.log10(cancellation))}g}"


def _sum(terms: Sequence[tuple[float, float, str]]) -> str:
    text = "".join(
        f" {'-' if value < 0 else '+'} {_number(abs(value), size)}{'*' if factors else ''}{factors}"
        for value, size, factors in terms
    )
    return ("-" if text.startswith(" -") else "") + (text[3:] or "0")


def _curve(fit: Fit, terms: Sequence[tuple[float, float, str]], large_offset: bool) -> str:
    """An absolute error in the exponent is a relative one in y, whatever the fit's variation."""
    terms = [(value, max(size, abs(value)) * 10, factors) for value, size, factors in terms]
    (log_a, size, _), *slope = terms
    power = fit.design.spec.curve == "power"
    if not abs(log_a) < 708 or (power and large_offset):
        return f"exp({_sum(terms)})"
    a = _number(math.exp(log_a), size / max(abs(log_a), 1) / 10)
    if not slope:
        return a
    b = _sum([(*slope[0][:2], "")])
    return (
        f"{a}*{formula_name(fit.design.spec.inputs[0])}^{b}" if power else f"{a}*exp({_sum(slope)})"
    )
