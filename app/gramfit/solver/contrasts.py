"""Linear functions of a fit's coefficients, in its orthonormal directions and in double-double.

A *contrast* here is a row of a projector's outputs: its estimate, that negated, a coordinate along
each direction, and its departure from each aliased column's dependency.
"""

import math

import numpy as np

from gramfit.arrays import Floats, Mask
from gramfit.runtime.jit import helper, kernel
from gramfit.solver import double_double as dd
from gramfit.solver.projection import ESTIMABLE_MARGIN

FIRST_DIRECTION = 2
# What is left of a contrast below this share of its parts is the arithmetic's own error.
_VANISHED = 1e-24


@helper
def _dot(contrasts: Floats, first: int, second: int, rank: int) -> dd.Pair:
    total = (0.0, 0.0)
    for k in range(FIRST_DIRECTION, FIRST_DIRECTION + rank):
        if contrasts[0, first, k] and contrasts[0, second, k]:
            product = dd.multiply(dd.entry(contrasts, first, k), dd.entry(contrasts, second, k))
            total = dd.add(total, product)
    return total


@helper
def _broken(contrast: Floats, tolerances: Floats, length: float, size: float) -> int:
    """The output of the dependency that a contrast breaks most, or 0 if it obeys them all."""
    first, worst = len(contrast) - len(tolerances), 0
    for aliased in range(len(tolerances)):
        departure = abs(contrast[first + aliased])
        allowed = tolerances[aliased] * ESTIMABLE_MARGIN * length + _VANISHED * size
        if departure > allowed and (not worst or departure > abs(contrast[worst])):
            worst = first + aliased
    return worst


@kernel
def orthonormalise(contrasts: Floats, tolerances: Floats) -> Mask:
    """Make each contrast estimable and orthonormal to those before it, in place.

    A contrast that breaks a dependency is spent on cancelling that in the later ones. Return which
    are left: the first so many span all that can be estimated of the contrasts up to there.
    """
    count, width = contrasts.shape[1], contrasts.shape[2]
    rank = width - FIRST_DIRECTION - len(tolerances)
    kept, broken = np.zeros(count, np.bool_), np.zeros(count, np.int64)
    lengths, sizes = np.zeros(count), np.zeros(count)
    for row in range(count):
        lengths[row] = math.sqrt(_dot(contrasts, row, row, rank)[0])
        for k in range(FIRST_DIRECTION + rank, width):
            sizes[row] = max(sizes[row], abs(contrasts[0, row, k]))
        for earlier in range(row):
            at = broken[earlier]
            if at:
                step = dd.divide(dd.entry(contrasts, row, at), dd.entry(contrasts, earlier, at))
                dd.add_row_multiple(contrasts, row, dd.negative(step), contrasts, earlier, 0, width)
                lengths[row] += abs(step[0]) * lengths[earlier]
                sizes[row] += abs(step[0]) * sizes[earlier]
        broken[row] = _broken(contrasts[0, row], tolerances, lengths[row], sizes[row])
        if broken[row]:
            continue
        for earlier in range(row):
            if kept[earlier]:
                overlap = dd.negative(_dot(contrasts, row, earlier, rank))
                dd.add_row_multiple(contrasts, row, overlap, contrasts, earlier, 0, width)
        squares = _dot(contrasts, row, row, rank)
        kept[row] = squares[0] > (_VANISHED * lengths[row]) ** 2
        if kept[row]:
            scale = dd.divide((1.0, 0.0), dd.square_root(squares))
            for k in range(width):
                scaled = dd.multiply(scale, dd.entry(contrasts, row, k))
                contrasts[0, row, k], contrasts[1, row, k] = scaled
    return kept
