"""The meaning of arithmetic: inside I(), in a function's argument, on the left, or as weights."""

import math
from collections.abc import Sequence

from gramfit.design.calendar import LEVELS, is_zone
from gramfit.design.formula.evaluation import constant_of
from gramfit.design.formula.expression import (
    ROW,
    Expression,
    column,
    columns_in,
    nodes,
    number_text,
)
from gramfit.design.formula.functions import FUNCTIONS
from gramfit.design.formula.grammar import Node, invalid
from gramfit.errors import quoted

CALENDAR = tuple(LEVELS)
TERM_FUNCTIONS = ("poly", "ns", "bs", "fourier", "offset", "C", "lower", *CALENDAR)
_KNOWN = (*FUNCTIONS, "pmax", "pmin", "scale", "center", "row", "I", *TERM_FUNCTIONS)


def arithmetic(node: Node) -> Expression:
    """Turn syntax into an expression, in which operators are arithmetic, as they are inside I()."""
    kind, position, text, children = node
    if kind in ("name", "constant") and text == "pi":
        return Expression("number", text="pi", value=math.pi)
    if kind in ("name", "quoted"):
        return column(text)
    if kind in ("number", "flag"):
        if math.isinf(value := float(text)):
            raise invalid(position, "this number is too large.")
        return Expression("number", text=number_text(value), value=value)
    if kind in ("sum", "product"):
        return Expression(kind, tuple(map(arithmetic, children)), text)
    if kind in ("power", "and", "or", "not"):
        return Expression(kind, tuple(map(arithmetic, children)))
    if kind == "comparison":
        return _comparison(node)
    if kind == "signed" and text == "-":
        return Expression("negative", (arithmetic(children[0]),))
    if kind in ("group", "signed"):
        return arithmetic(children[0])
    if kind == "call":
        return _call(node)
    problems = {
        "string": "quotes mark a level. Put backticks around a column's name.",
        "dot": "a dot stands for all other columns, and only among terms.",
        "keyword": f"there is no argument {quoted(text)} here. To compare, write ==.",
    }
    raise invalid(position, problems.get(kind, "only + - * / and ^ can join numbers here."))


def varying(node: Node, role: str = "a term") -> Expression:
    """Read arithmetic that must use a column. `role` names it in the refusal."""
    expression = arithmetic(node)
    if not columns_in(expression):
        raise invalid(node.position, f"{role} must use a column.")
    return expression


def constant(node: Node, role: str) -> float:
    """Read arithmetic that must come to a number. `role` names it in the refusal."""
    value = constant_of(arithmetic(node))
    if value is None:
        raise invalid(node.position, f"{role} must be a number.")
    return value


def arguments(call: Node, names: Sequence[str], optional: int = 0) -> dict[str, Node]:
    """Return a call's arguments by name, whether they were given by name or by position."""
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
    return {name: given[name] for name in names if name in given}


def learns(expression: Expression) -> bool:
    """Say whether an expression has a constant that is still to be learnt from the data."""
    return any(None in node.constants for node in nodes(expression))


def calendar_part(call: Node) -> tuple[Expression, str]:
    """Read month(), weekday() or hour(). Also return its time zone, or nothing for UTC."""
    given = arguments(call, ["x", "tz"], optional=1)
    subject, zone = given["x"], given.get("tz")
    if subject.kind not in ("name", "quoted"):
        raise invalid(subject.position, f"{call.text} takes a column's name.")
    if zone is None:
        return Expression(call.text, (column(subject.text),)), ""
    if zone.kind != "string" or not is_zone(zone.text):
        raise invalid(zone.position, 'tz takes the name of a time zone, such as "Europe/Oslo".')
    return Expression(
        call.text, (column(subject.text), Expression("string", text=zone.text))
    ), zone.text


def _compared(node: Node) -> Expression:
    if node.kind == "call" and node.text in LEVELS:
        return calendar_part(node)[0]
    return Expression("string", text=node.text) if node.kind == "string" else arithmetic(node)


def _comparison(node: Node) -> Expression:
    """What a text is compared with decides its meaning, which waits for the column's kind."""
    operands = tuple(map(_compared, node.children))
    kinds = sorted("column" if operand.op in LEVELS else operand.op for operand in operands)
    if "string" in kinds and kinds != ["column", "string"]:
        raise invalid(node.position, "a text can be compared only with a column as it stands.")
    return Expression("comparison", operands, node.text)


def _call(node: Node) -> Expression:
    name = node.text
    if name == "log":
        given = arguments(node, ["x", "base"], optional=1)
        if "base" in given and ((base := constant(given["base"], "the base")) <= 0 or base == 1):
            raise invalid(given["base"].position, "the base must be above 0, and not 1.")
        return Expression(name, tuple(map(arithmetic, given.values())))
    if name == "I" or name in FUNCTIONS:
        inner = arithmetic(arguments(node, ["x"])["x"])
        return inner if name == "I" else Expression(name, (inner,))
    if name in ("pmax", "pmin"):
        if len(node.children) < 2:
            raise invalid(node.position, f"{name} lacks an argument: write it as {name}(a, b).")
        return Expression(name, tuple(map(arithmetic, node.children)))
    if name in ("scale", "center"):
        return _scaled(node)
    if name == "row":
        arguments(node, [])
        return column(ROW)
    if name in TERM_FUNCTIONS:
        raise invalid(node.position, f"{name}() is a term of its own, and cannot be used here.")
    # A near name is another function, and so another model. Only another spelling is offered.
    spellings = {known.lower(): known for known in _KNOWN} | {"ln": "log"}
    meant = spellings.get(name.lower()) if name != "c" else None
    hint = f" Did you mean {quoted(meant)}?" if meant else ""
    problem = f"gramfit lacks the function {quoted(name)}.{hint} It has {', '.join(_KNOWN)}."
    raise invalid(node.position, problem)


def _scaled(call: Node) -> Expression:
    names = ["x", "center", "scale"] if call.text == "scale" else ["x"]
    given = arguments(call, names, optional=len(names) - 1)
    subject = varying(given.pop("x"), f"{call.text}()")
    constants: dict[str, float | None] = {"center": None, "scale": None if len(names) > 1 else 1.0}
    spelled = ""
    for name, node in given.items():
        if node.kind == "flag" and node.text == "1":
            continue
        off = node.kind == "flag"
        constants[name] = value = float(name == "scale") if off else constant(node, name)
        if name == "scale" and value <= 0:
            raise invalid(node.position, "scale must be above 0.")
        spelled += f", {name} = {'FALSE' if off else number_text(value)}"
    return Expression(call.text, (subject,), spelled, constants=tuple(constants.values()))
