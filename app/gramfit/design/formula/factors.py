"""The meaning of a formula's columns, calls and arithmetic."""

import math
from collections import Counter
from collections.abc import Sequence

from gramfit.design.formula.evaluation import constant_of
from gramfit.design.formula.expression import (
    ONE,
    Expression,
    column,
    columns_in,
    number_text,
    written,
)
from gramfit.design.formula.functions import FUNCTIONS
from gramfit.design.formula.grammar import Node, invalid
from gramfit.design.terms import Factor, Part, numeric_factor, power_part, term_name
from gramfit.errors import quoted, suggestion
from gramfit.runtime.limits import Limits
from gramfit.table import SECONDS_IN, TimeUnit

_TERM_FUNCTIONS = ("I", "poly", "C", "factor", "lower", "fourier")
# A year is a Julian one, so that leap days do not shift its wave.
_PERIOD_SECONDS = {"day": 86400, "week": 7 * 86400, "year": 31_557_600}
_TARGET_FUNCTIONS = ("log", "log2", "log10", "log1p", "sqrt")


def target_of(node: Node) -> Expression:
    """Read a formula's left side: a column, or one of the transformations that can be undone."""
    target = arithmetic(node)
    inner = target
    if target.op in _TARGET_FUNCTIONS:
        inner = target.args[0]
    elif target.text == "*/" and target.op == "product" and target.args[0] == ONE:
        inner = target.args[1]
    if inner.op != "column":
        allowed = ", ".join(_TARGET_FUNCTIONS)
        raise invalid(
            node.position, f"the left side must be a column, or {allowed} or I(1/y) of one."
        )
    return target


def factor_of(node: Node, time_unit: TimeUnit, limits: Limits) -> Factor:
    """Read one operand of a term: a category, poly(), fourier() or arithmetic on columns."""
    if node.kind == "call" and node.text in ("C", "factor", "lower"):
        return _category(node)
    if node.kind == "call" and node.text == "poly":
        return _polynomial(node, limits)
    if node.kind == "call" and node.text == "fourier":
        return _fourier(node, time_unit, limits)
    expression = _varying(node)
    powers = _powers(expression, limits)
    if len(powers) == 1 and expression == next(iter(powers)) and expression.op == "column":
        return numeric_factor(power_part(expression, 1))
    if expression.op == "power" and len(powers) == 1 and expression.args[0] in powers:
        return numeric_factor(power_part(*powers.popitem()))
    name = written(expression) if expression.op in FUNCTIONS else f"I({written(expression)})"
    return numeric_factor(Part(name, tuple(powers.items())))


def raised(factor: Factor, exponent: Node, limits: Limits) -> Factor | None:
    """Raise a factor of one numeric column to a power. Return None where ^ crosses terms."""
    if len(factor.parts) != 1:
        return None
    power, (name, powers) = whole_number(exponent, "a power of a term"), factor.parts[0]
    check_degree(power * max(own for _, own in powers), limits)
    if power == 1:
        return factor
    if len(powers) == 1:
        return numeric_factor(power_part(powers[0][0], powers[0][1] * power))
    return numeric_factor(
        Part(f"{name}^{power}", tuple((base, own * power) for base, own in powers))
    )


def check_degree(degree: int, limits: Limits, option: str = "formula") -> None:
    """Refuse a power above the limit, and blame `option` for it."""
    if degree > limits.max_degree:
        what = f"The model has a power of {min(degree, 10**9):,}"
        raise limits.exceeded("max_degree", what, "Use a lower degree.", option=option)


def whole_number(node: Node, role: str) -> int:
    """Read a literal whole number of 1 or more. `role` names it in the refusal of anything else."""
    value = float(node.text) if node.kind == "number" else 0.0
    if value < 1 or not value.is_integer():
        hint = " For any other power, write I(x^0.5)." if "power" in role else ""
        raise invalid(node.position, f"{role} must be a whole number of 1 or more.{hint}")
    return int(value)


def arithmetic(node: Node) -> Expression:
    """Turn syntax into an expression, in which operators are arithmetic, as they are inside I()."""
    kind, position, text, children = node
    if kind == "name" and text == "pi":
        return Expression("number", text="pi", value=math.pi)
    if kind in ("name", "quoted"):
        return column(text)
    if kind == "number":
        if math.isinf(value := float(text)):
            raise invalid(position, "this number is too large.")
        return Expression("number", text=number_text(value), value=value)
    if kind in ("sum", "product"):
        return Expression(kind, tuple(map(arithmetic, children)), text)
    if kind == "power":
        return Expression(kind, tuple(map(arithmetic, children)))
    if kind == "signed" and text == "-":
        return Expression("negative", (arithmetic(children[0]),))
    if kind in ("group", "signed"):
        return arithmetic(children[0])
    if kind == "call":
        return _call(node)
    problems = {
        "string": "quotes mark a level. Put backticks around a column's name.",
        "dot": "a dot stands for all other columns, and only among terms.",
    }
    raise invalid(position, problems.get(kind, "only + - * / and ^ can join numbers here."))


