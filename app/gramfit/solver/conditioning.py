"""Condition numbers of the design, with each column scaled to length 1.

The smallest eigenvalue of a float64 X'X is noise beyond 1e-16 of the largest. So it is taken as
the reciprocal of the largest eigenvalue of the inverse, which was formed in double-double.
"""

import math
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats
from gramfit.runtime.jit import allocating, kernel
from gramfit.solver import double_double as dd
from gramfit.solver.eigenvalue import largest_eigenvalue
from gramfit.solver.solution import Solution


class Conditioning(NamedTuple):
    """The condition numbers of the columns as they are, and about their means."""

    raw: float
    centred: float
    inflation: Floats  # (rank,): proportional to each kept column's variance inflation, centred


@allocating
def _condition_number(gram: Floats, root: Floats, inflation: Floats) -> float:
    """Compute it from a Gram matrix and the root of its inverse, and overwrite both."""
    size = len(gram)
    lengths = np.empty(size)
    largest = check = 0.0
    for i in range(size):
        lengths[i] = math.sqrt(gram[i, i])
        for j in range(size):
            root[i, j] *= lengths[i]
            largest = max(largest, abs(root[i, j]))
    for i in range(size):
        inflation[i] = 0.0
        for j in range(size):
            gram[i, j] /= lengths[i] * lengths[j]
            # Its entries can be too large to square.
            root[i, j] /= largest
            inflation[i] += root[i, j] ** 2
            check += gram[i, j] + root[i, j]
    if not math.isfinite(check):
        return math.nan
    product = largest_eigenvalue(gram, False) * largest_eigenvalue(root, True)
    return max(math.sqrt(product) * largest, 1.0)


@kernel
def condition_numbers(solution: Solution, intercept: bool) -> Conditioning:
    """Return the condition numbers of the kept columns. With `intercept`, that is column 0."""
    raw_gram, raw_root, gram, kept = solution.raw_gram, solution.root, solution.gram, solution.kept
    remainders, pivots, rank = solution.factor.remainders, solution.factor.pivots, len(kept)
    if rank <= intercept:
        number = 1.0 if intercept else math.nan
        return Conditioning(number, number, np.zeros(rank))
    matrix, root, inflation = np.empty((rank, rank)), np.empty((rank, rank)), np.empty(rank)
    for i in range(rank):
        for j in range(rank):
            matrix[i, j], root[i, j] = raw_gram[kept[i], kept[j]], raw_root[kept[i], j]
    raw = _condition_number(matrix, root, inflation)
    if not intercept:
        return Conditioning(raw, raw, inflation)

    matrix, root = np.empty((rank - 1, rank - 1)), np.empty((rank - 1, rank - 1))
    for i in range(1, rank):
        mean = dd.negative(dd.divide(dd.entry(gram, 0, kept[i]), dd.entry(gram, 0, 0)))
        for j in range(1, rank):
            correction = dd.multiply(mean, dd.entry(gram, 0, kept[j]))
            matrix[i - 1, j - 1] = dd.add(dd.entry(gram, kept[i], kept[j]), correction)[0]
            root[i - 1, j - 1] = remainders[0, kept[j], kept[i]] / math.sqrt(pivots[0, kept[j]])
    inflation[0] = 0.0
    return Conditioning(raw, _condition_number(matrix, root, inflation[1:]), inflation)
