"""Moments: all that a fit needs to know of its rows, in a form that adds up."""

import math
from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Ints, Mask
from app.jit import kernel
from app.solver import double_double as dd
from app.solver.expansion import expand_gram
from app.solver.gram import add_rows
from app.solver.products import Rows, exponents_of
from app.solver.variables import EXPONENT, ORIGIN, pooled, summarise
from app.solver.weights import Weights, describe_weights, merge_weights, unit_weights


class Columns(NamedTuple):
    """The summed columns. With any product they include every product that divides it."""

    products: Ints  # as in Rows
    product_of: Ints  # (columns,): the product in each column
    recentred: Ints  # an expansion: each column about another origin, from the columns
    always_centred: Mask  # (variables,): those that are multiplied by anything


class Moments(NamedTuple):
    sums: Floats  # (2, columns, columns): weighted sums of products, in double-double
    summary: Floats  # of the variables
    weights: Weights
    rows: int


def build(columns: Columns, rows: Rows, rounding: Floats) -> Moments:
    """The moments of at least one row. `rounding` is as for `summarise`."""
    size, count = len(columns.product_of), rows.values.shape[1]
    weights = describe_weights(rows.weights, size) if len(rows.weights) else unit_weights(count)
    scale = weights.scale
    summary = summarise(rows.values, rows.weights, scale, rounding, columns.always_centred)
    sums = np.zeros((2, size, size))
    add_rows(sums, rows, summary, scale)
    return Moments(sums, summary, weights, count)


def merge(columns: Columns, first: Moments, second: Moments) -> Moments:
    """The moments of both sets of rows, whatever their origins and scales."""
    weights = merge_weights(first.weights, second.weights, len(columns.product_of))
    shifts = [part.weights.exponent - weights.exponent for part in (first, second)]
    share = math.ldexp(second.weights.total, shifts[1]) / weights.total
    summary = pooled(first.summary, second.summary, share, columns.always_centred)
    sums = np.zeros_like(first.sums)
    for part, shift in zip((first, second), shifts, strict=True):
        _add_moved(sums, summary, columns, part.sums, part.summary, shift)
    return Moments(sums, summary, weights, first.rows + second.rows)


def widen(moments: Moments, positions: Ints, size: int) -> Moments:
    """The same moments among `size` columns, of which the new ones are empty so far."""
    sums = np.zeros((2, size, size))
    sums[:, positions[:, None], positions] = moments.sums
    return moments._replace(sums=sums)


@kernel
def _add_moved(
    total: Floats, new: Floats, columns: Columns, sums: Floats, old: Floats, weight_shift: int
) -> None:
    """Add sums taken in the `old` origins and scales to a total kept in the `new`."""
    size = len(columns.product_of)
    before = exponents_of(columns.products, old, columns.product_of)
    after = exponents_of(columns.products, new, columns.product_of)
    scales = np.empty(size)
    for column in range(size):
        scales[column] = math.ldexp(1.0, before[column] - after[column] + weight_shift // 2)
    moved = np.empty(sums.shape)
    for word in range(2):
        for row in range(size):
            for column in range(size):
                moved[word, row, column] = sums[word, row, column] * scales[row] * scales[column]

    step = np.empty((2, new.shape[1]))
    any_step = False
    for variable in range(new.shape[1]):
        scale = math.ldexp(1.0, -int(new[EXPONENT, variable]))
        difference = dd.two_sum(old[ORIGIN, variable] * scale, -new[ORIGIN, variable] * scale)
        step[0, variable], step[1, variable] = difference
        any_step |= difference[0] != 0.0
    if any_step:
        moved = expand_gram(columns.recentred, columns.products, step, moved)
    for row in range(size):
        for column in range(size):
            dd.add_to_entry(total, row, column, dd.entry(moved, row, column))
