"""Changes of basis: columns written as sums of other columns.

An expansion is an integer array with one row per term, sorted by target:

    column[TARGET] += MULTIPLE * (product number POWER, taken at some point) * column[SOURCE]

The point is an origin, or the step between two origins, and the terms are the binomial theorem's.
The structure depends only on the model, so it is worked out once and reused for any data.
"""

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.runtime.jit import allocating, helper
from gramfit.solver import double_double as dd

TARGET, SOURCE, POWER, MULTIPLE = range(4)


@helper
def coefficient(expansion: Ints, term: int, powers: Floats) -> dd.Pair:
    """Return what one term multiplies its source by. `powers` has every product at the point."""
    power = expansion[term, POWER]
    multiple = (float(expansion[term, MULTIPLE]), 0.0)
    return dd.multiply(multiple, (powers[0, power], powers[1, power]))


@allocating
def _move_rows(
    expansion: Ints, powers: Floats, matrix: Floats, size: int, backwards: bool
) -> Floats:
    result = np.zeros((2, size, matrix.shape[2]))
    for term in range(len(expansion)):
        target, source = expansion[term, TARGET], expansion[term, SOURCE]
        if backwards:
            target, source = source, target
        factor = coefficient(expansion, term, powers)
        dd.add_row_multiple(result, target, factor, matrix, source, 0, matrix.shape[2])
    return result


@allocating
def gram_of_targets(expansion: Ints, powers: Floats, gram: Floats) -> Floats:
    """Return the target columns' Gram matrix E G E', from the source columns' G."""
    size = expansion[-1, TARGET] + 1
    half = _move_rows(expansion, powers, gram, size, False)
    return _move_rows(expansion, powers, dd.transposed(half), size, False)


@allocating
def in_sources(expansion: Ints, powers: Floats, combinations: Floats, sources: int) -> Floats:
    """Rewrite combinations of targets, one per row, as combinations of sources, one per column."""
    return _move_rows(expansion, powers, dd.transposed(combinations), sources, True)
