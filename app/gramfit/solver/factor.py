"""Gaussian elimination of a Gram matrix, in column order and in double-double.

It amounts to an LDL' factorisation without pivoting, and is the one place that decides rank.
"""

import math
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Mask
from gramfit.runtime.jit import helper, kernel
from gramfit.solver import double_double as dd

# Sums carry about 30 digits, so a remainder this much shorter than its column has about 6 left.
RESOLUTION = 1e-12
# The sums' own error, as a length: the root of 1e-28, thirty times what the kernel makes.
SUM_ERROR = 1e-14
# The square of a shorter length has lost its low word to underflow.
_SHORTEST = 1e-145


class Noise(NamedTuple):
    """The rounding error that each column may hold, as weighted Euclidean lengths."""

    rounding: Floats  # the error that the inputs bring with them
    magnitude: Floats  # of the parts that the column was put together from
    shares: Floats  # see `rounding_shares`


class Elimination(NamedTuple):
    """The factor: each column's remainder, which is its residual on the kept columns before it."""

    remainders: Floats  # (2, columns, columns): row j combines the columns into j's remainder
    pivots: Floats  # (2, columns): the remainder's squared length
    resolved: Mask  # the remainder is more than noise
    tolerances: Floats  # the length that it had to exceed
    rounding: Floats  # the part of that owed to the inputs
    magnitudes: Floats  # the summed lengths of the remainder's parts


def room_to_share(candidates: int) -> Floats:
    """Return room for a factor that the fits of several responses on one design have in common."""
    return np.zeros((2, 2, candidates, candidates))


UNSHARED = np.empty((0, 0, 0, 0))


@helper
def _copy_row(target: Floats, source: Floats, row: int, stop: int) -> None:
    for word in range(2):
        for column in range(stop):
            target[word, row, column] = source[word, row, column]


@helper
def _judge(
    factor: Elimination, column: int, length: float, noise: Noise, rank: int, candidate: bool
) -> bool:
    rounding = magnitude = 0.0
    for other in range(column + 1):
        multiplier = abs(factor.remainders[0, column, other])
        if multiplier:
            rounding += multiplier * noise.rounding[other]
            magnitude += multiplier * noise.magnitude[other]
    if len(noise.shares):
        rounding *= noise.shares[min(rank, len(noise.shares) - 1)]
    factor.rounding[column], factor.magnitudes[column] = rounding, magnitude
    # Nothing is divided by the response's remainder, so of exact data it needs no digits to spare.
    least = RESOLUTION * length if candidate or rounding else 0.0
    factor.tolerances[column] = max(least, rounding + SUM_ERROR * magnitude, _SHORTEST)
    return bool(math.sqrt(max(factor.pivots[0, column], 0.0)) > factor.tolerances[column])


@kernel
def eliminate(
    gram: Floats, noise: Noise, candidates: int, most: int, shared: Floats
) -> Elimination:
    """Reduce the upper triangle of `gram` in place.

    Up to `most` of the first `candidates` columns are kept. The columns after the candidates are
    only judged, each against all the kept ones.

    `shared` is UNSHARED, or room for the candidates' own factor (see `room_to_share`). The first
    call fills it in, and any later one with the same candidates takes it from there.
    """
    size = gram.shape[1]
    factor = Elimination(
        np.zeros((2, size, size)),
        np.zeros((2, size)),
        np.zeros(size, np.bool_),
        np.zeros(size),
        np.zeros(size),
        np.zeros(size),
    )
    lengths = np.empty(size)
    for column in range(size):
        factor.remainders[0, column, column] = 1.0
        lengths[column] = math.sqrt(max(gram[0, column, column], 0.0))

    # A row takes all its steps in one go, and so stays in the cache.
    kept, rank = np.empty(size, np.int64), 0
    known = candidates if len(shared) and shared[1, 0, 0, 0] else 0
    for column in range(size):
        start = known if column < known else column
        if column < known:
            _copy_row(gram, shared[0], column, known)
            _copy_row(factor.remainders, shared[1], column, known)
        for k in range(rank):
            earlier = kept[k]
            pivot = dd.entry(gram, earlier, earlier)
            step = dd.negative(dd.divide(dd.entry(gram, earlier, column), pivot))
            dd.add_row_multiple(gram, column, step, gram, earlier, start, size)
            stop = 0 if column < known else earlier + 1
            dd.add_row_multiple(
                factor.remainders, column, step, factor.remainders, earlier, 0, stop
            )
        factor.pivots[0, column], factor.pivots[1, column] = dd.entry(gram, column, column)
        candidate = column < candidates
        resolved = _judge(factor, column, lengths[column], noise, rank, candidate) and rank < most
        factor.resolved[column] = resolved
        if resolved and candidate:
            kept[rank] = column
            rank += 1
    for column in range(candidates if len(shared) and not known else 0):
        _copy_row(shared[0], gram, column, candidates)
        _copy_row(shared[1], factor.remainders, column, candidates)
    return factor
