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
    # From the argument, its error and the result to the result's error, to first order.
    carry: Callable[[Floats, Floats, Floats], Floats]
    inverse: Map | None = None  # where the function is increasing
    needs: str = "a smaller value"
    log_of_base: float | None = None  # for logarithms
    lowest: float = -math.inf  # of its results
    highest: float = math.inf


def _logarithm(apply: Map, inverse: Map, log_of_base: float) -> Function:
    def carry(x: Floats, error: Floats, _: Floats) -> Floats:
        return error / (x * log_of_base)

    return Function(apply, carry, inverse, "a value above 0", log_of_base)


FUNCTIONS = {
    "log": _logarithm(np.log, np.exp, 1.0),
    "log2": _logarithm(np.log2, np.exp2, math.log(2)),
    "log10": _logarithm(np.log10, lambda y: 10.0**y, math.log(10)),
    "log1p": Function(np.log1p, lambda x, e, _: e / (1 + x), np.expm1, "a value above -1", 1.0),
    "exp": Function(np.exp, lambda _, e, y: e * y, np.log, lowest=0.0),
    "sqrt": Function(
        np.sqrt,
        # Unlike the derivative, this holds at 0 too.
        lambda x, e, y: np.sqrt(x + e) - y,
        np.square,
        "a value of 0 or more",
        lowest=0.0,
    ),
    "abs": Function(np.abs, lambda x, e, y: e),
    "sin": Function(np.sin, lambda x, e, y: e),
    "cos": Function(np.cos, lambda x, e, y: e),
    "tan": Function(np.tan, lambda x, e, y: e * (1 + y * y)),
    "atan": Function(
        np.arctan, lambda x, e, _: e / (1 + x * x), np.tan, lowest=-math.pi / 2, highest=math.pi / 2
    ),
    "floor": Function(np.floor, lambda x, e, y: 0 * e),
}
