"""Moments as one vector of float64, and back from one that nobody vouches for."""

import math

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.design.layout import Layout
from gramfit.runtime.caches import remembered
from gramfit.runtime.jit import Fields, kernel
from gramfit.solver import weights as w
from gramfit.solver.moments import Columns, Moments
from gramfit.solver.powers import ldexp
from gramfit.solver.products import products_of
from gramfit.solver.variables import EXPONENT, FIELDS, MAXIMUM, MEAN, MINIMUM, ORIGIN, ROUNDING

_MOST_ROWS = 2.0**53
# No scale is further from 1 than this power of two.
_MOST_EXPONENT = 1020
# A variable is at most this large in its own scale, which lies between its size and its spread.
_LARGEST_SCALED = 2.0**32
_SLACK = 1e-9


def packed(moments: Moments) -> Floats:
    """Join the weights' record, the variables' summary and both words of the upper triangle."""
    upper = moments.sums.reshape(2, -1).take(_upper(moments.sums.shape[1]), axis=1)
    return np.concatenate([moments.weights, moments.summary.ravel(), upper.ravel()])


@remembered(lambda places, _: places.nbytes)
def _upper(size: int) -> Ints:
    return np.flatnonzero(np.tri(size, dtype=np.bool_).T)


def unpacked(vector: Floats, layout: Layout, weighted: bool) -> Moments | None:
    """Undo `packed`. Return None unless these could be the moments of some rows."""
    size, variables = len(layout.keys), len(layout.columns.exact)
    summary = w.HEAVIEST + size * weighted
    sums = summary + FIELDS * variables
    if len(vector) != sums + size * (size + 1):
        return None
    moments = Moments(
        vector[sums:].take(_positions(size)),
        vector[summary:sums].reshape(FIELDS, variables),
        vector[:summary],
    )
    return moments if _plausible(vector, tuple(moments), tuple(layout.columns)) else None


@remembered(lambda positions, _: positions.nbytes)
def _positions(size: int) -> Ints:
    rows, columns = np.triu_indices(size)
    square = np.empty((size, size), np.int64)
    square[rows, columns] = square[columns, rows] = np.arange(len(rows))
    return np.array([square, square + len(rows)])


@kernel
def _plausible(vector: Floats, moments: Fields, of_columns: Fields) -> bool:
    (sums, summary, record), columns = moments, Columns(*of_columns)
    sound = 0 < record[w.COUNT] <= record[w.ROWS] <= _MOST_ROWS and record[w.ROWS] % 1 == 0
    sound &= record[w.POWER] % 2 == 0 and abs(record[w.POWER]) <= _MOST_EXPONENT
    sound &= record[w.OTHERS] >= 0 and 0 < w.total_of(record) <= 2.0**24 * record[w.ROWS]
    for i in range(len(vector)):
        sound &= math.isfinite(vector[i])
    for place in range(w.HEAVIEST, len(record)):
        sound &= record[place] >= 0
    reach = np.zeros((2, summary.shape[1]))
    for v in range(summary.shape[1]):
        sound &= summary[MINIMUM, v] <= summary[MEAN, v] <= summary[MAXIMUM, v]
        sound &= summary[ORIGIN, v] == 0 or summary[ORIGIN, v] == summary[MEAN, v]
        sound &= summary[EXPONENT, v] % 1 == 0 and abs(summary[EXPONENT, v]) <= _MOST_EXPONENT
        scale = ldexp(1.0, -int(summary[EXPONENT, v])) if sound else 0.0
        reach[0, v] = 2 * scale * max(abs(summary[MINIMUM, v]), abs(summary[MAXIMUM, v]))
        sound &= summary[ROUNDING, v] >= 0 and reach[0, v] <= _LARGEST_SCALED
    # No sum is larger than its rows allow, or than Cauchy and Schwarz do.
    largest, lengths = products_of(columns.products, reach)[0], np.empty(sums.shape[1])
    for row in range(len(lengths)):
        bound = largest[columns.product_of[row]] * math.sqrt(w.total_of(record))
        lengths[row] = math.sqrt(abs(sums[0, row, row]))
        sound &= lengths[row] <= bound * (1 + _SLACK) or math.isnan(bound)
        lengths[row] += _SLACK * bound if math.isfinite(bound) else 0.0
        for column in range(row + 1):
            value = sums[0, row, column]
            sound &= abs(sums[1, row, column]) <= abs(value)
            sound &= not abs(value) > lengths[row] * lengths[column] * (1 + _SLACK)
    return bool(sound)
