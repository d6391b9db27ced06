"""The fit as an equation that a person can use."""

import math
from collections.abc import Sequence

import numpy as np

from gramfit.design.formula.expression import (
    Expression,
    formula_name,
    number_text,
    rewritten,
    written,
)
from gramfit.design.levels import Design, spelling
from gramfit.model.fit import Fit, scaled_origin
from gramfit.runtime.caches import remembered
from gramfit.solver.basis import RESPONSE
from gramfit.solver.solution import unscale
from gramfit.solver.variables import ORIGIN
from gramfit.stats.fit_statistics import CoefficientTable

_FORMATS = [f".{digits}g" for digits in range(6, 16)]


def curve_of(design: Design, estimates: Sequence[float]) -> tuple[float, float]:
    """Return a and b of a named curve, such as y = a·e^(bx). a is NaN beyond float64's range."""
    a, b = estimates
    if design.spec.options.curve == "logarithmic":
        return a, b
    # exp overflows above 709, and has lost digits below -708.
    return math.exp(a) if abs(a) < 708 else math.nan, b


def equation_of(
    design: Design,
    estimates: Sequence[float],
    cancellations: Sequence[float],
    shifted: Sequence[str] | None = None,
) -> str:
    """Write the fitted equation, with enough digits in each coefficient to be used by hand.

    `cancellations` has each term's size over that of the fit's own variation, and a term many times
    as large needs that many more digits. An aliased term has NaN for that ratio. `shifted` spells
    the terms where they are shifted.
    """
    spec = design.spec
    terms = list(zip(estimates, cancellations, shifted or design.spellings, strict=True))
    terms = design.in_order(terms)
    if spec.options.curve in ("exponential", "power"):
        return f"{formula_name(spec.outcomes[0])} = {_curve(design, terms, shifted is not None)}"
    offset = "" if spec.offset is None else f" + {written(spec.offset, 'sum')}"
    return f"{design.left_side} = {_sum(terms)}{offset}"


def with_link(equation: str, fit: Fit) -> str:
    """Put a family's link around the left side, and say where a term has no finite estimate."""
    assert fit.family is not None
    assert fit.own is not None
    left = fit.design.left_side
    right = equation[len(left) :] + " + terms with no finite estimate" * bool(fit.own.unbounded)
    return f"{fit.family.link}({left}){right}"


def curve_equation_of(design: Design, table: CoefficientTable) -> str:
    """Write a nonlinear fit. A parameter has more digits, the better the data settles it."""
    assert design.spec.function is not None
    numbers = []
    for value, t in zip(design.spec.estimates or table.estimate, table.t_value, strict=True):
        text = _number(value, abs(t))
        numbers.append(f"({text})" if value < 0 else text)
    template = _template(design.spec.function, design.spec.parameters)
    return f"{design.left_side} = {template.format(*numbers)}"


@remembered(lambda text, *_: 4 * len(text))
def _template(function: Expression, parameters: tuple[str, ...]) -> str:
    def marked(node: Expression) -> Expression:
        if node.op == "parameter":
            return Expression("number", text=f"{{{parameters.index(node.text)}}}")
        return node._replace(text=node.text.replace("{", "{{").replace("}", "}}"))

    return written(rewritten(function, marked))


def shifted_equation_of(fit: Fit) -> str:
    """Write the equation with variables counted from their origins, so that terms do not cancel."""
    design, solution, squares = (
        fit.design,
        fit.solution,
        fit.solution.squares if fit.family else fit.rank_check.squares,
    )
    scaled = fit.coefficients.working[0].copy()
    scaled[0] += scaled_origin(fit)
    scaled[np.isnan(fit.coefficients.raw)] = np.nan
    shifts = (solution.exponents[-1] - solution.exponents[:-1]).tolist()
    estimates = [unscale(*pair) for pair in zip(scaled.tolist(), shifts, strict=True)]
    variation = max(squares.explained, 0.0) or abs(squares.total) or math.inf
    with np.errstate(over="ignore"):
        sizes = np.abs(scaled) * np.sqrt(np.abs(solution.gram[0].diagonal()[:RESPONSE]) / variation)
    origins = fit.moments.summary[ORIGIN].tolist()
    spellings = [
        spelling(design.spec, design.levels, column, {v: origins[v] for v in shifted})
        for column, shifted in zip(design.coding.columns, design.coding.shifted, strict=False)
    ]
    return equation_of(design, estimates, sizes.tolist(), spellings)


def _number(value: float, cancellation: float) -> str:
    if value != value:
        return "null"
    if cancellation <= 1:
        return format(value, _FORMATS[0])
    if not cancellation < 1e9:
        return number_text(value)
    return format(value, _FORMATS[math.ceil(math.log10(cancellation))])


def _sum(terms: Sequence[tuple[float, float, str]]) -> str:
    text = ""
    for value, size, factors in terms:
        if size == size:
            sign = " - " if value < 0 else " + "
            text += f"{sign}{_number(abs(value), size)}{'*' if factors else ''}{factors}"
    return ("-" if text[:2] == " -" else "") + (text[3:] or "0")


def _curve(design: Design, terms: Sequence[tuple[float, float, str]], large_offset: bool) -> str:
    """An absolute error in the exponent is a relative one in y, whatever the fit's variation."""
    terms = [
        (value, max(size, abs(value)) * 10, factors)
        for value, size, factors in terms
        if size == size
    ]
    if not terms or terms[0][2]:  # the intercept could not be estimated
        return f"exp({_sum(terms)})"
    (log_a, size, _), *slope = terms
    power = design.spec.options.curve == "power"
    if not abs(log_a) < 708 or (power and large_offset):
        return f"exp({_sum(terms)})"
    a = _number(math.exp(log_a), size / max(abs(log_a), 1) / 10)
    if not slope:
        return a
    b = _sum([(*slope[0][:2], "")])
    return f"{a}*{formula_name(design.spec.inputs[0])}^{b}" if power else f"{a}*exp({_sum(slope)})"
