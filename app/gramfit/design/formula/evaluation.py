"""Evaluates an expression on columns, together with a bound on its rounding error.

The bound is what lets sin(pi*t) at whole t count as zero rather than as a very small predictor.
"""

import math
from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import special

from gramfit.arrays import Floats
from gramfit.design.formula.expression import Expression, columns_in
from gramfit.design.formula.functions import FUNCTIONS
from gramfit.solver.variables import EXACT_INTEGERS, INPUT_ROUNDING
from gramfit.table import Numbers

# One float64 operation's relative error.
_STEP = 2.0**-52


class Inexact(NamedTuple):
    """Computed values, each with a first-order bound on its absolute rounding error."""

    values: Floats
    errors: Floats


class UndefinedError(Exception):
    """`expression` has no finite value in `row`, though its arguments have."""

    def __init__(self, expression: Expression, row: int) -> None:
        self.expression = expression
        self.row = row


def evaluate(expression: Expression, columns: Mapping[str, Numbers]) -> Inexact:
    """Compute an expression in every row, or raise UndefinedError at a value that is not finite.

    The columns must have no missing values. A constant comes back as arrays of length 1.
    """
    with np.errstate(all="ignore"):
        return _checked(expression, columns)


def constant_of(expression: Expression) -> float | None:
    """Return the value of an expression, or None if it uses a column or is undefined."""
    try:
        return None if columns_in(expression) else float(evaluate(expression, {}).values[0])
    except UndefinedError:
        return None


def _checked(expression: Expression, columns: Mapping[str, Numbers]) -> Inexact:
    if expression.op == "column":
        return _as_typed(columns[expression.text].values)
    if expression.op == "number":
        return _as_typed(np.array([expression.value]))
    result = _operate(expression, columns)
    finite = np.isfinite(result.values)
    if not finite.all():
        raise UndefinedError(expression, int(finite.argmin()))
    return result


def _as_typed(values: Floats) -> Inexact:
    sizes = np.abs(values)
    exact = (np.floor(values) == values).all() and sizes.max() < EXACT_INTEGERS
    return Inexact(values, sizes * (0.0 if exact else INPUT_ROUNDING))


def _rounded(values: Floats, carried: Floats) -> Inexact:
    return Inexact(values, carried + _STEP * np.abs(values))


def _operate(expression: Expression, columns: Mapping[str, Numbers]) -> Inexact:
    op, args, text, _ = expression
    if op in ("sine", "cosine"):
        return _wave(expression, columns)
    first = _checked(args[0], columns)
    if op in ("sum", "product"):
        rest = (
            (sign, _checked(arg, columns)) for sign, arg in zip(text[1:], args[1:], strict=True)
        )
        return reduce(lambda left, step: _binary(left, *step), rest, first)
    if op == "power":
        return _binary(first, "^", _checked(args[1], columns))
    if op == "negative":
        return Inexact(-first.values, first.errors)
    function = FUNCTIONS[op]
    values = function.apply(first.values)
    return _rounded(values, function.carry(first.values, first.errors, values))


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


def _wave(expression: Expression, columns: Mapping[str, Numbers]) -> Inexact:
    """Whole periods come off exactly, so that the phase of a timestamp keeps its digits."""
    time, harmonic, period = expression.args[0], int(expression.text), expression.value
    values, errors = _checked(time, columns)
    phase = np.fmod(values, period)
    if time.op == "column" and (lows := columns[time.text].lows) is not None:
        phase, errors = phase + lows, np.zeros(1)
    # In degrees, quarter turns give exactly 0 and 1.
    degrees = phase / period * (360.0 * harmonic)
    wave = special.sindg(degrees) if expression.op == "sine" else special.cosdg(degrees)
    return _rounded(wave, 2 * math.pi * harmonic * (errors / period + _STEP))
