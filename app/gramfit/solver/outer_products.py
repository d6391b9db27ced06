"""Sums of products of plain vectors, by the same kernel and factor as a fit's."""

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.solver.factor import UNSHARED, Noise, eliminate
from gramfit.solver.gram import add_rows
from gramfit.solver.products import NO_LOWS, NO_WEIGHTS, Rows
from gramfit.solver.variables import FIELDS


def empty_sums(size: int) -> Floats:
    """Return a double-double matrix of zeros, (2, size, size), for `add_vectors` to add to."""
    return np.zeros((2, size, size))


def add_vectors(sums: Floats, vectors: Floats) -> None:
    """Add `vectors @ vectors.T` to `sums`.

    `vectors` is (size, length), and float64 must be able to hold the squares of its entries.
    """
    size, length = vectors.shape
    rows = rows_of_vectors(np.ascontiguousarray(vectors), np.array([0, length]))
    add_rows(sums, rows, 0, 1, np.zeros((FIELDS, size)), 1.0, 0, False)


def rows_of_vectors(vectors: Floats, starts: Ints) -> Rows:
    """Return plain vectors (size, length) as rows in runs, each of which feeds all the columns."""
    indices = np.arange(len(vectors))
    products = np.zeros((len(vectors) + 1, 2), np.int64)
    products[1:, 1] = indices
    columns = np.tile(indices, (len(starts) - 1, 1))
    return Rows(vectors, NO_LOWS, NO_LOWS, NO_WEIGHTS, products, indices + 1, starts, columns)


def root_of(sums: Floats) -> Floats:
    """Return the Cholesky factor R (size, rank), lower trapezoidal, such that R R' is `sums`."""
    size = sums.shape[1]
    lengths = np.sqrt(np.abs(sums[0].diagonal()))
    reduced = sums.copy()
    factor = eliminate(reduced, Noise(np.zeros(size), lengths, NO_WEIGHTS), size, size, UNSHARED)
    kept = factor.resolved
    return np.ascontiguousarray(np.triu(reduced[0])[kept].T / np.sqrt(factor.pivots[0, kept]))
