"""The algebra of terms, as in R: from a formula to the terms of a model."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from gramfit.design.formula.arithmetic import arithmetic, varying
from gramfit.design.formula.bars import Effect, sides_of
from gramfit.design.formula.dialects import in_own_dialect
from gramfit.design.formula.expression import column, columns_in
from gramfit.design.formula.factors import factor_of, raised, whole_number
from gramfit.design.formula.grammar import Node, invalid, parse
from gramfit.design.terms import Factor, numeric_factor, power_part, predictors_of, terms_bytes
from gramfit.errors import quoted
from gramfit.runtime.caches import remembered
from gramfit.runtime.limits import Limits
from gramfit.table import TimeUnit

# A term is a set of factors, one bit each. A dict serves as an ordered set of them.
Terms = dict[int, None]

# However small its result, a formula may join at most this many pairs of terms per column allowed.
_PAIRS_PER_COLUMN = 300


class Formula:
    """A parsed formula, not yet tied to a table."""

    def __init__(self, text: str, limits: Limits) -> None:
        self.limits = limits
        left, right = map(in_own_dialect, parse(text, limits))
        self.right, self.effects, self.instrumented, self.instruments = sides_of(right)
        if not columns_in(arithmetic(left)):
            left = _quoted(left)  # where pi can only be a column
        self.left = varying(left, "the left side")
        self.outcomes = columns_in(self.left)
        self.has_dot = self.numbered = False
        # Where each column is first named.
        self.positions: dict[str, int] = {}
        for side in filter(None, (self.instrumented, self.instruments)):
            self._locate(side)
        if self.has_dot:
            raise invalid(right.position, "a dot can stand only among the terms. Name the columns.")
        # The columns after a bar, which a dot does not stand for.
        self.barred = {*self.positions, *(name for effect in self.effects for name in effect)}
        self.positions.clear()
        for side in (left, right):
            self._locate(side)
        for name in self.barred.difference(self.positions):
            self.positions[name] = text.rfind(name)  # an effect called pi

    def _locate(self, node: Node) -> None:
        self.has_dot |= node.kind == "dot"
        self.numbered |= (node.kind, node.text) == ("call", "row")
        if node.kind == "quoted" or (node.kind == "name" and node.text != "pi"):
            self.positions.setdefault(node.text, node.position)
        if (node.kind, node.text) not in (("keyword", "raw"), ("keyword", "ref")):
            for child in node.children:
                self._locate(child)


def _quoted(node: Node) -> Node:
    kind = "quoted" if node.kind == "name" else node.kind
    return node._replace(kind=kind, children=tuple(map(_quoted, node.children)))


@remembered(lambda _, text, limits: 400 * len(text))
def parse_formula(text: str, limits: Limits) -> Formula:
    """Parse a formula, or refuse it with the position of its fault."""
    return Formula(text, limits)


class Expanded(NamedTuple):
    """A formula's terms. The instrumented ones come after the others, and the instruments last."""

    intercept: bool
    terms: Sequence[tuple[Factor, ...]]
    instrumented: int = 0
    instruments: int = 0
    effects: tuple[Effect, ...] = ()


@remembered(lambda found, *_: terms_bytes(found[1]))
def expanded(formula: Formula, others: tuple[str, ...], time_unit: TimeUnit) -> Expanded:
    """Return a formula's terms. A dot stands for the `others`."""
    algebra, position = _Algebra(others, time_unit, formula.limits), formula.right.position
    bits, counts = sorted(algebra.terms(formula.right, adding=True), key=int.bit_count), list[int]()
    for side in filter(None, (formula.instrumented, formula.instruments)):
        own = sorted(algebra.terms(side, None), key=int.bit_count)
        if not own or not set(bits).isdisjoint(own):
            problem = (
                "each term has one role: plain, instrumented or an instrument. The plain terms are "
                "instruments already. Name each once."
            )
            raise invalid(side.position, problem)
        bits, counts = bits + own, [*counts, len(own)]
    factors = list(algebra.factors)
    terms = tuple(
        tuple(factors[i] for i in range(term.bit_length()) if term >> i & 1) for term in bits
    )
    if any(factor.offset for term in terms if len(term) > 1 for factor in term):
        raise invalid(position, "an offset cannot be crossed with a term. Add it with +.")
    if counts and any(term[0].offset for term in terms[-sum(counts) :]):
        raise invalid(position, "an offset goes among the terms before the first |.")
    # Effects hold a constant, so categories beside them have their baselines.
    intercept = algebra.intercept or bool(formula.effects)
    if all(term[0].offset for term in terms) and not intercept:
        raise invalid(position, "nothing is left to fit. Add a term.")
    # Of several columns on the left, one may be a predictor, as a baseline is of a change.
    if len(formula.outcomes) == 1 and formula.outcomes[0] in predictors_of(terms):
        problem = f"the target {quoted(formula.outcomes[0])} cannot also be a predictor."
        raise invalid(position, problem)
    if len(formula.outcomes) == 1 and any(formula.outcomes[0] in own for own in formula.effects):
        raise invalid(position, f"the target {quoted(formula.outcomes[0])} cannot be an effect.")
    instrumented, instruments = counts or (0, 0)
    return Expanded(intercept, terms, instrumented, instruments, formula.effects)


