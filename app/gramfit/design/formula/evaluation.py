"""Evaluates an expression on columns, together with a bound on its rounding error.

The bound is what lets sin(pi*t) at whole t count as zero rather than as a very small predictor.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import special

from gramfit.arrays import Floats
from gramfit.design.calendar import LEVELS, calendar_labels
from gramfit.design.formula.expression import Expression, columns_in
from gramfit.design.formula.functions import FUNCTIONS
from gramfit.design.formula.splines import basis_function
from gramfit.solver.variables import EXACT_INTEGERS, INPUT_ROUNDING
from gramfit.table import SECONDS_IN, Labels, Numbers, level_key

# One float64 operation's relative error.
_STEP = 2.0**-52
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}

Columns = Mapping[str, Numbers | Labels]


class Inexact(NamedTuple):
    """Computed values, each with a first-order bound on its absolute rounding error."""

    values: Floats
    errors: Floats


class UndefinedError(Exception):
    """`expression` has no finite value in `row`, though its arguments have."""

    def __init__(self, expression: Expression, row: int) -> None:
        self.expression = expression
        self.row = row


def evaluate(expression: Expression, columns: Columns) -> Inexact:
    """Compute an expression in every row, or raise UndefinedError at a value that is not finite.

    The columns must have no missing values. A constant comes back as arrays of length 1.
    """
    with np.errstate(all="ignore"):
        return _Evaluator(columns, strict=True).of(expression)


def where_defined(expression: Expression, columns: Columns) -> Floats:
    """Compute an expression, with NaN in the rows that lack a value or are outside its domain."""
    with np.errstate(all="ignore"):
        return _Evaluator(columns, strict=False).of(expression).values


def constant_of(expression: Expression) -> float | None:
    """Return the value of an expression, or None if it uses a column or is undefined."""
    try:
        return None if columns_in(expression) else float(evaluate(expression, {}).values[0])
    except UndefinedError:
        return None


class _Evaluator:
    def __init__(self, columns: Mapping[str, Any], strict: bool) -> None:
        self._columns, self._strict = columns, strict

    def of(self, expression: Expression) -> Inexact:
        if expression.op == "column":
            return _as_typed(self._columns[expression.text].values)
        if expression.op in ("number", "string"):
            return _as_typed(np.array([expression.value]))
        result = self._operate(expression)
        finite = np.isfinite(result.values)
        if finite.all():
            return result
        if self._strict:
            raise UndefinedError(expression, int(finite.argmin()))
        return result._replace(values=np.where(finite, result.values, np.nan))

    def _operate(self, expression: Expression) -> Inexact:
        op, args, text, _, constants = expression
        if op in ("sine", "cosine"):
            return self._wave(expression)
        if op == "event":
            is_first, is_second = (
                _truth(operator.eq, self._in_text_order([args[0], level])) for level in args[1:]
            )
            known = is_first.values + is_second.values == 1
            return is_second._replace(values=np.where(known, is_second.values, np.nan))
        if op in LEVELS:
            unit = next(name for name, seconds in SECONDS_IN.items() if seconds == expression.value)
            zone = args[1].text if args[1:] else ""
            codes = calendar_labels(op, self._columns[args[0].text], unit, zone).codes
            return Inexact(np.where(codes < 0, np.nan, codes + (op != "hour")), np.zeros(1))
        if op == "basis":
            return self._basis(args[0], int(text) - 1)
        if op in ("scale", "center"):
            centre, scale = cast(tuple[float, float], constants)
            values, errors = self._from(args[0], centre)
            return _rounded(values / scale, errors / abs(scale))
        if op == "comparison" and any(argument.op == "label" for argument in args):
            return _truth(_COMPARISONS[text], self._in_text_order(args))
        operands = map(self.of, args)
        if op in ("comparison", "and", "or", "not"):
            return truth_of(expression, [operand.values for operand in operands])
        first = next(operands)
        if op in ("sum", "product", "power"):
            steps = zip(text[1:] or "^", operands, strict=True)
            return reduce(lambda left, step: _binary(left, *step), steps, first)
        if op == "negative":
            return Inexact(-first.values, first.errors)
        if op in ("pmax", "pmin"):
            return reduce(
                partial(_extreme, np.maximum if op == "pmax" else np.minimum), operands, first
            )
        result = _applied(op, first)
        for base in operands:  # of a logarithm
            result = _binary(result, "/", _applied(op, base))
        return result

    def _lows(self, expression: Expression) -> Floats | None:
        return self._columns[expression.text].lows if expression.op == "column" else None

    def _from(self, expression: Expression, origin: float) -> Inexact:
        """A date's low word counts again once its offset is gone."""
        values, errors = self.of(expression)
        if (lows := self._lows(expression)) is not None:
            return _rounded(values - origin + lows, np.zeros(1))
        return _rounded(values - origin, errors)

    def _wave(self, expression: Expression) -> Inexact:
        """Whole periods come off exactly, so that the phase of a timestamp keeps its digits."""
        time, harmonic, period = expression.args[0], int(expression.text), expression.value
        values, errors = self.of(time)
        phase = np.fmod(values, period)
        if (lows := self._lows(time)) is not None:
            phase, errors = phase + lows, np.zeros(1)
        # In degrees, quarter turns give exactly 0 and 1.
        degrees = phase / period * (360.0 * harmonic)
        wave = special.sindg(degrees) if expression.op == "sine" else special.cosdg(degrees)
        return _rounded(wave, 2 * math.pi * harmonic * (errors / period + _STEP))

    def _basis(self, spline: Expression, index: int) -> Inexact:
        knots, degree = cast(tuple[float, ...], spline.constants), int(spline.value)
        x, errors = self._from(spline.args[0], knots[0])
        values = basis_function(spline.op, degree, knots, index, x)
        steepest = degree / np.diff(np.unique(knots)).min()
        return _rounded(values, (errors * steepest + degree * _STEP) * (values != 0))

    def _in_text_order(self, operands: Sequence[Expression]) -> list[Floats]:
        """Each operand's text as its rank among them all, so that numbers can be compared."""
        columns: list[Labels] = [
            self._columns[text] if op == "label" else Labels(np.zeros(1, np.int64), [text])
            for op, _, text, _, _ in operands
        ]
        keys = [[level_key(level) for level in column.levels] for column in columns]
        ranks = {key: rank for rank, key in enumerate(sorted({*keys[0], *keys[1]}))}
        return [
            np.array([*(ranks[key] for key in own), np.nan])[column.codes]
            for own, column in zip(keys, columns, strict=True)
        ]


