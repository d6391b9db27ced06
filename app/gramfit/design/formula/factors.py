"""The meaning of each operand of a formula's terms."""

import math
from collections import Counter

from gramfit.design.formula.arithmetic import (
    CALENDAR,
    arguments,
    arithmetic,
    calendar_part,
    constant,
    varying,
)
from gramfit.design.formula.evaluation import constant_of
from gramfit.design.formula.expression import (
    Expression,
    column,
    columns_in,
    is_operator,
    number_text,
    written,
)
from gramfit.design.formula.grammar import Node, invalid
from gramfit.design.formula.splines import basis_size
from gramfit.design.terms import Factor, Part, numeric_factor, power_part, term_name
from gramfit.runtime.limits import Limits
from gramfit.table import SECONDS_IN, TimeUnit, date_value

# A year is a Julian one, so that leap days do not shift its wave.
_PERIOD_SECONDS = {"day": 86400, "week": 7 * 86400, "year": 31_557_600}
_CUBIC = 3


def factor_of(node: Node, time_unit: TimeUnit, limits: Limits) -> Factor:
    """Read one operand of a term: a category, a function of several columns, or arithmetic."""
    name = node.text if node.kind == "call" else ""
    if name in ("C", "lower", *CALENDAR):
        return _category(node)
    if name == "poly":
        return _polynomial(node, limits)
    if name == "fourier":
        return _fourier(node, time_unit, limits)
    if name in ("ns", "bs"):
        return _spline(node, time_unit, limits)
    if name == "offset":
        offset = varying(arguments(node, ["x"])["x"], "an offset")
        return Factor(f"offset({written(offset)})", (power_part(offset, 1),), offset=True)
    expression = varying(node)
    powers = _powers(expression, limits)
    if len(powers) == 1 and expression == next(iter(powers)) and expression.op == "column":
        return numeric_factor(power_part(expression, 1))
    if expression.op == "power" and len(powers) == 1 and expression.args[0] in powers:
        return numeric_factor(power_part(*powers.popitem()))
    name = f"I({written(expression)})" if is_operator(expression) else written(expression)
    return numeric_factor(Part(name, tuple(powers.items())))


def raised(factor: Factor, exponent: Node, limits: Limits) -> Factor | None:
    """Raise a factor of one numeric column to a power. Return None where ^ crosses terms."""
    if len(factor.parts) != 1 or factor.offset:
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


def _powers(expression: Expression, limits: Limits) -> Counter[Expression]:
    """Whole powers and products are left to the solver, which forms them without rounding."""
    found: Counter[Expression] = Counter()
    op, args, text, _, _ = expression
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
    given = {"x": call} if call.text in CALENDAR else arguments(call, ["x", "ref"], optional=1)
    subject, function, part, zone = given["x"], call.text, None, ""
    if subject.kind == "call" and subject.text in CALENDAR and function != "lower":
        function, (part, zone) = subject.text, calendar_part(subject)
        subject = Node("quoted", subject.position, part.args[0].text)
    elif function == "C" and (subject.kind, subject.text) == ("call", "lower"):
        subject, function = arguments(subject, ["x"])["x"], "lower"
    if subject.kind not in ("name", "quoted"):
        hint = (
            " A condition is 0 or 1 as it is: write I(x > 0)."
            if subject.kind == "comparison"
            else " Add the labels to the data as a column."
        )
        raise invalid(subject.position, f"{call.text} takes a column's name.{hint}")
    baseline = None
    if (node := given.get("ref")) is not None:
        sign, node = (
            ("-", node.children[0]) if node.kind == "signed" and node.text == "-" else ("", node)
        )
        if node.kind != "number" and (sign or node.kind != "string"):
            raise invalid(
                node.position, 'ref takes a level in quotes, as in ref="north", or a number.'
            )
        baseline = sign + (node.text.lower() if function == "lower" else node.text)
    if function == "C":
        return Factor(term_name(column(subject.text)), (), subject.text, baseline, declared=True)
    name = written(part or Expression(function, (column(subject.text),)))
    dated = subject.text if part else None
    return Factor(name, (), subject.text, baseline, True, function, zone, dated)


def _polynomial(call: Node, limits: Limits) -> Factor:
    # Powers are always raw, so R's way of asking for that is accepted.
    plain = [
        child
        for child in call.children
        if (child.kind, child.text) != ("keyword", "raw") or child.children[0].text != "1"
    ]
    subject, degree_node = arguments(call._replace(children=tuple(plain)), ["x", "degree"]).values()
    base, degree = varying(subject), whole_number(degree_node, "the degree")
    check_degree(degree, limits)
    parts = tuple(power_part(base, power) for power in range(1, degree + 1))
    return Factor(f"poly({written(base)}, {degree})", parts, by_part=True)


def _spline(call: Node, time_unit: TimeUnit, limits: Limits) -> Factor:
    kind = call.text
    names = ["x", "df", "knots", *["degree"] * (kind == "bs"), "Boundary.knots"]
    given = arguments(call, names, optional=len(names) - 1)
    subject, degree, spelled = varying(given["x"]), _CUBIC, ""
    if "df" in given and "knots" in given:
        raise invalid(given["knots"].position, "df and knots both set the knots. Give one.")
    if "degree" in given:
        check_degree(degree := whole_number(given["degree"], "the degree"), limits)
    least = size = basis_size(kind, degree, 0)
    if "df" in given:
        size = whole_number(given["df"], "df")
        if size < least:
            problem = f"df must be at least the degree, {degree}. Raise it, or lower degree."
            raise invalid(given["df"].position, problem)
        spelled = f", {size}"
    if size > limits.max_columns:
        what = f"{kind} needs {min(size, 10**9):,} columns"
        raise limits.exceeded("max_columns", what, "Use a smaller df.", option="formula")
    knots: dict[str, list[float | None]] = {
        "knots": [None] * (size - least),
        "Boundary.knots": [None, None],
    }
    for name in (name for name in knots if name in given):
        values, text = _knots(given[name], time_unit)
        if name != "knots" and (len(values) != 2 or values[0] == values[1]):
            raise invalid(given[name].position, "Boundary.knots takes two different numbers.")
        knots[name], spelled = [*values], f"{spelled}, {name} = {text}"
    spelled += f", degree = {degree}" * (degree != _CUBIC)
    (lower, upper), interior = knots["Boundary.knots"], knots["knots"]
    spline = Expression(kind, (subject,), spelled, degree, (lower, *interior, upper))
    columns = range(1, basis_size(kind, degree, len(interior)) + 1)
    parts = tuple(power_part(Expression("basis", (spline,), str(index)), 1) for index in columns)
    return Factor(written(spline), parts)


def _knots(node: Node, time_unit: TimeUnit) -> tuple[list[float], str]:
    """The knots in order, and their spelling."""
    found = []
    for entry in node.children if (node.kind, node.text) == ("call", "c") else [node]:
        if entry.kind != "string":
            found.append((value := constant(entry, "a knot"), number_text(value)))
        elif (date := date_value(entry.text, time_unit)) is not None:
            found.append((date, f'"{entry.text}"'))
        else:
            raise invalid(
                entry.position, 'a knot must be a number, or a date such as "2026-03-04".'
            )
    found.sort()
    return [value for value, _ in found], f"c({', '.join(text for _, text in found)})"


def _fourier(call: Node, time_unit: TimeUnit, limits: Limits) -> Factor:
    subject, period_node, count_node = arguments(call, ["t", "period", "k"]).values()
    time, count = varying(subject), whole_number(count_node, "k")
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