class _Algebra:
    def __init__(self, others: Sequence[str], time_unit: TimeUnit, limits: Limits) -> None:
        self.factors: dict[Factor, int] = {}
        self.intercept = True
        self._others, self._time_unit, self._limits = others, time_unit, limits
        self._pairs = 0

    def terms(self, node: Node, adding: bool | None) -> Terms:
        """`adding` tells whether a 0 or 1 here is added or removed. None where it cannot stand."""
        kind, _, text, children = node
        if kind == "number":
            return self._constant(node, adding)
        if kind == "dot":
            factors = (numeric_factor(power_part(column(name), 1)) for name in self._others)
            return self._bounded(self._bit(factor) for factor in factors)
        if kind == "group":
            if children[0].kind == "or" and children[0].children[0].kind in (
                "number",
                "sum",
                "name",
            ):
                problem = "gramfit lacks random effects. For a logical or, write I(a | b)."
                raise invalid(children[0].position, problem)
            return self.terms(children[0], adding)
        if kind in ("sum", "signed"):
            return self._sum(text, children, adding)
        if kind == "power":
            return self._power(*children)
        if kind not in ("product", "interaction"):
            return {self._bit(factor_of(node, self._time_unit, self._limits)): None}
        result = self.terms(children[0], None)
        for operator, child in zip(text[1:], children[1:], strict=True):
            right = self.terms(child, None)
            if operator == ":":
                result = self._cross(result, right)
            elif operator == "*":
                result = self._bounded([*result, *right, *self._cross(result, right)])
            else:
                result = self._bounded(
                    [*result, *self._cross({reduce(or_, result, 0): None}, right)]
                )
        return result

    def _constant(self, node: Node, adding: bool | None) -> Terms:
        if adding is None or float(node.text) not in (0, 1):
            problem = "a number is not a term, except for + 0 or - 1. Put arithmetic inside I()."
            raise invalid(node.position, problem)
        self.intercept = adding == bool(float(node.text))
        return {}

    def _sum(self, signs: str, operands: Sequence[Node], adding: bool | None) -> Terms:
        result: Terms = {}
        for sign, operand in zip(signs, operands, strict=True):
            if sign == "+":
                result.update(self.terms(operand, adding))
                self._check(len(result))
            else:
                for term in self.terms(operand, None if adding is None else not adding):
                    result.pop(term, None)
        return result

    def _power(self, base: Node, exponent: Node) -> Terms:
        inner = base
        while inner.kind == "group":
            inner = inner.children[0]
        if inner.kind in ("name", "quoted", "call"):
            factor = raised(factor_of(inner, self._time_unit, self._limits), exponent, self._limits)
            if factor is not None:
                return {self._bit(factor): None}
        result = terms = self.terms(base, None)
        for _ in range(whole_number(exponent, "a power of terms") - 1):
            previous, result = result, self._cross(terms, result)
            if len(result) == len(previous):
                break
        return result

    def _cross(self, left: Terms, right: Terms) -> Terms:
        self._spend(len(left) * len(right))
        return self._bounded(a | b for a in left for b in right)

    def _bit(self, factor: Factor) -> int:
        self._spend(len(factor.parts))
        return 1 << self.factors.setdefault(factor, len(self.factors))

    def _spend(self, pairs: int) -> None:
        self._pairs += pairs
        if self._pairs > _PAIRS_PER_COLUMN * self._limits.max_columns:
            self._check(self._pairs)

    def _bounded(self, terms: Iterable[int]) -> Terms:
        result = dict.fromkeys(terms)
        self._check(len(result))
        return result

    def _check(self, count: int) -> None:
        if count > self._limits.max_columns:
            what = f"The formula expands to at least {count:,} terms"
            remedy = "Cross fewer terms, or to a lower order."
            raise self._limits.exceeded("max_columns", what, remedy, option="formula")