def truth_of(condition: Expression, operands: Sequence[Floats]) -> Inexact:
    """Return a comparison or a logical operation of numbers, as 1 or 0."""
    logic = {"and": np.logical_and, "or": np.logical_or, "not": np.logical_not}
    return _truth(logic.get(condition.op) or _COMPARISONS[condition.text], operands)


def _truth(test: Callable[..., Any], operands: Sequence[Floats]) -> Inexact:
    """1 or 0, or NaN where an operand is."""
    holds = reduce(test, operands) if len(operands) > 1 else test(operands[0])
    values = np.where(reduce(np.logical_or, map(np.isnan, operands)), np.nan, holds)
    return Inexact(values, np.zeros(len(values)))


def _extreme(choose: Callable[..., Any], left: Inexact, right: Inexact) -> Inexact:
    values = choose(left.values, right.values)
    return Inexact(values, np.where(values == left.values, left.errors, right.errors))


def _applied(name: str, argument: Inexact) -> Inexact:
    values = FUNCTIONS[name].apply(argument.values)
    # An infinite slope, as of a root at 0, is at an exact value.
    carried = argument.errors * np.abs(FUNCTIONS[name].slope(argument.values, values))
    return _rounded(values, np.fmax(carried, 0.0))


def _as_typed(values: Floats) -> Inexact:
    sizes = np.abs(values)
    exact = (np.floor(values) == values).all() and sizes.max(initial=0) < EXACT_INTEGERS
    return Inexact(values, sizes * (0.0 if exact else INPUT_ROUNDING))


def _rounded(values: Floats, carried: Floats) -> Inexact:
    return Inexact(values, carried + _STEP * np.abs(values))


def _binary(left: Inexact, sign: str, right: Inexact) -> Inexact:
    (a, a_error), (b, b_error) = left, right
    if sign in "+-":
        return _rounded(a + b if sign == "+" else a - b, a_error + b_error)
    if sign == "*":
        return _rounded(a * b, a_error * np.abs(b) + b_error * np.abs(a))
    if sign == "/":
        quotient = a / b
        return _rounded(quotient, (a_error + b_error * np.abs(quotient)) / np.abs(b))
    power = a**b
    relative = np.abs(b * a_error / a) + np.abs(b_error * np.log(np.abs(a)))
    return _rounded(power, np.where(a == 0, 0.0, relative * np.abs(power)))
