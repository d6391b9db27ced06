"""The functions of one argument that a formula may use."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats

Map = Callable[[Floats], Floats]


class Function(NamedTuple):
    """An elementwise function, with what rank checks and inverse prediction need to know of it.

    `needs` completes the refusal of a value outside its domain, as in "log needs a value above 0".
    """

    apply: Map
    slope: Callable[[Floats, Floats], Floats]  # the derivative, from the argument and the result
    inverse: Map | None = None  # where the function is increasing
    needs: str = "a smaller value"
    log_of_base: float | None = None  # for logarithms
    lowest: float = -math.inf  # of its results
    highest: float = math.inf


def _logarithm(apply: Map, inverse: Map, base: float) -> Function:
    scale = math.log(base)
    return Function(apply, lambda x, _: 1 / (x * scale), inverse, "a value above 0", scale)


def _tangent(angles: Floats) -> Floats:
    return np.where(np.abs(angles) >= math.pi / 2, np.copysign(np.inf, angles), np.tan(angles))


FUNCTIONS = {
    "log": _logarithm(np.log, np.exp, math.e),
    "log2": _logarithm(np.log2, np.exp2, 2),
    "log10": _logarithm(np.log10, lambda y: 10.0**y, 10),
    "log1p": Function(np.log1p, lambda x, _: 1 / (1 + x), np.expm1, "a value above -1", 1.0),
    "exp": Function(np.exp, lambda _, y: y, np.log, lowest=0.0),
    "sqrt": Function(np.sqrt, lambda _, y: 0.5 / y, np.square, "a value of 0 or more", lowest=0.0),
    "abs": Function(np.abs, lambda x, _: np.copysign(1.0, x)),
    "sin": Function(np.sin, lambda x, _: np.cos(x)),
    "cos": Function(np.cos, lambda x, _: -np.sin(x)),
    "tan": Function(np.tan, lambda _, y: 1 + y * y),
    "atan": Function(
        np.arctan, lambda x, _: 1 / (1 + x * x), _tangent, lowest=-math.pi / 2, highest=math.pi / 2
    ),
    "floor": Function(np.floor, lambda x, _: 0 * x),
}
