"""Solves the normal equations, given the moments."""

import math
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.runtime.jit import allocating, helper, kernel
from gramfit.solver import double_double as dd
from gramfit.solver import mapping
from gramfit.solver.basis import CONSTANT, RESPONSE, SHIFTED_RESPONSE, Basis, working_noise
from gramfit.solver.expansion import gram_of_targets
from gramfit.solver.factor import RESOLUTION, SUM_ERROR, Elimination, Noise, eliminate
from gramfit.solver.moments import Columns, Moments
from gramfit.solver.powers import ldexp
from gramfit.solver.products import exponents_of, products_of
from gramfit.solver.variables import ORIGIN, length_of, scaled
from gramfit.solver.weights import COUNT, POWER, ROWS, rounding_shares

NO_PENALTIES = NO_FLOORS = np.empty(0)
# In place of a residual sum of squares that is to be taken from the sums.
FROM_SUMS = 0.0


class Squares(NamedTuple):
    """Weighted sums of squares of the response, and what they say of the fit."""

    total: float  # about the mean if the model spans a constant, else about zero
    explained: float
    residual: float
    spans_constant: bool
    perfect: bool  # the residuals are rounding error
    constant: bool  # so is `total`


class Coefficients(NamedTuple):
    """A fit's coefficients in the solver's units, in the two bases that `basis` describes."""

    # (2, columns), in double-double and 0 where aliased. Predictions are made from these, since
    # they do not cancel. They are for the working response, which may be shifted.
    working: Floats
    raw: Floats  # (columns,), NaN where aliased


class Solution(NamedTuple):
    """The solved normal equations, with the factor that inference and predictions need.

    It is in the solver's units: column j is scaled by 2**-exponents[j], and the response by
    2**-exponents[-1].
    """

    coefficients: Coefficients
    root: Floats  # (columns, rank): see `inverse_root`
    unit_errors: Floats  # (columns,): the lengths of the rows of `root`
    kept: Ints  # (rank,)
    exponents: Ints  # (columns + 1,)
    squares: Squares
    factor: Elimination  # of the working columns
    gram: Floats  # theirs, in double-double
    reduced: Floats  # what elimination left of it, rounded
    raw_gram: Floats  # [X y]'W[X y], rounded
    raw_remainders: Floats
    blur: Floats  # see `blur_of`
    amplification: float


@helper
def _squares(gram: Floats, noise: Noise, factor: Elimination, rank: int) -> Squares:
    spans_constant = not factor.resolved[CONSTANT]
    response = SHIFTED_RESPONSE if spans_constant else RESPONSE
    total = dd.entry(gram, response, response)
    if spans_constant:
        cross = dd.entry(gram, CONSTANT, response)
        mean = dd.divide(cross, dd.entry(gram, CONSTANT, CONSTANT))
        total = dd.add(total, dd.negative(dd.multiply(mean, cross)))
    residual = (factor.pivots[0, response], factor.pivots[1, response])
    explained = dd.add(total, dd.negative(residual))[0]

    error = SUM_ERROR * noise.magnitude[response]
    rounding = noise.rounding[response] * (noise.shares[1] if len(noise.shares) else 1.0)
    constant = total[0] <= (rounding + error) ** 2
    if constant or not factor.resolved[response]:
        return Squares(total[0], total[0], 0.0, spans_constant, True, constant)
    if explained <= error**2 or rank == int(spans_constant):
        return Squares(total[0], 0.0, total[0], spans_constant, False, False)
    return Squares(total[0], explained, residual[0], spans_constant, False, False)


@allocating
def _penalised(gram: Floats, basis: Basis, origins: Floats, penalties: Floats) -> Floats:
    diagonal = np.zeros(gram.shape)
    for column in range(len(penalties)):
        diagonal[0, column, column] = penalties[column]
    result = gram_of_targets(basis.back, origins, diagonal)
    for row in range(gram.shape[1]):
        dd.add_row_multiple(result, row, (1.0, 0.0), gram, row, 0, gram.shape[1])
    return result


