"""Coefficients and their uncertainty applied to rows, in the shifted basis and in double-double."""

import math
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints, Mask
from gramfit.runtime.jit import helper, kernel
from gramfit.solver import double_double as dd
from gramfit.solver.basis import RESPONSE, Basis
from gramfit.solver.expansion import SOURCE, TARGET, coefficient, in_sources
from gramfit.solver.factor import SUM_ERROR, Elimination
from gramfit.solver.moments import Columns, Moments, add_moved
from gramfit.solver.products import (
    BLOCK_ROWS,
    NO_WEIGHTS,
    Rows,
    fill_block,
    fill_rounded,
    new_block,
    products_of,
)
from gramfit.solver.solution import Solution
from gramfit.solver.variables import ORIGIN, scaled

# A multiplier's error moves a row's dependency by its tolerance times the root of its leverage.
ESTIMABLE_MARGIN = 4.0


class Projector(NamedTuple):
    """A fit made ready to apply to rows, as linear combinations of the summed columns.

    In order, they give the fitted value, the residual, a coordinate along each orthonormal
    direction, and the departure from each aliased column's dependency.
    """

    combinations: Floats  # (2, summed columns, 2 + model columns)
    summary: Floats
    rank: int
    tolerances: Floats  # of the aliased columns
    blur: float  # the response's


class Projection(NamedTuple):
    """What a projector gives for some rows, in the solver's units and the rows' own order."""

    fitted: Floats  # (rows,)
    residuals: Floats  # (2, rows), in double-double
    directions: Floats  # (rank, rows): the rows in a basis that the fit's rows make orthonormal
    squared_lengths: Floats  # (2, rows): of the directions; times the weight, this is leverage
    dependencies: Floats  # (aliased columns, rows): by how much each row breaks each dependency


def projector_of(
    columns: Columns, basis: Basis, moments: Moments, solution: Solution, coefficients: Floats
) -> Projector:
    """Prepare to apply working `coefficients` to rows. The solution gives only the directions."""
    factor = solution.factor
    aliased = np.flatnonzero(~factor.resolved[:RESPONSE])
    order = np.concatenate([solution.kept, aliased])
    combinations = combinations_of(columns, basis, moments.summary, coefficients, factor, order)
    rank, tolerances = len(solution.kept), factor.tolerances[aliased]
    return Projector(combinations, moments.summary, rank, tolerances, solution.blur[-1])


def project(projector: Projector, rows: Rows, positions: Ints | None, in_full: bool) -> Projection:
    """Apply a fit to rows that are sorted into runs. Row i goes to `positions[i]` in the result."""
    combinations, summary, rank, _, blur = projector
    if positions is None:
        positions = np.arange(rows.values.shape[1])
    unweighted = rows._replace(weights=NO_WEIGHTS)
    return project_rows(combinations, summary, rank, unweighted, positions, blur, in_full)


def residuals_of(projector: Projector, rows: Rows, positions: Ints | None) -> Floats:
    """Return the rows' residuals alone, in a time that is linear in the columns."""
    alone = projector._replace(combinations=projector.combinations[:, :, 1::-1].copy(), rank=0)
    return project(alone, rows, positions, in_full=False).fitted


def estimable(projector: Projector, projection: Projection) -> Mask:
    """Say which rows obey every linear dependency among the columns, as the fitted rows did.

    Only for those is the prediction the same whichever aliased column is dropped.
    """
    slack = ESTIMABLE_MARGIN * np.sqrt(projection.squared_lengths[0])
    broken = np.abs(projection.dependencies) > projector.tolerances[:, None] * slack
    return np.asarray(~broken.any(axis=0))


@kernel
def working_combinations(coefficients: Floats, factor: Elimination, order: Ints) -> Floats:
    """Return a projector's combinations as rows (2, 2 + columns, working columns).

    The first is still the fit less the response.
    """
    size, width = coefficients.shape[1], len(factor.resolved)
    working = np.zeros((2, len(order) + 2, width))
    working[0, 0, size], working[0, 1, size] = -1.0, 1.0
    for word in range(2):
        for column in range(size):
            working[word, 0, column] = coefficients[word, column]
            working[word, 1, column] = -coefficients[word, column]
    for i in range(len(order)):
        column = order[i]
        scale = (1.0, 0.0)
        if factor.resolved[column]:
            pivot = (factor.pivots[0, column], factor.pivots[1, column])
            scale = dd.divide(scale, dd.square_root(pivot))
        dd.add_row_multiple(working, i + 2, scale, factor.remainders, column, 0, width)
    return working


@kernel
def combinations_of(
    columns: Columns,
    basis: Basis,
    summary: Floats,
    coefficients: Floats,
    factor: Elimination,
    order: Ints,
) -> Floats:
    """Return a projector's combinations, with the directions of the columns in `order`."""
    size, working = coefficients.shape[1], working_combinations(coefficients, factor, order)
    origins = products_of(columns.products, scaled(summary, ORIGIN))
    result = in_sources(basis.working, origins, working, len(columns.product_of))
    # The fitted value is the raw response less the residual. The response's own column cancels.
    for term in range(len(basis.raw)):
        if basis.raw[term, TARGET] == size:
            part = coefficient(basis.raw, term, origins)
            dd.add_to_entry(result, basis.raw[term, SOURCE], 0, part)
    return result


