"""The syntax of a formula. Text becomes a tree here, and is never run."""

import re
from functools import cache
from typing import NamedTuple

import lark

from gramfit.errors import GramfitError, quoted
from gramfit.runtime.limits import Limits

# One grammar, with R's precedence, serves both terms and the arithmetic inside them.
_GRAMMAR = r"""
    start: sum TILDE sum
    ?sum: product ((PLUS | MINUS) product)*
    ?product: interaction ((STAR | SLASH) interaction)*
    ?interaction: signed (COLON signed)*
    ?signed: power | (PLUS | MINUS) signed
    ?power: operand (CARET signed)?
    ?operand: NUMBER | NAME | QUOTED | STRING | DOT | group | call
    group: OPEN sum ")"
    call: NAME "(" argument ("," argument)* ")"
    ?argument: sum | keyword
    keyword: NAME "=" sum

    TILDE: "~"
    PLUS: "+"
    MINUS: "-" | "−"
    STAR: "*"
    SLASH: "/"
    COLON: ":"
    CARET.2: "^" | "**"
    OPEN: "("
    DOT: "."
    NUMBER.2: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
    NAME.2: /([^\W\d]|\.(?=[^\W\d]))[\w.]*/
    QUOTED: /`([^`\\]|\\[\s\S])*`/
    STRING: /"([^"\\]|\\[\s\S])*"|'([^'\\]|\\[\s\S])*'/
    %ignore /\s+/
"""
_ESCAPE = re.compile(r"\\([\\`'\"])")
_NESTING = {"group", "call", "signed", "power"}


class Node(NamedTuple):
    """A node of a formula's syntax tree, with the position in the text at which it begins."""

    kind: str  # a rule's name, or a token's in lower case
    position: int
    text: str = ""  # a token's content, a call's name, or an operator for each operand
    children: tuple["Node", ...] = ()


def invalid(position: int, problem: str) -> GramfitError:
    """Return the refusal of a formula, which points to the character at `position`."""
    detail = f"The formula has a fault at position {position}: {problem}"
    return GramfitError("invalid_formula", detail, option="formula", position=position)


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr", lexer="basic")


def parse(formula: str, limits: Limits) -> tuple[Node, Node]:
    """Return the syntax trees of a formula's left and right sides, or refuse its syntax."""
    if len(formula) > limits.max_formula_length:
        what = f"The formula has {len(formula):,} characters"
        remedy = "A dot stands for all other columns."
        raise limits.exceeded("max_formula_length", what, remedy, option="formula")
    try:
        left, _, right = _parser().parse(formula).children
    except lark.UnexpectedCharacters as error:
        raise _stray_character(formula, error.pos_in_stream or 0) from None
    except lark.UnexpectedToken as error:
        raise _stray_token(formula, error) from None
    return _node(left, 0, limits), _node(right, 0, limits)


def _stray_character(formula: str, position: int) -> GramfitError:
    character = formula[position]
    if character in "`'\"":
        return invalid(position, f"this {character} is never closed.")
    if character in "<>!&|":
        problem = (
            f"{quoted(character)} is no operator here: a formula has no comparisons or logic. Add "
            "a column of 0 and 1 to the data, and use that."
        )
        return invalid(position, problem)
    return invalid(
        position,
        f"{quoted(character)} has no meaning here. Put backticks around a name that has it.",
    )


def _stray_token(formula: str, error: lark.UnexpectedToken) -> GramfitError:
    token = error.token
    shape = "Write it as target ~ terms, such as y ~ a + b."
    if "~" not in formula:
        return invalid(
            len(formula) if token.type == "$END" else token.start_pos, f"it has no ~. {shape}"
        )
    if token.type == "$END":
        needed = "a column or term" if "NAME" in error.expected else "a closing bracket"
        return invalid(len(formula), f"it ends where {needed} should follow.")
    if token.type == "EQUAL":
        problem = "a formula has no comparisons. Add a column of 0 and 1 to the data, and use that."
        return invalid(token.start_pos, problem)
    if token.type == "TILDE":
        return invalid(token.start_pos, f"~ cannot stand here. {shape}")
    if token.type in ("NAME", "NUMBER", "QUOTED") and "NAME" not in error.expected:
        advice = (
            "Put an operator before it, or backticks around a name that has spaces or leading "
            "digits."
        )
    else:
        advice = "A column or term should come first." if "NAME" in error.expected else "Remove it."
    return invalid(token.start_pos, f"{quoted(str(token))} cannot stand here. {advice}")


def _node(tree: lark.Tree[lark.Token] | lark.Token, depth: int, limits: Limits) -> Node:
    if isinstance(tree, lark.Token):
        text = _ESCAPE.sub(r"\1", tree[1:-1]) if tree.type in ("QUOTED", "STRING") else str(tree)
        return Node(tree.type.lower(), tree.start_pos or 0, text)
    kind = str(tree.data)
    depth += kind in _NESTING
    if depth > limits.max_formula_depth:
        what = "The formula is nested too deeply"
        raise limits.exceeded("max_formula_depth", what, "Use fewer brackets.", option="formula")
    first, *rest = (_node(child, depth, limits) for child in tree.children)
    if kind in ("group", "call", "keyword", "signed"):
        return Node(kind, first.position, first.text.replace("−", "-"), tuple(rest))
    leading = "+" if kind == "sum" else "*"
    operators = leading + "".join(operator.text for operator in rest[::2]).replace("−", "-")
    return Node(kind, first.position, operators, (first, *rest[1::2]))
