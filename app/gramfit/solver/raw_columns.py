"""The caller's own columns, whose coefficients are those that penalties and bounds apply to."""

import math

import numpy as np

from gramfit.arrays import Floats, Ints, Mask
from gramfit.runtime.jit import kernel
from gramfit.solver import double_double as dd
from gramfit.solver.basis import Basis
from gramfit.solver.expansion import SOURCE, TARGET, coefficient, gram_of_targets
from gramfit.solver.factor import SUM_ERROR
from gramfit.solver.moments import Columns, Moments, add_moved
from gramfit.solver.products import products_of
from gramfit.solver.solution import Coefficients
from gramfit.solver.variables import ORIGIN, scaled


@kernel
def gram_in(columns: Columns, expansion: Ints, whole: Moments, part: Moments) -> Floats:
    """Return the Gram matrix of an expansion's targets over a part, in the units of the whole."""
    moved = Moments(np.zeros(part.sums.shape), whole.summary, whole.weights)
    add_moved(moved, columns, part)
    origins = products_of(columns.products, scaled(whole.summary, ORIGIN))
    return gram_of_targets(expansion, origins, moved.sums)


@kernel
def raw_combinations(columns: Columns, basis: Basis, summary: Floats) -> Floats:
    """Return each raw column and the response as a combination, (2, those, summed columns)."""
    origins = products_of(columns.products, scaled(summary, ORIGIN))
    result = np.zeros((2, len(basis.product_of), len(columns.product_of)))
    for term in range(len(basis.raw)):
        part = coefficient(basis.raw, term, origins)
        dd.add_to_entry(result, basis.raw[term, TARGET], basis.raw[term, SOURCE], part)
    return result


@kernel
def deviations_of(gram: Floats) -> Floats:
    """Return each column's standard deviation, from a Gram matrix whose last is the constant."""
    last = gram.shape[1] - 1
    result, weight = np.zeros(last), dd.entry(gram, last, last)
    for column in range(last):
        total = dd.entry(gram, last, column)
        mean = dd.negative(dd.divide(total, weight))
        squares = dd.add(dd.entry(gram, column, column), dd.multiply(mean, total))[0]
        if squares > SUM_ERROR**2 * gram[0, column, column]:
            result[column] = math.sqrt(squares / weight[0])
    return result


@kernel
def coefficients_from(
    columns: Columns, basis: Basis, summary: Floats, slopes: Floats, from_origin: Mask
) -> Coefficients:
    """Return both forms of coefficients (2, columns) of the raw columns.

    Those columns that are `from_origin`, the response among them, had their value there taken off,
    which the first coefficient makes up for.
    """
    size, origins = slopes.shape[1], products_of(columns.products, scaled(summary, ORIGIN))
    residual = np.zeros((2, 1, size + 1))
    residual[0, 0, size] = 1.0
    for column in range(size):
        residual[0, 0, column], residual[1, 0, column] = -slopes[0, column], -slopes[1, column]
    for column in range(1, size + 1):
        if from_origin[column]:
            product = basis.product_of[column]
            there = (-origins[0, product], -origins[1, product])
            dd.add_to_entry(residual, 0, 0, dd.multiply(there, dd.entry(residual, 0, column)))
    raw, working = np.empty(size), np.empty((2, size))
    for column in range(size):
        raw[column] = 0.0 - residual[0, 0, column]
    for term in range(len(basis.back) - 1, -1, -1):
        target, source = basis.back[term, TARGET], basis.back[term, SOURCE]
        if source < target <= size:
            part = dd.multiply(
                coefficient(basis.back, term, origins), dd.entry(residual, 0, target)
            )
            dd.add_to_entry(residual, 0, source, dd.negative(part))
    for column in range(size):
        working[0, column], working[1, column] = dd.negative(dd.entry(residual, 0, column))
    return Coefficients(working, raw)