def gram_along(projector: Projector, sums: Floats) -> Floats:
    """Return other sums of the same columns, in the same units, along a fit's directions."""
    directions = np.ascontiguousarray(projector.combinations[:, :, 2 : 2 + projector.rank])
    between: Floats = dd.matrix_product(
        dd.transpose(directions), dd.matrix_product(sums, directions)
    )[0]
    return between


def squared_errors(columns: Columns, projector: Projector, moments: Moments) -> float:
    """Return the weighted squares of a fit's errors on other rows, given only their moments.

    It is in the fit's units of the response, and the moments' own of the weights.
    """
    residual = np.ascontiguousarray(projector.combinations[:, :, 1:2])
    return _squares_of(columns, residual, projector.summary, moments)


@kernel
def _squares_of(columns: Columns, combination: Floats, summary: Floats, moments: Moments) -> float:
    moved = Moments(np.zeros(moments.sums.shape), summary, moments.weights)
    add_moved(moved, columns, moments)
    total, magnitude = (0.0, 0.0), 0.0
    for row in range(combination.shape[1]):
        factor = dd.entry(combination, row, 0)
        magnitude += abs(factor[0]) * math.sqrt(abs(moved.sums[0, row, row]))
        for column in range(combination.shape[1]):
            product = dd.multiply(factor, dd.entry(combination, column, 0))
            total = dd.add(total, dd.multiply(product, dd.entry(moved.sums, row, column)))
    return 0.0 if total[0] <= (SUM_ERROR * magnitude) ** 2 else total[0]


@kernel
def project_rows(
    combinations: Floats,
    summary: Floats,
    rank: int,
    rows: Rows,
    positions: Ints,
    blur: float,
    in_full: bool,
) -> Projection:
    """Apply each of a projector's combinations to each row.

    Unless `in_full`, there are no residuals or directions, and the lengths are only float64.
    """
    outputs, total = combinations.shape[2], rows.values.shape[1]
    found = Projection(
        np.empty(total),
        np.empty((2, total if in_full else 0)),
        np.empty((rank if in_full else 0, total)),
        np.empty((2, total)),
        np.empty((outputs - 2 - rank, total)),
    )
    fitted, residuals, directions, squared_lengths, dependencies = found
    block = new_block(len(rows.products), total)
    # Row 0 is the output in hand, and row 1 the running squared length.
    sums = new_block(2, total)
    high, low, length_high, length_low = sums[0, 0], sums[1, 0], sums[0, 1], sums[1, 1]
    for run in range(len(rows.columns)):
        stop = rows.starts[run + 1]
        for first in range(rows.starts[run], stop, BLOCK_ROWS):
            count = min(BLOCK_ROWS, stop - first)
            places = positions[first : first + count]
            fill_block(block, rows, summary, 1.0, first, count)
            for i in range(count):
                length_high[i] = length_low[i] = 0.0
            for output in range(outputs):
                if output == 1 and not in_full:
                    continue
                for i in range(count):
                    high[i] = low[i] = 0.0
                for piece in range(len(rows.pieces)):
                    factor = dd.entry(combinations, rows.columns[run, piece], output)
                    dd.add_row_multiple(sums, 0, factor, block, rows.pieces[piece], 0, count)
                if output == 0:
                    _scatter(fitted, places, high)
                elif output == 1:
                    _scatter(residuals[0], places, high)
                    _scatter(residuals[1], places, low)
                elif output >= 2 + rank:
                    _scatter(dependencies[output - 2 - rank], places, high)
                elif in_full:
                    _scatter(directions[output - 2], places, high)
                    for i in range(count):
                        square = dd.multiply((high[i], low[i]), (high[i], low[i]))
                        length = dd.add((length_high[i], length_low[i]), square)
                        length_high[i], length_low[i] = length
                else:
                    for i in range(count):
                        length_high[i] += high[i] * high[i]
            _scatter(squared_lengths[0], places, length_high)
            _scatter(squared_lengths[1], places, length_low)
    for row in range(total):
        noise = blur * math.sqrt(squared_lengths[0, row])
        if abs(fitted[row]) <= noise < math.inf:
            fitted[row] = 0.0
        if in_full and abs(residuals[0, row]) <= noise:
            residuals[0, row] = residuals[1, row] = 0.0
    return found


@kernel
def rounded_values(combinations: Floats, summary: Floats, rows: Rows) -> Floats:
    """Apply just the first of a projector's combinations to rows with no weights, in float64."""
    result = np.zeros(rows.values.shape[1])
    block = new_block(len(rows.products), len(result))
    for run in range(len(rows.columns)):
        for first in range(rows.starts[run], rows.starts[run + 1], BLOCK_ROWS):
            count = min(BLOCK_ROWS, rows.starts[run + 1] - first)
            fill_rounded(block, rows, summary, 1.0, first, count)
            _add_combination(result[first:], combinations, rows, run, block, count)
    return result


@helper
def _add_combination(
    result: Floats, combinations: Floats, rows: Rows, run: int, block: Floats, count: int
) -> None:
    for piece in range(len(rows.pieces)):
        factor, values = combinations[0, rows.columns[run, piece], 0], block[0, rows.pieces[piece]]
        for i in range(count):
            result[i] += factor * values[i]


@helper
def _scatter(target: Floats, places: Ints, values: Floats) -> None:
    for i in range(len(places)):
        target[np.uint64(places[i])] = values[i] if math.isfinite(values[i]) else math.nan
