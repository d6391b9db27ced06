"""Condition numbers of the design, with each column scaled to length 1.

The smallest eigenvalue of a float64 X'X is noise beyond 1e-16 of the largest. So it is taken as
the reciprocal of the largest eigenvalue of the inverse, which was formed in double-double.
"""

import math
from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Ints
from app.jit import helper, kernel
from app.solver import double_double as dd
from app.solver.solution import Solution


class Conditioning(NamedTuple):
    raw: float
    centred: float
    inflation: Floats  # (rank,): proportional to each kept column's variance inflation, centred


def conditioning_of(solution: Solution, intercept: bool) -> Conditioning:
    """With `intercept`, column 0 is the intercept."""
    if len(solution.kept) <= intercept:
        number = 1.0 if intercept else math.nan
        return Conditioning(number, number, np.zeros(len(solution.kept)))
    factor = solution.factor
    matrices, raw_scale, centred_scale = _scaled_matrices(
        solution.raw_gram,
        solution.root,
        solution.gram,
        factor.remainders,
        factor.pivots,
        solution.kept,
        intercept,
    )
    roots = matrices[1::2]
    matrices[1::2] = roots @ roots.transpose(0, 2, 1)
    largest = np.linalg.eigvalsh(matrices)[:, -1].tolist()
    raw = max(math.sqrt(largest[0] * largest[1]) * raw_scale, 1.0)
    centred = max(math.sqrt(largest[-2] * largest[-1]) * centred_scale, 1.0)
    return Conditioning(raw, centred, matrices[-1].diagonal())


@helper
def _to_unit_columns(gram: Floats, root: Floats) -> float:
    """Scale a Gram matrix and its inverse's root in place. Returns a factor taken out of the root."""
    size = len(gram)
    lengths = np.empty(size)
    largest = 0.0
    for i in range(size):
        lengths[i] = math.sqrt(gram[i, i])
        for j in range(size):
            root[i, j] *= lengths[i]
            largest = max(largest, abs(root[i, j]))
    finite = True
    for i in range(size):
        for j in range(size):
            gram[i, j] /= lengths[i] * lengths[j]
            root[i, j] /= largest
            if not math.isfinite(gram[i, j] + root[i, j]):
                gram[i, j], root[i, j], finite = 0.0, 0.0, False
    return largest if finite else math.nan


@kernel
def _scaled_matrices(
    raw_gram: Floats,
    raw_root: Floats,
    gram: Floats,
    remainders: Floats,
    pivots: Floats,
    kept: Ints,
    intercept: bool,
) -> tuple[Floats, float, float]:
    """A Gram matrix and its inverse's root for the raw columns, then for the centred ones."""
    rank = len(kept)
    matrices = np.zeros((4 if intercept else 2, rank, rank))
    for i in range(rank):
        for j in range(rank):
            matrices[0, i, j] = raw_gram[kept[i], kept[j]]
            matrices[1, i, j] = raw_root[kept[i], j]
    raw_scale = _to_unit_columns(matrices[0], matrices[1])
    if not intercept:
        return matrices, raw_scale, raw_scale

    # The intercept keeps its place with a 1 and a 0, which leave both largest eigenvalues alone.
    matrices[2, 0, 0] = 1.0
    for i in range(1, rank):
        mean = dd.negative(dd.divide(dd.entry(gram, 0, kept[i]), dd.entry(gram, 0, 0)))
        for j in range(1, rank):
            correction = dd.multiply(mean, dd.entry(gram, 0, kept[j]))
            matrices[2, i, j] = dd.add(dd.entry(gram, kept[i], kept[j]), correction)[0]
            matrices[3, i, j] = remainders[0, kept[j], kept[i]] / math.sqrt(pivots[0, kept[j]])
    return matrices, raw_scale, _to_unit_columns(matrices[2], matrices[3])
