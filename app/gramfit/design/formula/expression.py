"""Arithmetic on columns, as data: what it is made of and how it is written."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_PLAIN_NAME = re.compile(r"(?:[^\W\d]|\.(?=[^\W\d]))[\w.]*")
_BINDING = {"sum": 1, "product": 2, "negative": 3, "power": 4}


class Expression(NamedTuple):
    """A node of an expression tree. Sums and products are flat, so depth is only real nesting.

    op             args         text                 value
    column                      its name
    number                      its spelling         itself
    sum, product   operands     an operator for each
    negative, power, or a function's name: operands alone
    response                    its number, in a block that an estimator gives
    sine, cosine   the time     the harmonic         the period
    """

    op: str
    args: tuple["Expression", ...] = ()
    text: str = ""
    value: float = 0.0


ONE = Expression("number", text="1", value=1.0)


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
    return list(dict.fromkeys(node.text for node in nodes(expression) if node.op == "column"))


def number_text(value: float) -> str:
    """Return the shortest spelling that reads back as the same number."""
    return repr(value).removesuffix(".0")


def formula_name(name: str) -> str:
    """Write a column's name as a formula needs it, in backticks unless it is a plain name."""
    if _PLAIN_NAME.fullmatch(name) and name != "pi":
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def written(expression: Expression, beside: str = "") -> str:
    """Write an expression in formula syntax, bracketed if need be as an operand of `beside`."""
    op, args, text, value = expression
    if op == "column":
        return formula_name(text)
    if op == "number":
        return text
    if op == "response":
        return f"response {text}"
    if op in ("sine", "cosine"):
        turns = f"{2 * int(text)}*pi*{written(args[0], 'product')}/{number_text(value)}"
        return f"{op[:3]}({turns})"
    if op not in _BINDING:
        return f"{op}({written(args[0])})"
    operands = [written(argument, op) for argument in args]
    if op == "negative":
        result = "-" + operands[0]
    elif op == "power":
        result = "^".join(operands)
    else:
        gap = " " if op == "sum" else ""
        rest = zip(text[1:], operands[1:], strict=True)
        result = operands[0] + "".join(gap + sign + gap + operand for sign, operand in rest)
    return f"({result})" if _BINDING[op] <= _BINDING.get(beside, 0) else result


def oscillates(expression: Expression) -> bool:
    """Say whether an expression has a sine or cosine anywhere within it."""
    waves = ("sin", "cos", "sine", "cosine")
    return expression.op in waves or any(map(oscillates, expression.args))
