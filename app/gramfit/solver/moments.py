"""Moments: all that a fit needs to know of its rows, in a form that adds up.

A *batch* is the moments of several sets of rows: the same arrays, with one more leading axis.
"""

import math
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints, Mask
from gramfit.runtime.jit import Fields, allocating, borrowed, helper, kernel
from gramfit.solver import double_double as dd
from gramfit.solver import weights as w
from gramfit.solver.expansion import gram_of_targets
from gramfit.solver.gram import add_rows
from gramfit.solver.powers import ldexp
from gramfit.solver.products import Rows, exponent_in, products_of
from gramfit.solver.variables import EXPONENT, FIELDS, ORIGIN, place, pool, summarise


class Columns(NamedTuple):
    """The summed columns. With any product they include every product that divides it."""

    products: Ints  # as in Rows
    product_of: Ints  # (columns,): the product in each column
    recentred: Ints  # an expansion: each column about another origin, from the columns
    always_centred: Mask  # (variables,): those that are multiplied by anything
    exact: Mask  # (variables,): those that come with low words, and so were never rounded


class Moments(NamedTuple):
    """The sufficient statistics of least squares for some rows, shifted and scaled.

    `gramfit.solver.variables` lays out `summary`, and `gramfit.solver.weights` lays out `weights`.
    """

    sums: Floats  # (2, columns, columns): weighted sums of products, in double-double
    summary: Floats  # of the variables
    weights: Floats  # a record

    @property
    def rows(self) -> int:
        """Return how many rows have been summed, whatever their weights or decay."""
        return int(self.weights[w.ROWS])

    @property
    def n(self) -> float:
        """Return the number of rows, less what decay has forgotten. It is an int if whole."""
        count = float(self.weights[w.COUNT])
        return int(count) if count.is_integer() else count

    @property
    def weight_power(self) -> int:
        """Return the even p such that the sums were taken with the weights times 2**-p."""
        return int(self.weights[w.POWER])

    @property
    def weight_scale(self) -> float:
        """Return the factor that takes a caller's weight to the solver's units."""
        return math.ldexp(1.0, -self.weight_power)


def as_batch(moments: Moments) -> Moments:
    """View the moments of one set of rows as a batch of one, without copying."""
    return Moments(moments.sums[None], moments.summary[None], moments.weights[None])


def part_of(batch: Moments, which: int | slice | Ints) -> Moments:
    """Index a batch. An integer gives one member's moments, and anything else a smaller batch."""
    return Moments(batch.sums[which], batch.summary[which], batch.weights[which])


def empty_batch(columns: Columns, weighted: bool, count: int) -> Moments:
    """Return a batch of `count` members that have no rows yet."""
    size = len(columns.product_of)
    return Moments(
        np.zeros((count, 2, size, size)),
        np.zeros((count, FIELDS, len(columns.exact))),
        np.zeros((count, w.HEAVIEST + size * weighted)),
    )


def build(columns: Columns, rows: Rows, bounds: Ints, known: int = 0) -> Moments:
    """Sum rows into a batch, whose member i has the runs from `bounds[i]` up to `bounds[i + 1]`.

    `add_rows` describes `known`.
    """
    batch = empty_batch(columns, len(rows.weights) > 0, len(bounds) - 1)
    _build_all(tuple(batch), tuple(columns), tuple(rows), bounds, known)
    return batch


@kernel
def _build_all(
    of_batch: Fields, of_columns: Fields, of_rows: Fields, bounds: Ints, known: int
) -> None:
    batch, columns, rows = borrowed((Moments(*of_batch), Columns(*of_columns), Rows(*of_rows)))
    for index in range(len(bounds) - 1):
        sums, summary, record = member(batch, index)
        first, stop = rows.starts[bounds[index]], rows.starts[bounds[index + 1]]
        weights = rows.weights[first:stop]
        w.describe_weights(record, weights, stop - first)
        scale = w.scale_of(record)
        summarise(summary, rows.values, rows.errors, first, stop, weights, scale, columns.exact)
        place(summary, columns.always_centred)
        add_rows(sums, rows, bounds[index], bounds[index + 1], summary, scale, known, False)


@allocating
def member(batch: Moments, index: int) -> Moments:
    """Return a view of one member of a batch. This is `part_of` for compiled code."""
    return Moments(batch.sums[index], batch.summary[index], batch.weights[index])


def merge(columns: Columns, first: Moments, second: Moments) -> Moments:
    """Return the moments of both sets of rows together, whatever their origins and scales."""
    total = Moments(first.sums[None].copy(), first.summary[None].copy(), first.weights[None].copy())
    only = np.zeros(1, np.int64)
    absorb(columns, total, only, as_batch(second), only)
    return part_of(total, 0)


