"""The matrices that a caller can ask for, in the caller's units."""

import math

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.runtime.jit import kernel
from gramfit.solver import double_double as dd
from gramfit.solver.expansion import gram_of_targets
from gramfit.solver.factor import SUM_ERROR
from gramfit.solver.mapping import unscaled
from gramfit.solver.moments import Columns, Moments
from gramfit.solver.products import products_of
from gramfit.solver.solution import Solution
from gramfit.solver.variables import ORIGIN, scaled
from gramfit.stats.inference import Covariance, spread_along


def covariance(solution: Solution, errors: Covariance) -> Floats:
    """Return the coefficients' covariance matrix, with NaN for aliased columns."""
    lengths = solution.unit_errors
    spreads = spread_along(errors, solution.root.T, lengths)
    spreads[np.isnan(solution.coefficients.raw)] = np.nan
    # Correlations first: the squares of the roots' entries may be beyond float64.
    roots = solution.root / np.where(lengths > 0, lengths, 1.0)[:, None]
    if errors.root is not None:
        roots = roots @ errors.root
        sizes = np.linalg.norm(roots, axis=1)
        roots /= np.where(sizes > 0, sizes, 1.0)[:, None]
    fractions, powers = np.frexp(spreads)
    exponents = powers + solution.exponents[-1] - solution.exponents[:-1]
    return _in_units(roots @ roots.T * np.outer(fractions, fractions), exponents)


def normal_equations(solution: Solution, moments: Moments) -> tuple[Floats, Floats]:
    """Return X'WX and X'Wy of the raw columns. Entries within the sums' own error are 0."""
    lengths = np.sqrt(np.abs(solution.raw_gram.diagonal()))
    noise = np.abs(solution.raw_gram) <= np.outer(SUM_ERROR * lengths, SUM_ERROR * lengths)
    gram = np.where(noise, 0.0, solution.raw_gram)
    gram = _in_units(gram, solution.exponents + moments.weight_power // 2)
    return gram[:-1, :-1], gram[:-1, -1]


def centred_gram(columns: Columns, deviations: Ints, moments: Moments) -> Floats:
    """Return the Gram matrix of the raw columns and the response about their weighted means.

    It is in the solver's units. A constant column's row and column are zero.
    """
    return _centred(columns.products, deviations, moments.sums, moments.summary)


def correlation(centred: Floats) -> Floats:
    """Return Pearson's correlations from a centred Gram matrix, NaN for a constant column."""
    lengths = np.sqrt(centred.diagonal())
    lengths[lengths == 0] = np.nan
    matrix: Floats = np.clip(centred / lengths / lengths[:, None], -1.0, 1.0)
    return np.asarray(np.triu(matrix, 1) + np.triu(matrix, 1).T + np.diag(lengths / lengths))


@kernel
def _centred(products: Ints, deviations: Ints, sums: Floats, summary: Floats) -> Floats:
    gram = gram_of_targets(deviations, products_of(products, scaled(summary, ORIGIN)), sums)
    size = gram.shape[1] - 1
    result = np.empty((size, size))
    for row in range(size):
        mean = dd.negative(dd.divide(dd.entry(gram, size, row), dd.entry(gram, size, size)))
        for column in range(size):
            correction = dd.multiply(mean, dd.entry(gram, size, column))
            value = dd.add(dd.entry(gram, row, column), correction)[0]
            sizes = math.sqrt(abs(gram[0, row, row])) * math.sqrt(abs(gram[0, column, column]))
            result[row, column] = 0.0 if abs(value) <= SUM_ERROR**2 * sizes else value
    return result


@kernel
def _in_units(matrix: Floats, exponents: Ints) -> Floats:
    result = np.empty(matrix.shape)
    for row in range(len(matrix)):
        for column in range(row + 1):
            value = unscaled(matrix[row, column], exponents[row] + exponents[column])
            result[row, column] = result[column, row] = value
    return result
