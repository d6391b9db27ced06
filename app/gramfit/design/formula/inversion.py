"""Reads a monotone expression of one column backwards."""

import math
from collections.abc import Mapping

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.formula.evaluation import UndefinedError, constant_of, evaluate
from gramfit.design.formula.expression import Expression, columns_in
from gramfit.design.formula.functions import FUNCTIONS
from gramfit.table import Numbers

Ends = Mapping[str, Numbers]  # the column's smallest and largest value


class NotMonotoneError(Exception):
    """The expression is not known to be monotone over the data, so it cannot be inverted."""


def invert(expression: Expression, intervals: Floats, ends: Ends) -> Floats:
    """Return the column's values at which the expression takes `intervals`.

    Row 0 holds values, and each further pair of rows their lower and upper bounds. A value that
    the expression never takes gives NaN. A bound past its range gives the edge of the domain,
    which may be infinite.
    """
    with np.errstate(all="ignore"):
        while expression.op != "column":
            expression, intervals = _unwrap(expression, intervals, ends)
    lower, upper = intervals[1::2], intervals[2::2]
    lower[:], upper[:] = np.minimum(lower, upper), np.maximum(lower, upper)
    return intervals


def is_invertible(expression: Expression) -> bool:
    """Say whether an expression can be read backwards to one column, whatever the data."""
    try:
        invert(expression, np.ones((1, 1)), {})
    except NotMonotoneError:
        return False
    return True


def log_of_base(expression: Expression) -> float | None:
    """Return ln b if the expression is the logarithm to a base b of a line in one column."""
    op, args = expression.op, expression.args
    if op not in FUNCTIONS or not FUNCTIONS[op].log_of_base or not _is_line(args[0]):
        return None
    return math.log(constant_of(args[1]) or math.e) if len(args) == 2 else FUNCTIONS[op].log_of_base


def _is_line(expression: Expression) -> bool:
    op, args, operators, _, _ = expression
    varying = [index for index, argument in enumerate(args) if columns_in(argument)]
    if op not in ("sum", "product", "negative") or len(varying) != 1:
        return op == "column"
    return operators[varying[0] :][:1] != "/" and _is_line(args[varying[0]])


def _unwrap(expression: Expression, intervals: Floats, ends: Ends) -> tuple[Expression, Floats]:
    op, args, operators, _, learnt = expression
    varying = [index for index, argument in enumerate(args) if columns_in(argument)]
    if len(varying) != 1:
        raise NotMonotoneError
    at, inner = varying[0], args[varying[0]]
    constants = [0.0 if index == at else constant_of(arg) or 0.0 for index, arg in enumerate(args)]
    if op == "negative":
        return inner, -intervals
    if op in ("scale", "center"):
        centre, scale = learnt
        return inner, intervals * (scale or 1.0) + (centre or 0.0)
    if op == "log" and len(args) == 2:
        if at:
            raise NotMonotoneError
        return inner, np.asarray(constants[1] ** intervals)
    if op in ("sum", "product"):
        for index, (operator, constant) in enumerate(zip(operators, constants, strict=True)):
            if index != at:
                undo = {"+": np.subtract, "-": np.add, "*": np.divide, "/": np.multiply}[operator]
                intervals = undo(intervals, constant)
        if operators[at] == "/":
            return inner, _root(intervals, -1.0, inner, ends)
        return inner, -intervals if operators[at] == "-" else intervals
    if op == "power" and at == 0:
        return inner, _root(intervals, constants[1], inner, ends)
    if op == "power" and constants[0] > 0:
        return inner, np.log(_at_least(intervals, 0.0)) / np.log(constants[0])
    if op == "abs":
        return inner, _side(inner, ends) * _at_least(intervals, 0.0)
    if op not in FUNCTIONS or (inverse := FUNCTIONS[op].inverse) is None:
        raise NotMonotoneError
    within = -_at_least(-_at_least(intervals, FUNCTIONS[op].lowest), -FUNCTIONS[op].highest)
    return inner, inverse(within)


def _at_least(intervals: Floats, lowest: float) -> Floats:
    clamped = np.maximum(intervals, lowest)
    clamped[0, intervals[0] < lowest] = np.nan
    return clamped


def _root(intervals: Floats, power: float, inner: Expression, ends: Ends) -> Floats:
    if power == 0:
        raise NotMonotoneError
    if power % 2 != 1:
        side = _side(inner, ends) if power % 2 == 0 else 1.0
        return np.asarray(side * _at_least(intervals, 0.0) ** (1 / power))
    if power < 0:
        # A bound on the far side of the pole is at infinity on the value's side.
        signs = np.where(intervals[0] < 0, -1.0, 1.0)
        if ends:  # and a value on the far side from the data is never reached
            signs[signs != _side(inner, ends)] = np.nan
        return np.asarray(signs * np.abs(np.maximum(signs * intervals, 0.0)) ** (1 / power))
    return np.asarray(np.sign(intervals) * np.abs(intervals) ** (1 / power))


def _side(inner: Expression, ends: Ends) -> float:
    """The sign of an argument, which must be the same over all the data."""
    if not ends:
        raise NotMonotoneError
    try:
        values = evaluate(inner, ends).values
    except UndefinedError:
        raise NotMonotoneError from None
    if values.min() < 0 < values.max():
        raise NotMonotoneError
    return 1.0 if values.max() > 0 else -1.0