@kernel
def absorb(columns: Columns, totals: Moments, targets: Ints, parts: Moments, sources: Ints) -> None:
    """In order, merge member `sources[i]` of one batch into member `targets[i]` of another.

    The two may be the same batch. A member may be empty.
    """
    columns, totals, parts = borrowed((columns, totals, parts))
    shape = member(totals, 0)
    merged = Moments(np.empty_like(shape[0]), np.empty_like(shape[1]), np.empty_like(shape[2]))
    for step in range(len(targets)):
        total, part = member(totals, targets[step]), member(parts, sources[step])
        if total.weights[w.ROWS] and part.weights[w.ROWS]:
            _merge(merged, columns, total, part)
            part = merged
        if part.weights[w.ROWS]:
            _copy(total.sums.ravel(), part.sums.ravel())
            _copy(total.summary.ravel(), part.summary.ravel())
            _copy(total.weights, part.weights)


@helper
def _copy(target: Floats, source: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@helper
def _merge(total: Moments, columns: Columns, first: Moments, second: Moments) -> None:
    record = total.weights
    record.fill(0.0)
    record[w.POWER] = max(first.weights[w.POWER], second.weights[w.POWER])
    w.add_weights(record, first.weights)
    w.add_weights(record, second.weights)
    shift = int(second.weights[w.POWER] - record[w.POWER])
    share = ldexp(w.total_of(second.weights), shift) / w.total_of(record)
    pool(total.summary, first.summary, second.summary, min(share, 1.0))
    place(total.summary, columns.always_centred)
    total.sums.fill(0.0)
    add_moved(total, columns, first)
    add_moved(total, columns, second)


@allocating
def add_moved(total: Moments, columns: Columns, part: Moments) -> None:
    """Add sums taken in the part's origins and scales to a total kept in others."""
    size, old, new = len(columns.product_of), part.summary, total.summary
    shift, any_step = int(part.weights[w.POWER] - total.weights[w.POWER]) // 2, False
    # One allocation, since a merge of small sums is mostly that.
    room = np.empty((2, 2, max(size, new.shape[1])))
    scales, step = room[0, 0], room[1]
    for column in range(size):
        product = columns.product_of[column]
        change = exponent_in(columns.products, old, product) - exponent_in(
            columns.products, new, product
        )
        scales[column] = ldexp(1.0, change + shift)
    for variable in range(new.shape[1]):
        scale = ldexp(1.0, -int(new[EXPONENT, variable]))
        difference = dd.two_sum(old[ORIGIN, variable] * scale, -new[ORIGIN, variable] * scale)
        step[0, variable], step[1, variable] = difference
        any_step |= difference[0] != 0.0
    if not any_step:
        _add_scaled(total.sums, part.sums, scales)
        return
    moved = np.zeros(part.sums.shape)
    _add_scaled(moved, part.sums, scales)
    scales.fill(1.0)
    _add_scaled(
        total.sums,
        gram_of_targets(columns.recentred, products_of(columns.products, step), moved),
        scales,
    )


@helper
def _add_scaled(target: Floats, source: Floats, scales: Floats) -> None:
    """From one triangle, so that the sums stay symmetric to the last bit."""
    for row in range(target.shape[1]):
        for column in range(row, target.shape[1]):
            high = source[0, row, column] * scales[row] * scales[column]
            low = source[1, row, column] * scales[row] * scales[column]
            value = dd.add(dd.entry(target, row, column), (high, low))
            target[0, row, column], target[1, row, column] = value
            target[0, column, row], target[1, column, row] = value


def widen(moments: Moments, positions: Ints, size: int) -> Moments:
    """Place the columns of moments, or of a batch, at `positions` among `size` columns.

    The other columns are zero, as those of a level that has not occurred yet.
    """
    sums, summary, weights = moments
    wider = np.zeros((*sums.shape[:-2], size, size))
    wider[..., positions[:, None], positions] = sums
    if weights.shape[-1] > w.HEAVIEST:
        room = np.zeros((*weights.shape[:-1], size - len(positions)))
        weights = np.concatenate([weights, room], axis=-1)
    return Moments(wider, summary, weights)


def narrow(moments: Moments, positions: Ints) -> Moments:
    """Keep only the columns at `positions`, which undoes `widen`."""
    sums, summary, weights = moments
    record = weights[..., : w.HEAVIEST + len(positions)].copy()
    record[..., w.OTHERS] += weights[..., w.HEAVIEST + len(positions) :].sum(axis=-1)
    return Moments(np.ascontiguousarray(sums[..., positions[:, None], positions]), summary, record)


def decayed(moments: Moments, decay: float) -> Moments:
    """Make each row count `decay` times as much, in its weight and in the number of rows."""
    record = moments.weights * decay
    record[[w.ROWS, w.POWER]] = moments.weights[[w.ROWS, w.POWER]]
    return Moments(
        dd.plus_multiple(0 * moments.sums, float(decay), moments.sums), moments.summary, record
    )
