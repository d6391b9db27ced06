"""Reads a linear hypothesis, such as `2*a - g[b] = 1`, in the terms that a reply names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from gramfit.design.formula.grammar import Node, invalid, parse_expression
from gramfit.errors import GramfitError, listed, quoted, suggestion
from gramfit.runtime.limits import Limits

# A multiple of each of some terms, by index. The constant is under this key.
Linear = dict[int, Fraction]
CONSTANT = -1

_WORD = re.compile(r"[\w.]")
_NUMBER = re.compile(r"[0-9.]+([eE][+-]?[0-9]+)?")
_BACKTICKED = re.compile(r"`([^`\\]|\\[\s\S])*`")
_LEVEL = re.compile(r"[^\s=,*/+\[-]*\[[^\]]*\]?")
# Numbers stay exact, so their size is bounded.
_MOST_BITS = 8000


class Equation(NamedTuple):
    """A left side less its right side, and where it begins in the text."""

    difference: Linear
    position: int


class Hypotheses:
    """Reads hypotheses about the terms of one model."""

    def __init__(self, names: Sequence[str], limits: Limits) -> None:
        self._names, self._limits = [name for name in names if name], limits
        self._index = {name: index for index, name in reversed(list(enumerate(names))) if name}
        if "intercept" in self._index:
            for spelling in ("Intercept", "(Intercept)"):
                self._index.setdefault(spelling, self._index["intercept"])
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for name in self._index:
            if name and not _NUMBER.fullmatch(name):
                self._lengths[name[0]].add(len(name))
        self._found: dict[int, int] = {}
        self._text = ""

    def equations(self, text: str) -> list[Equation]:
        """Read one equation, or several between commas. With no right side it is 0."""
        self._text, masked = text, self._masked(text)
        if level := _LEVEL.search(masked):
            raise self._unknown(level.start(), text[level.start() : level.end()])
        if sign := re.search("[<>]|!=", masked):
            raise invalid(sign.start(), "a hypothesis is an equation, and its test is two-sided.")
        found = []
        for part in re.finditer(r"(?:^|(?<=,))[^,]*", masked):
            sides = list(re.finditer(r"(?:^|(?<==))(?!=)[^=]*", part[0]))
            if len(sides) > 2:
                problem = "an equation has one =. For several, write a = b, b = c."
                raise invalid(part.start() + sides[1].end(), problem)
            difference: Linear = {}
            for side, direction in zip(sides, (1, -1), strict=False):
                # Spaces keep each position that of the whole text.
                padded = " " * (part.start() + side.start()) + side[0]
                linear = self._linear(parse_expression(padded, self._limits))
                difference = _plus(difference, linear, direction)
            if not difference.keys() - {CONSTANT}:
                raise invalid(part.start(), "this equation says nothing of any term. Name one.")
            found.append(Equation(difference, part.start()))
        return found

    def _masked(self, text: str) -> str:
        """A term's name need not be valid syntax, so each becomes a plain name of its length."""
        self._found, masked, at = {}, list(text), 0
        while at < len(text):
            length = self._name_at(text, at)
            name = text[at : at + length]
            if not length and (backticked := _BACKTICKED.match(text, at)):
                length, name = len(backticked[0]), re.sub(r"\\(.)", r"\1", backticked[0][1:-1])
                if name not in self._index:
                    raise self._unknown(at, name)
            if length:
                self._found[at], masked[at : at + length] = self._index[name], "t" * length
            at += length or 1
        return "".join(masked)

    def _name_at(self, text: str, at: int) -> int:
        if at and _WORD.match(text[at - 1]):
            return 0
        for length in sorted(self._lengths.get(text[at], ()), reverse=True):
            whole = at + length <= len(text) and not _WORD.match(
                text[at + length : at + length + 1]
            )
            if whole and text[at : at + length] in self._index:
                return length
        return 0

    def _unknown(self, position: int, name: str) -> GramfitError:
        # A near name with a level in it is another level, and so another hypothesis.
        baseline = " A baseline has no term: its coefficient is 0."
        hint = baseline if "[" in name else suggestion(name, self._names)
        problem = f"there is no term {quoted(name)}.{hint} The terms are {listed(self._names)}."
        return invalid(position, problem)

    def _linear(self, node: Node) -> Linear:
        kind, position, text, children = node
        if kind == "name" and position in self._found:
            return {self._found[position]: Fraction(1)}
        if kind == "number":
            if len(text) > 400 or abs(int(text.lower().partition("e")[2] or 0)) > 400:
                raise invalid(position, "this number is too large or too small.")
            return _plus({}, {CONSTANT: Fraction(text)}, 1)
        if kind in ("group", "signed"):
            return _plus({}, self._linear(children[0]), -1 if text == "-" else 1)
        if kind not in ("sum", "product", "power"):
            written = re.match(r"[^\s=,+*/-]*", self._text[position:])
            raise self._unknown(position, written[0] if written else text)
        result = self._linear(children[0])
        for sign, child in zip("^" if kind == "power" else text[1:], children[1:], strict=True):
            result = _operated(result, sign, self._linear(child), child.position)
        return result


def _plus(left: Linear, right: Linear, factor: Fraction | int) -> Linear:
    total = left | {key: left.get(key, 0) + factor * value for key, value in right.items()}
    return {key: value for key, value in total.items() if value}


def _bits(value: Fraction) -> int:
    return value.numerator.bit_length() + value.denominator.bit_length()


def _operated(left: Linear, sign: str, right: Linear, position: int) -> Linear:
    if sign in "+-":
        return _plus(left, right, 1 if sign == "+" else -1)
    if sign == "*" and left.keys() <= {CONSTANT}:
        left, right = right, left
    if right.keys() - {CONSTANT} or (sign == "^" and left.keys() - {CONSTANT}):
        problem = "a hypothesis must be linear: a term can be multiplied only by a number."
        raise invalid(position, problem)
    number, base = right.get(CONSTANT, Fraction(0)), left.get(CONSTANT, Fraction(0))
    if (sign == "/" and not number) or (sign == "^" and not base and number < 0):
        raise invalid(position, "this divides by 0.")
    if sign == "^" and number.denominator > 1:
        raise invalid(position, "a power must be a whole number.")
    size = max(map(_bits, left.values()), default=0)
    if (size * abs(number) if sign == "^" else size + _bits(number)) > _MOST_BITS:
        raise invalid(position, "this number is too large or too small.")
    if sign == "^":
        return _plus({}, {CONSTANT: base ** int(number)}, 1)
    return _plus({}, left, number if sign == "*" else 1 / number)
