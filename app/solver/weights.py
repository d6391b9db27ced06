"""What the solver remembers of the weights."""

import math
from typing import NamedTuple

import numpy as np

from app.arrays import Floats

# Weights within a factor of 1e4 of each other leave the rounding allowance as it is.
_EVEN_ENOUGH = 100.0
_NONE = np.empty(0)


class Weights(NamedTuple):
    """Sums are taken with the weights times 2**-exponent, and so are `heaviest` and `others`."""

    exponent: int  # even, so that its half scales a standard deviation
    heaviest: Floats  # descending, at most one per summed column; empty without weights
    others: float  # the sum of the rest
    log_sum: float  # of the weights as given

    @property
    def scale(self) -> float:
        return math.ldexp(1.0, -self.exponent)

    @property
    def total(self) -> float:
        return self.others + float(self.heaviest.sum())


def unit_weights(count: int) -> Weights:
    return Weights(0, _NONE, float(count), 0.0)


def describe_weights(weights: Floats, columns: int) -> Weights:
    exponent = min(max(math.frexp(weights.max())[1] // 2 * 2, -1000), 1000)
    scaled = weights * math.ldexp(1.0, -exponent)
    return _split(exponent, scaled, columns, 0.0, float(np.log(weights).sum()))


def merge_weights(first: Weights, second: Weights, columns: int) -> Weights:
    exponent = max(first.exponent, second.exponent)
    parts = [(part, math.ldexp(1.0, part.exponent - exponent)) for part in (first, second)]
    heaviest = np.concatenate([part.heaviest * scale for part, scale in parts])
    others = sum(part.others * scale for part, scale in parts)
    return _split(exponent, heaviest, columns, others, first.log_sum + second.log_sum)


def _split(exponent: int, scaled: Floats, columns: int, others: float, log_sum: float) -> Weights:
    light = max(len(scaled) - columns, 0)
    if light:
        scaled.partition(light)
    heaviest = -np.sort(-scaled[light:])
    return Weights(exponent, heaviest, others + float(scaled[:light].sum()), log_sum)


def rounding_shares(weights: Weights) -> Floats:
    """The part of a column's rounding error that is left once 0, 1, 2, ... columns are fitted.

    A fit passes through a row that outweighs the others, and that row's rounding error with it.
    Without this, one heavy row at a large offset would make every column look like noise.
    Empty without weights, where all of it is left.
    """
    if not len(weights.heaviest):
        return _NONE
    remaining = np.cumsum([weights.others, *weights.heaviest[::-1]])[::-1]
    shares: Floats = np.minimum(_EVEN_ENOUGH * np.sqrt(remaining / remaining[0]), 1.0)
    return shares
