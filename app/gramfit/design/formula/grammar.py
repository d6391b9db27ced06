"""The syntax of a formula. Text becomes a tree here, and is never run."""

import re
from functools import cache
from typing import NamedTuple

import lark

from gramfit.errors import GramfitError, quoted
from gramfit.runtime.limits import Limits

# One grammar, with R's precedence, serves both terms and the arithmetic inside them.
_GRAMMAR = r"""
    formula: or TILDE or (TILDE or)?
    ?expression: or
    ?or: and (OR and)*
    ?and: negation (AND negation)*
    ?negation: comparison | not
    not: NOT negation
    ?comparison: sum (COMPARATOR sum)*
    ?sum: product ((PLUS | MINUS) product)*
    ?product: interaction ((STAR | SLASH) interaction)*
    ?interaction: signed (COLON signed)*
    ?signed: power | (PLUS | MINUS) signed
    ?power: operand (CARET signed)?
    ?operand: NUMBER | NAME | QUOTED | STRING | DOT | group | call
    group: OPEN or ")"
    call: NAME "(" (argument ("," argument)*)? ")"
    ?argument: or | keyword
    keyword: NAME "=" or

    TILDE: "~"
    OR: /\|\|?/
    AND: /&&?/
    NOT: "!"
    COMPARATOR.2: /[<>]=?|[=!]=/
    PLUS: "+"
    MINUS: "-" | "−"
    STAR: "*"
    SLASH: "/"
    COLON: ":"
    CARET.2: "^" | "**"
    OPEN: "("
    DOT: "."
    NUMBER.2: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
    NAME.2: /([a-z]+::)?([^\W\d]|\.(?=[^\W\d]))[\w.]*/
    QUOTED: /`([^`\\]|\\[\s\S])*`/
    STRING: /"([^"\\]|\\[\s\S])*"|'([^'\\]|\\[\s\S])*'/
    %ignore /\s+/
"""
_ESCAPE = re.compile(r"\\([\\`'\"])")
_NESTING = {"group", "call", "signed", "not", "power"}


class Node(NamedTuple):
    """A node of a formula's syntax tree, with its position in the text."""

    kind: str  # a rule's name, or a token's in lower case
    position: int
    text: str = ""  # a token's content, a call's name, or an operator for each operand
    children: tuple[Node, ...] = ()


def invalid(position: int, problem: str) -> GramfitError:
    """Return the refusal of a formula, which points to the character at `position`."""
    detail = f"The formula has a fault at position {position}: {problem}"
    return GramfitError("invalid_formula", detail, option="formula", position=position)


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr", lexer="basic", start=["formula", "expression"])


def parse(formula: str, limits: Limits) -> tuple[Node, Node]:
    """Return the syntax trees of a formula's left and right sides, or refuse its syntax.

    A right side with a second ~ is a node of the kind `instrumented`, with what is on either side.
    """
    left, _, right, *more = (
        _node(child, 0, limits) for child in _tree(formula, "formula", limits).children
    )
    return left, Node("instrumented", more[0].position, "", (right, more[1])) if more else right


def parse_expression(text: str, limits: Limits) -> Node:
    """Return the syntax tree of arithmetic that stands alone, as weights and hypotheses do."""
    return _node(_tree(text, "expression", limits), 0, limits)


def in_other_option(error: GramfitError, option: str, subject: str) -> GramfitError:
    """Make the refusal of a formula that of another option, which the same grammar reads."""
    error.detail = error.detail.replace("The formula", subject, 1)
    error.code = "invalid_option" if error.code == "invalid_formula" else error.code
    return error.at(option=option)


def _tree(text: str, start: str, limits: Limits) -> lark.Tree[lark.Token]:
    if len(text) > limits.max_formula_length:
        what = f"The formula has {len(text):,} characters"
        remedy = "A dot stands for all other columns." if start == "formula" else "Shorten it."
        raise limits.exceeded("max_formula_length", what, remedy, option="formula")
    try:
        return _parser().parse(text, start)
    except lark.UnexpectedCharacters as error:
        raise _stray_character(text, error.pos_in_stream or 0) from None
    except lark.UnexpectedToken as error:
        raise _stray_token(text, error, start == "formula") from None


def _stray_character(formula: str, position: int) -> GramfitError:
    character = formula[position]
    if character in "`'\"":
        return invalid(position, f"this {character} is never closed.")
    if formula.startswith("%in%", position):
        return invalid(position, 'there is no %in%. Write I(g == "a" | g == "b").')
    return invalid(
        position,
        f"{quoted(character)} has no meaning here. Put backticks around a name that has it.",
    )


def _stray_token(formula: str, error: lark.UnexpectedToken, has_sides: bool) -> GramfitError:
    token = error.token
    shape = "Write it as target ~ terms, such as y ~ a + b." if has_sides else "Remove it."
    if has_sides and "~" not in formula:
        return invalid(
            len(formula) if token.type == "$END" else token.start_pos, f"it has no ~. {shape}"
        )
    if token.type == "$END":
        needed = "a column or term" if "NAME" in error.expected else "a closing bracket"
        return invalid(len(formula), f"it ends where {needed} should follow.")
    if token.type == "EQUAL":
        return invalid(token.start_pos, "= cannot stand here. To compare, write I(a == b).")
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
    if kind in ("group", "call", "keyword", "signed", "not"):
        return Node(kind, first.position, first.text.replace("−", "-"), tuple(rest))
    if kind == "comparison" and len(rest) > 2:
        raise invalid(rest[2].position, "comparisons do not chain. Write a < x & x < b.")
    if kind in ("comparison", "and", "or"):
        return Node(kind, rest[0].position, rest[0].text, (first, *rest[1::2]))
    leading = "+" if kind == "sum" else "*"
    operators = leading + "".join(operator.text for operator in rest[::2]).replace("−", "-")
    return Node(kind, first.position, operators, (first, *rest[1::2]))