@kernel
def solve(
    columns: Columns,
    basis: Basis,
    moments: Moments,
    penalties: Floats,
    residual: float,
    shared: Floats,
    floors: Floats,
) -> Solution:
    """Minimise the weighted residual sum of squares, plus sum(penalties * coefficients**2).

    `residual` is that sum in the solver's units if it is known from the rows, or else FROM_SUMS.
    `eliminate` describes `shared`, and `working_noise` describes `floors`.
    """
    sums, summary, weights = moments
    shares, rows = rounding_shares(weights), int(weights[ROWS])
    size = len(basis.product_of) - 1
    exponents = exponents_of(columns.products, summary, basis.product_of)
    origins = products_of(columns.products, scaled(summary, ORIGIN))
    gram = gram_of_targets(basis.working, origins, sums)
    raw_gram = gram_of_targets(basis.raw, origins, sums)[0]
    noise = working_noise(columns, basis, moments, origins, shares, floors)
    if len(penalties):
        in_units = np.empty(size)
        for column in range(size):
            exponent = -2 * exponents[column] - int(weights[POWER])
            in_units[column] = ldexp(penalties[column], exponent)
        gram = _penalised(gram, basis, origins, in_units)
        # A penalty acts as one more exact row for each column.
        noise, rows = Noise(np.zeros(size + 3), noise.magnitude, shares), rows + size + 1

    reduced = gram.copy()
    factor = eliminate(reduced, noise, size, rows, shared)
    kept = np.empty(size, np.int64)
    rank = 0
    for column in range(size):
        kept[rank] = column
        rank += factor.resolved[column]
    kept = kept[:rank]
    if residual != FROM_SUMS:
        for response in (RESPONSE, SHIFTED_RESPONSE):
            factor.pivots[0, response], factor.pivots[1, response] = residual, 0.0
            factor.resolved[response] = True
            factor.tolerances[response] = RESOLUTION * math.sqrt(residual)
    squares = _squares(gram, noise, factor, rank)
    factor.resolved[RESPONSE] = not squares.perfect

    amplification = mapping.amplification_of(factor, gram, size)
    blur = mapping.blur_of(factor, size, amplification)
    if len(shares) or weights[COUNT] < weights[ROWS]:
        blur[size] *= mapping.lightness_of(columns, moments)
    mapping.clear_working_noise(factor, gram, blur)
    raw = mapping.raw_remainders(factor, basis.back, origins, size)
    root = mapping.inverse_root(factor, raw, kept, size)
    coefficients, unit_errors = Coefficients(np.empty((2, size)), np.empty(size)), np.empty(size)
    for column in range(size):
        working = dd.negative(dd.entry(factor.remainders, size, column))
        coefficients.working[0, column], coefficients.working[1, column] = working
        unit_errors[column] = length_of(root[column])
        coefficient = -raw[column, size]
        # Noise is reported as zero, provided that the fitted values stay as they are.
        unknown = abs(coefficient) <= blur[size] * unit_errors[column]
        effect = abs(coefficient) * math.sqrt(abs(raw_gram[column, column]))
        if unknown and effect <= factor.tolerances[size]:
            coefficient = 0.0
        coefficients.raw[column] = coefficient if factor.resolved[column] else math.nan
    return Solution(
        coefficients,
        root,
        unit_errors,
        kept,
        exponents,
        squares,
        factor,
        gram,
        reduced[0],
        raw_gram,
        raw,
        blur,
        amplification,
    )


@kernel
def coefficients_of(
    columns: Columns, basis: Basis, summary: Floats, factor: Elimination, working: Floats
) -> Coefficients:
    """Give the raw coefficients for any working ones that are 0 where the factor is aliased."""
    size, remainders = working.shape[1], factor.remainders.copy()
    for word in range(2):
        for column in range(size):
            remainders[word, size, column] = -working[word, column]
    origins = products_of(columns.products, scaled(summary, ORIGIN))
    raw = mapping.raw_remainders(Elimination(remainders, *factor[1:]), basis.back, origins, size)
    estimates = np.empty(size)
    for column in range(size):
        estimates[column] = -raw[column, size] if factor.resolved[column] else math.nan
    return Coefficients(working, estimates)


@kernel
def fitted_squares(reduced: Floats, kept: Ints, working: Floats) -> float:
    """Return the weighted squares of Xβ for any working coefficients, from a solution's factor."""
    squares = 0.0
    for row in kept:
        effect = 0.0
        for column in range(row, working.shape[1]):
            effect += reduced[row, column] * working[0, column]
        squares += effect * effect / reduced[row, row]
    return squares


def dependency(solution: Solution, aliased: int) -> dict[int, float]:
    """Return the multipliers, in the caller's units, that make an aliased column from kept ones."""
    multipliers = -solution.raw_remainders[:aliased, aliased]
    earlier = solution.root[:aliased, : np.searchsorted(solution.kept, aliased)]
    uncertainties = solution.blur[aliased] * np.abs(earlier).max(axis=1, initial=0.0)
    uncertainties *= math.sqrt(earlier.shape[1])
    shifts = solution.exponents[aliased] - solution.exponents[:aliased]
    found = {}
    for column in np.flatnonzero(np.abs(multipliers) > uncertainties).tolist():
        value = unscale(multipliers[column], shifts[column])
        # 1.0 rather than 0.99999999999997, where the data cannot tell them apart.
        short = float(f"{value:.6g}")
        slack = abs(value) * (uncertainties[column] / abs(multipliers[column]))
        found[column] = short if abs(short - value) <= slack else value
    return found


@kernel
def unscale(value: float, exponent: int) -> float:
    """Return value * 2**exponent, or NaN where float64 cannot hold that."""
    return mapping.unscaled(value, exponent)


@kernel
def unscale_all(values: Floats, exponent: int) -> Floats:
    """Apply `unscale` to each entry of a matrix."""
    result = np.empty(values.shape)
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            result[row, column] = mapping.unscaled(values[row, column], exponent)
    return result