def _call(node: Node) -> Expression:
    if node.text == "log" and len(node.children) == 2:
        problem = (
            "log takes no base. Write log10(x) or log2(x), or I(log(x) / log(b)) for the base b."
        )
        raise invalid(node.children[1].position, problem)
    if node.text == "I" or node.text in FUNCTIONS:
        inner = arithmetic(_arguments(node, ["x"])[0])
        return inner if node.text == "I" else Expression(node.text, (inner,))
    if node.text in _TERM_FUNCTIONS:
        raise invalid(
            node.position, f"{node.text}() is a term of its own, and cannot be used here."
        )
    known = [*FUNCTIONS, *_TERM_FUNCTIONS]
    hint = " Did you mean 'log'?" if node.text == "ln" else suggestion(node.text, known)
    problem = (
        f"there is no function {quoted(node.text)}.{hint} The functions are {', '.join(known)}."
    )
    raise invalid(node.position, problem)


def _arguments(call: Node, names: Sequence[str], optional: int = 0) -> list[Node]:
    """The arguments in order, whether given by position or by name."""
    usage = f"write it as {call.text}({', '.join(names)})."
    given: dict[str, Node] = {}
    for index, child in enumerate(call.children):
        by_name = child.kind == "keyword"
        name = child.text if by_name else "".join(names[index : index + 1])
        if name not in names or name in given:
            raise invalid(child.position, f"{call.text} takes no such argument: {usage}")
        given[name] = child.children[0] if by_name else child
    if any(name not in given for name in names[: len(names) - optional]):
        raise invalid(call.position, f"{call.text} lacks an argument: {usage}")
    return [given[name] for name in names if name in given]


def _varying(node: Node) -> Expression:
    expression = arithmetic(node)
    if not columns_in(expression):
        raise invalid(node.position, "a term must use a column.")
    return expression


def _powers(expression: Expression, limits: Limits) -> Counter[Expression]:
    """Whole powers and products are left to the solver, which forms them without rounding."""
    found: Counter[Expression] = Counter()
    op, args, text, _ = expression
    if op == "product" and "/" not in text and all(columns_in(argument) for argument in args):
        for argument in args:
            found.update(_powers(argument, limits))
    elif op == "power" and args[1].op == "number" and args[1].value.is_integer():
        inner = _powers(args[0], limits)
        found.update({base: power * int(args[1].value) for base, power in inner.items()})
    size = math.prod(power + 1 for power in found.values())
    if not found or not 1 < size <= limits.max_columns or max(found.values()) > limits.max_degree:
        return Counter({expression: 1})
    return found


def _category(call: Node) -> Factor:
    subject, *reference = _arguments(call, ["x", "ref"], optional=1)
    lowered = call.text == "lower"
    if (subject.kind, subject.text) == ("call", "lower"):
        subject, lowered = _arguments(subject, ["x"])[0], True
    if subject.kind not in ("name", "quoted"):
        raise invalid(subject.position, f"{call.text} takes a column's name.")
    baseline = None
    for node in reference:
        sign, node = (
            ("-", node.children[0]) if node.kind == "signed" and node.text == "-" else ("", node)
        )
        if node.kind != "number" and (sign or node.kind != "string"):
            raise invalid(
                node.position, 'ref takes a level in quotes, as in ref="north", or a number.'
            )
        baseline = sign + node.text
    name = f"lower({written(column(subject.text))})" if lowered else term_name(column(subject.text))
    baseline = baseline.lower() if baseline and lowered else baseline
    return Factor(name, (), subject.text, baseline, declared=True, lowered=lowered)


def _polynomial(call: Node, limits: Limits) -> Factor:
    # Powers are always raw, so R's way of asking for that is accepted.
    plain = [
        c
        for c in call.children
        if (c.kind, c.text) != ("keyword", "raw") or c.children[0].text not in ("TRUE", "T")
    ]
    subject, degree_node = _arguments(call._replace(children=tuple(plain)), ["x", "degree"])
    base, degree = _varying(subject), whole_number(degree_node, "the degree")
    check_degree(degree, limits)
    parts = tuple(power_part(base, power) for power in range(1, degree + 1))
    return Factor(f"poly({written(base)}, {degree})", parts)


def _fourier(call: Node, time_unit: TimeUnit, limits: Limits) -> Factor:
    subject, period_node, count_node = _arguments(call, ["t", "period", "k"])
    time, count = _varying(subject), whole_number(count_node, "k")
    named = period_node.kind == "string" and period_node.text in _PERIOD_SECONDS
    if named and time.op != "column":
        raise invalid(subject.position, "a named period needs a column of dates as it stands.")
    period = None if period_node.kind == "string" else constant_of(arithmetic(period_node))
    period = _PERIOD_SECONDS[period_node.text] / SECONDS_IN[time_unit] if named else period
    if period is None or period <= 0:
        problem = 'the period must be a number above 0, or "day", "week" or "year" in quotes.'
        raise invalid(period_node.position, problem)
    if 2 * count > limits.max_columns:
        what = f"fourier needs {min(2 * count, 10**9):,} columns"
        raise limits.exceeded("max_columns", what, "Use a smaller k.", option="formula")
    waves = [
        Expression(wave, (time,), str(harmonic), period)
        for harmonic in range(1, count + 1)
        for wave in ("sine", "cosine")
    ]
    name = f"fourier({written(time)}, {number_text(period)}, {count})"
    parts = tuple(power_part(wave, 1) for wave in waves)
    return Factor(name, parts, dated=time.text if named else None)
