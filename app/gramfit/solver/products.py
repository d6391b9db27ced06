"""Rows as the solver takes them, and the powers and products formed from them.

A summed column is a product of shifted variables, switched on in the rows of one combination of
category levels. Indicators are never stored: rows come sorted into runs that share their levels,
and each run names the columns that it feeds.
"""

import math
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.runtime.jit import allocating, helper, inlined
from gramfit.solver import double_double as dd
from gramfit.solver.powers import ldexp
from gramfit.solver.simd import WIDTH
from gramfit.solver.variables import EXPONENT, ORIGIN

# Two columns of this length stay in the first-level cache while the rest stream past them.
BLOCK_ROWS = 128 * WIDTH
_LINE = 8  # float64 values

NO_LOWS = np.empty((0, 0))
NO_WEIGHTS = np.empty(0)


class Rows(NamedTuple):
    """Observations sorted into runs of the same levels, and how to form their summed columns."""

    values: Floats  # (variables, rows)
    lows: Floats  # their low words, or NO_LOWS
    errors: Floats  # (computed variables, rows): bounds on the last variables' rounding
    weights: Floats  # (rows,), or NO_WEIGHTS
    products: Ints  # (products, 2): an earlier product and the variable to multiply it by; 0 is 1
    pieces: Ints  # (pieces,): the product in each of the columns that a row feeds
    starts: Ints  # (runs + 1,): where each run begins
    columns: Ints  # (runs, pieces): the columns that each run feeds


_NO_LIST, _NO_TABLE = np.empty(0, np.int64), np.empty((0, 0), np.int64)
NO_ROWS = Rows(NO_LOWS, NO_LOWS, NO_LOWS, NO_WEIGHTS, _NO_TABLE, _NO_LIST, _NO_LIST, _NO_TABLE)


@allocating
def new_block(columns: int, rows: int) -> Floats:
    """Allocate (2, columns, at least a block's rows), each column starting on a cache line."""
    # The extra line keeps columns from landing on the same cache sets.
    stride = (min(rows, BLOCK_ROWS) + 2 * _LINE - 1) // _LINE * _LINE
    room = np.empty(2 * columns * stride + _LINE)
    start = -(np.int64(room.ctypes.data) // 8) % _LINE
    return room[start : start + 2 * columns * stride].reshape((2, columns, stride))


@helper
def fill_block(
    block: Floats, rows: Rows, summary: Floats, weight_scale: float, first: int, count: int
) -> None:
    """Form every product for `count` rows, times the root of the weight where there is one."""
    weighted = len(rows.weights) > 0
    high, low = block[0, 0], block[1, 0]
    if weighted:
        weights = rows.weights[first:]
        # The root first, because the scaled weight itself could underflow.
        root_scale = (math.sqrt(weight_scale), 0.0)
        for i in range(count):
            root = dd.multiply(dd.square_root((weights[i], 0.0)), root_scale)
            high[i], low[i] = root if weights[i] else (0.0, 0.0)
    else:
        for i in range(count):
            high[i], low[i] = 1.0, 0.0

    for product in range(1, len(rows.products)):
        parent, variable = rows.products[product, 0], rows.products[product, 1]
        scale = ldexp(1.0, -int(summary[EXPONENT, variable]))
        origin = summary[ORIGIN, variable] * scale
        high, low = block[0, product], block[1, product]
        values = rows.values[variable, first:]
        for i in range(count):
            high[i], low[i] = dd.two_sum(values[i] * scale, -origin)
        if len(rows.lows):
            values = rows.lows[variable, first:]
            for i in range(count):
                high[i], low[i] = dd.add((high[i], low[i]), (values[i] * scale, 0.0))
        if parent or weighted:
            parent_high, parent_low = block[0, parent], block[1, parent]
            for i in range(count):
                high[i], low[i] = dd.multiply((high[i], low[i]), (parent_high[i], parent_low[i]))


@helper
def fill_rounded(
    block: Floats, rows: Rows, summary: Floats, weight_scale: float, first: int, count: int
) -> None:
    """Do as `fill_block` does in float64, and leave the low words alone.

    That moves each entry by a few roundings, as the weights' own computation does. It is for a
    design that is far from dependent.
    """
    roots, weights, root_scale = block[0, 0], rows.weights[first:], math.sqrt(weight_scale)
    for i in range(count):
        roots[i] = math.sqrt(weights[i]) * root_scale if len(rows.weights) else 1.0
    for product in range(1, len(rows.products)):
        parent, variable = block[0, rows.products[product, 0]], rows.products[product, 1]
        scale = ldexp(1.0, -int(summary[EXPONENT, variable]))
        origin, own, values = (
            summary[ORIGIN, variable] * scale,
            block[0, product],
            rows.values[variable, first:],
        )
        for i in range(count):
            own[i] = (values[i] * scale - origin) * parent[i]


@allocating
def products_of(products: Ints, point: Floats) -> Floats:
    """Evaluate every product at one point (2, variables), in double-double."""
    result = np.zeros((2, len(products)))
    result[0, 0] = 1.0
    for product in range(1, len(products)):
        parent, variable = products[product, 0], products[product, 1]
        result[0, product], result[1, product] = dd.multiply(
            (result[0, parent], result[1, parent]), (point[0, variable], point[1, variable])
        )
    return result


@allocating
def exponents_of(products: Ints, summary: Floats, wanted: Ints) -> Ints:
    """Return, for each wanted product, the power of two that restores the caller's units."""
    result = np.empty(len(wanted), np.int64)
    for i in range(len(wanted)):
        result[i] = exponent_in(products, summary, wanted[i])
    return result


@inlined
def exponent_in(products: Ints, summary: Floats, product: int) -> int:
    """Do as `exponents_of` does, for one product."""
    exponent = 0
    while product:
        exponent += int(summary[EXPONENT, products[product, 1]])
        product = products[product, 0]
    return exponent
