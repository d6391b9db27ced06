"""Arithmetic on columns, as data: what it is made of and how it is written."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_PLAIN_NAME = re.compile(r"(?:[^\W\d]|\.(?=[^\W\d]))[\w.]*")
_OPERATORS = ("or", "and", "not", "comparison", "sum", "product", "negative", "power")
_BINDING = {op: strength for strength, op in enumerate(_OPERATORS, 1)}
_LEAVES = ("column", "label", "number", "string", "parameter")
# row() is read as a column of this name, which the table is given if a model needs it.
ROW = "row()"


class Expression(NamedTuple):
    """A node of an expression tree. Sums and products are flat, so depth is only real nesting.

    op             args         text                   value         constants
    column, label               its name
    number                      its spelling           itself
    string                      itself                 as a number
    sum, product   operands     an operator for each
    comparison     operands     the operator
    parameter                   its name
    event          a label and its two levels, once they are known
    slope, curve   a function   for a slope, the parameter
    sine, cosine   the time     the harmonic           the period
    scale, center  the operand  further arguments                    the centre and the scale
    ns, bs         the operand  further arguments      the degree    the knots, with both ends
    basis          a spline     its column, from 1

    Any other operator or function has its operands alone. A label is a column that is read as text.
    A constant is None until it has been learnt from the data.
    """

    op: str
    args: tuple[Expression, ...] = ()
    text: str = ""
    value: float = 0.0
    constants: tuple[float | None, ...] = ()


def column(name: str) -> Expression:
    """Return the expression that reads one of the table's columns."""
    return Expression("column", text=name)


def nodes(expression: Expression) -> Iterator[Expression]:
    """Yield an expression and all its subexpressions, each before its own arguments."""
    yield expression
    for argument in expression.args:
        yield from nodes(argument)


def columns_in(expression: Expression) -> list[str]:
    """Return the columns that an expression reads, each once and from left to right."""
    read = (node.text for node in nodes(expression) if node.op in ("column", "label"))
    return list(dict.fromkeys(read))


def rewritten(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """Apply a change to each node, after its arguments."""
    return change(expression._replace(args=tuple(rewritten(a, change) for a in expression.args)))


def is_operator(expression: Expression) -> bool:
    """Say whether an expression needs I() around it to be a term."""
    return expression.op in _BINDING


def number_text(value: float) -> str:
    """Return the shortest spelling that reads back as the same number."""
    return repr(value).removesuffix(".0")


def formula_name(name: str) -> str:
    """Write a column's name as a formula needs it, in backticks unless it is a plain name."""
    if name == ROW or (_PLAIN_NAME.fullmatch(name) and name != "pi"):
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def written(expression: Expression, beside: str = "") -> str:
    """Write an expression in formula syntax, bracketed if need be as an operand of `beside`."""
    op, args, text, value, _ = expression
    if op in _LEAVES:
        return _leaf(op, text)
    if op in ("sine", "cosine"):
        turns = f"{2 * int(text)}*pi*{written(args[0], 'product')}/{number_text(value)}"
        return f"{op[:3]}({turns})"
    if op == "event":
        return written(
            args[0] if len(args) == 1 else Expression("comparison", args[::2], "=="), beside
        )
    if op in ("curve", "slope"):
        return formula_name(text) if op == "slope" else written(args[0], beside)
    if op == "basis":
        return f"{written(args[0])}[{text}]"
    if op not in _BINDING:
        return f"{op}({', '.join(map(written, args))}{text})"
    operands = [written(argument, op) for argument in args]
    if op in ("negative", "not"):
        result = ("-" if op == "negative" else "!") + operands[0]
    elif op in ("sum", "product"):
        gap = " " if op == "sum" else ""
        rest = zip(text[1:], operands[1:], strict=True)
        result = operands[0] + "".join(gap + sign + gap + operand for sign, operand in rest)
    else:
        result = {"power": "^", "and": " & ", "or": " | "}.get(op, f" {text} ").join(operands)
    return f"({result})" if _BINDING[op] <= _BINDING.get(beside, 0) else result


def _leaf(op: str, text: str) -> str:
    if op == "string":
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return text if op == "number" else formula_name(text)


def oscillates(expression: Expression) -> bool:
    """Say whether an expression has a sine or cosine anywhere within it."""
    waves = ("sin", "cos", "tan", "sine", "cosine")
    return expression.op in waves or any(map(oscillates, expression.args))
