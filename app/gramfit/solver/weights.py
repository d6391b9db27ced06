"""What the solver remembers of the rows' number and weights.

A record is a vector with the entries named below. Sums are taken with the weights times
2**-POWER, and so are OTHERS and the entries from HEAVIEST on.

    ROWS      how many rows there have been
    COUNT     the same, less what has been forgotten by decay
    POWER     even, so that its half scales a standard deviation
    OTHERS    the sum of the weights that are not among the heaviest
    LOG_SUM   of the weights as given
    HEAVIEST  descending, one for each summed column; absent without weights
"""

import math

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.runtime.jit import allocating, helper
from gramfit.solver.powers import exponent_of, ldexp

ROWS, COUNT, POWER, OTHERS, LOG_SUM, HEAVIEST = range(6)

# Weights within a factor of 1e4 of each other leave the rounding allowance as it is.
_EVEN_ENOUGH = 100.0


@helper
def scale_of(record: Floats) -> float:
    """Return 2**-POWER, by which the caller's weights were multiplied before summing."""
    return ldexp(1.0, -int(record[POWER]))


@helper
def total_of(record: Floats) -> float:
    """Return the sum of the scaled weights, which is the number of rows if there are none."""
    total: float = record[OTHERS]
    for place in range(HEAVIEST, len(record)):
        total += record[place]
    return total


@helper
def _admit(record: Floats, weight: float) -> None:
    place = len(record) - 1
    if place < HEAVIEST or weight <= record[place]:
        record[OTHERS] += weight
        return
    record[OTHERS] += record[place]
    while place > HEAVIEST and record[place - 1] < weight:
        record[place] = record[place - 1]
        place -= 1
    record[place] = weight


@helper
def describe_weights(record: Floats, weights: Floats, rows: int) -> None:
    """Fill in a record of zeros. `weights` is empty for unweighted rows."""
    record[ROWS] = record[COUNT] = rows
    if not len(weights):
        record[OTHERS] = rows
        return
    largest = 0.0
    for row in range(rows):
        largest = max(largest, weights[row])
    record[POWER] = min(max(exponent_of(largest) // 2 * 2, -1000), 1000)
    scale = scale_of(record)
    for row in range(rows):
        record[LOG_SUM] += math.log(weights[row])
        _admit(record, weights[row] * scale)


def recount(records: Floats, weights: Floats, counts: Floats, firsts: Ints) -> None:
    """Make a batch's records those of rows that each occur `counts` times.

    Member i begins at row `firsts[i]`. The rows were summed under `weights`, which include counts.
    """
    records[:, ROWS] = records[:, COUNT] = np.add.reduceat(counts, firsts)
    records[:, LOG_SUM] = np.add.reduceat(counts * np.log(weights / counts), firsts)


@helper
def add_weights(record: Floats, part: Floats) -> None:
    """Add a part to a record whose POWER is set already."""
    scale = ldexp(1.0, int(part[POWER] - record[POWER]))
    record[ROWS] += part[ROWS]
    record[COUNT] += part[COUNT]
    record[LOG_SUM] += part[LOG_SUM]
    record[OTHERS] += part[OTHERS] * scale
    for place in range(HEAVIEST, len(part)):
        _admit(record, part[place] * scale)


@allocating
def rounding_shares(record: Floats) -> Floats:
    """Return the share of a column's rounding error left once 0, 1, 2, ... columns are fitted.

    A fit passes through a row that outweighs the others, and that row's rounding error with it.
    Without this, one heavy row at a large offset would make every column look like noise.
    Empty without weights, where all of it is left.
    """
    size = len(record) - HEAVIEST
    shares = np.empty(size + 1 if size else 0)
    remaining, total = record[OTHERS], total_of(record)
    for fitted in range(len(shares) - 1, -1, -1):
        shares[fitted] = min(_EVEN_ENOUGH * math.sqrt(remaining / total), 1.0)
        remaining += record[HEAVIEST + fitted - 1] if fitted else 0.0
    return shares
