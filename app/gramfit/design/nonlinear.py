"""A nonlinear model as a linear one: its terms are its slopes, and its offset is its value.

So at the estimates, errors, tests and intervals are those of any linear fit, by the delta method.
"""

from collections.abc import Collection, Sequence

from gramfit.design.formula.arithmetic import arithmetic
from gramfit.design.formula.derivatives import has_parameter
from gramfit.design.formula.dialects import in_own_dialect
from gramfit.design.formula.expression import Expression, column, columns_in, nodes, rewritten
from gramfit.design.formula.grammar import Node, invalid, parse_expression
from gramfit.design.terms import Factor, Part
from gramfit.errors import GramfitError, quoted
from gramfit.runtime.limits import Limits

# Each of the curves that find their own start, with its parameters in order.
CURVES = {
    "logistic4": ("bottom + (top - bottom)/(1 + (ec50/x)^hill)", ("bottom", "top", "ec50", "hill")),
    "michaelis_menten": ("vmax*x/(km + x)", ("vmax", "km")),
    "plateau": ("plateau + (initial - plateau)*exp(-rate*x)", ("plateau", "initial", "rate")),
    "growth": ("limit/(1 + exp(-rate*(x - midpoint)))", ("limit", "midpoint", "rate")),
    "sinusoid": (
        "mean + amplitude*sin(2*pi*x/period + phase)",
        ("mean", "amplitude", "period", "phase"),
    ),
}


def function_of(right: Node, parameters: Collection[str]) -> Expression:
    """Read the right side of a formula as arithmetic in columns and some parameters."""

    def marked(node: Expression) -> Expression:
        is_parameter = node.op == "column" and node.text in parameters
        return node._replace(op="parameter") if is_parameter else node

    function = rewritten(arithmetic(right), marked)
    used = {node.text for node in nodes(function) if node.op == "parameter"}
    for name in (name for name in parameters if name not in used):
        detail = f"start has {quoted(name)}, which the formula's right side lacks. Remove it."
        raise GramfitError("invalid_option", detail, option="start")
    if any(node.constants and has_parameter(node) for node in nodes(function)):
        raise invalid(right.position, "a centre or a scale cannot be learnt of a parameter.")
    if any(side.op == "string" for n in nodes(function) if has_parameter(n) for side in n.args):
        raise invalid(
            right.position, "a parameter is a number, and cannot be compared with a text."
        )
    return function


def function_of_one(text: str, parameters: Collection[str], feature: str) -> Expression:
    """Read one of this package's own functions of x, with a feature in the place of x."""
    function = function_of(in_own_dialect(parse_expression(text, Limits())), parameters)
    return rewritten(function, lambda node: column(feature) if node == column("x") else node)


def linearised_terms(
    function: Expression, left: Expression, parameters: Sequence[str]
) -> list[tuple[Factor, ...]]:
    """Return a term for each parameter, and then the offset."""
    for name in set(columns_in(left)).intersection(parameters):
        raise invalid(0, f"the parameter {quoted(name)} cannot stand on the left. Move it over.")
    if len(outcomes := columns_in(left)) == 1 and outcomes[0] in columns_in(function):
        raise invalid(0, f"the target {quoted(outcomes[0])} cannot also be a predictor.")
    slopes = [Part(name, ((Expression("slope", (function,), name), 1),)) for name in parameters]
    value = Part("", ((Expression("curve", (function,)), 1),))
    return [
        *((Factor(part.name, (part,)),) for part in slopes),
        (Factor("", (value,), offset=True),),
    ]
