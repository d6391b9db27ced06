"""Takes from a column all that some effects explain of it.

The effect with most levels is eliminated exactly. The normal equations that this leaves for the
others are solved by conjugate gradients, preconditioned by their diagonal. A column is accepted
only when its own sums by level have been seen to vanish.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints, Mask, Places
from gramfit.runtime.jit import Fields, borrowed, kernel

# The length of a column's error, as a share of its own, that a round aims at.
_AIM = 1e-12
# Lengths that may be no more than error: shares of a column's after and before absorbing.
_ERROR_AFTER, _ERROR_BEFORE = 2e-11, 4e-15
_MOST_ROUNDS = 8
_NO_SUMS = np.empty(0)


class UnsettledError(Exception):
    """A column's sums by level would not vanish."""


class _Cells(NamedTuple):
    """The rows by their level of the largest effect, joined where their other levels are alike."""

    starts: Ints  # (its levels + 1,)
    others: Places  # (cells, other effects), counted from the first of their levels
    weights: Floats
    totals: Floats  # the weight of each of its levels


class Absorber:
    """`codes` is (effects, rows), with the largest first and all their levels numbered in turn.

    `weights` is empty if they are all 1.
    """

    def __init__(
        self, codes: Places, sizes: Sequence[int], weights: Floats, spend: Callable[[int], None]
    ) -> None:
        self._codes, self._weights, self._spend = codes, weights, spend
        self._first, self.size = sizes[0], sum(sizes)
        starts, others, own, self._totals, diagonal = _cells_of(codes, weights, sizes[0], self.size)
        self._cells = _Cells(starts, others, own, self._totals[: self._first])
        self._every = np.arange(self._first)
        # A level with a single cell, such as a worker who never moves, links nothing.
        self._linking = np.flatnonzero(np.diff(self._cells.starts) > 1)
        self._links = int(np.diff(self._cells.starts)[self._linking].sum()) * (len(codes) - 1)
        self._inverse = np.divide(1, diagonal, out=np.zeros(len(diagonal)), where=diagonal > 0)

    def absorb(self, column: Floats) -> tuple[Floats, float]:
        """Take the effects out of a column. Return them, and the length of its error."""
        effects = np.zeros(self.size)
        sums, before = _swept(self._codes, self._weights, column, _NO_SUMS, self.size)
        whole = before
        for _ in range(_MOST_ROUNDS):
            self._spend(20 * self._codes.size)
            step = self._solved(sums, before)
            effects += step
            sums, after = _swept(self._codes, self._weights, column, step, self.size)
            if after <= _ERROR_BEFORE * whole:
                column[:] = after = 0.0
            is_level = math.sqrt(float(np.sum(sums * sums / self._totals))) <= 4 * _AIM * after
            if not after or (is_level and after >= before / 5):
                return effects, _ERROR_AFTER * after + _ERROR_BEFORE * whole
            before = after
        raise UnsettledError

    def _solved(self, sums: Floats, length: float) -> Floats:
        own, cells = sums[: self._first], tuple(self._cells)
        if len(self._codes) == 1:
            return own / self._totals
        explained, _ = _through(cells, self._every, own, np.zeros(self.size - self._first))
        others = self._conjugate_gradients(sums[self._first :] - explained, length)
        return np.concatenate([_through(cells, self._every, own, others)[1], others])

    def _conjugate_gradients(self, residual: Floats, length: float) -> Floats:
        """The error's length is at most the residual's over the root of the least eigenvalue."""
        cells, inverse = tuple(self._cells), self._inverse
        solution, direction = np.zeros(len(residual)), residual * inverse
        squares = float(np.sum(residual * direction))
        best, least, eigenvalue, size = solution, squares, 1.0, squares
        while squares > (_AIM * length) ** 2 * max(eigenvalue, 1e-5):
            self._spend(5 * self._links + 10 * len(residual) + 20_000)
            product, _ = _through(cells, self._linking, _NO_SUMS, direction)
            curvature = float(np.sum(product * direction))
            # The equations are singular, so past its rounding error the residual grows again.
            if curvature <= 1e-15 * size or squares > 1e4 * least < (1e-8 * length) ** 2:
                return best
            eigenvalue = min(eigenvalue, curvature / size)
            solution = solution + squares / curvature * direction
            residual -= squares / curvature * product
            steepest = residual * inverse
            squares, last = float(np.sum(residual * steepest)), squares
            direction = steepest + squares / last * direction
            size = squares + (squares / last) ** 2 * size
            if squares < least:
                best, least = solution, squares
        return solution


@kernel
def _swept(
    codes: Places, weights: Floats, column: Floats, effects: Floats, size: int
) -> tuple[Floats, float]:
    """Subtract any effects from a column. Return its sums by level, and its length."""
    sums, squares = np.zeros(size), 0.0
    for start in range(0, len(column), 2048):
        some, own = column[start : start + 2048], weights[start : start + 2048]
        for effect in range(len(codes) if len(effects) else 0):
            levels = codes[effect, start : start + 2048]
            for row in range(len(some)):
                some[row] -= effects[levels[row]]
        for effect in range(len(codes)):
            levels = codes[effect, start : start + 2048]
            for row in range(len(some)):
                weighted = some[row] * own[row] if len(own) else some[row]
                sums[levels[row]] += weighted
                if effect == 0:
                    squares += weighted * some[row]
    return sums, math.sqrt(squares)


@kernel
def _through(of_cells: Fields, levels: Ints, sums: Floats, others: Floats) -> tuple[Floats, Floats]:
    """Fit the largest effect to its `sums` less the `others`, in some of its `levels`.

    Return the sums of the whole fit by the other effects' levels and, given sums, that effect.
    """
    starts, codes, weights, totals = borrowed(_Cells(*of_cells))
    result, own, width = np.zeros(len(others)), np.empty(len(sums)), codes.shape[1]
    for level in levels:
        cells = range(np.uint64(starts[level]), np.uint64(starts[level + 1]))
        total = sums[level] if len(sums) else 0.0
        if width == 1:
            for cell in cells:
                total -= weights[cell] * others[codes[cell, 0]]
            effect = total / totals[level]
            for cell in cells:
                result[codes[cell, 0]] += weights[cell] * (others[codes[cell, 0]] + effect)
        else:
            for cell in cells:
                for k in range(width):
                    total -= weights[cell] * others[codes[cell, k]]
            effect = total / totals[level]
            for cell in cells:
                value = effect
                for k in range(width):
                    value += others[codes[cell, k]]
                for k in range(width):
                    result[codes[cell, k]] += weights[cell] * value
        if len(sums):
            own[level] = effect
    return result, own


@kernel
def _cells_of(
    codes: Places, weights: Floats, first: int, size: int
) -> tuple[Ints, Places, Floats, Floats, Floats]:
    """Return three fields of `_Cells`, every level's weight, and the other effects' diagonal."""
    width, rows = len(codes) - 1, codes.shape[1]
    starts, totals = np.zeros(first + 2, np.int64), np.zeros(size)
    for row in range(rows):
        starts[codes[0, row] + 2] += 1
        for effect in range(len(codes)):
            totals[codes[effect, row]] += weights[row] if len(weights) else 1.0
    for level in range(first):
        starts[level + 2] += starts[level + 1]
    others, own = np.empty((rows * (width > 0), width), np.uint32), np.ones(rows * (width > 0))
    for row in range(len(own)):
        at = starts[codes[0, row] + 1]
        starts[codes[0, row] + 1] = at + 1
        for k in range(width):
            others[at, k] = codes[k + 1, row] - first
        if len(weights):
            own[at] = weights[row]
    # Each level of the second effect remembers its latest cell.
    latest, diagonal, count, row = np.full(size - first, -1), np.zeros(size - first), 0, 0
    for level in range(first if width else 0):
        starts[level], stop = count, starts[level + 1]
        while row < stop:
            cell, weight = latest[others[row, 0]], own[row]
            is_alike = cell >= starts[level]
            for k in range(1, width):
                is_alike &= others[cell, k] == others[row, k]
            for k in range(width):
                others[count, k] = others[row, k]
            own[count], cell = 0.0, cell if is_alike else count
            own[cell] += weight
            latest[others[count, 0]], count, row = cell, count + 1 - is_alike, row + 1
        for cell in range(starts[level], count if count > starts[level] + 1 else 0):
            for k in range(width):
                diagonal[others[cell, k]] += own[cell] * max(1 - own[cell] / totals[level], 1e-16)
    starts[first] = count
    return starts[: first + 1], others[:count], own[:count], totals, diagonal


@kernel
def rows_by_level(codes: Places, size: int) -> Ints:
    """Count each level's rows, as `np.bincount` would only after widening the codes."""
    counts = np.zeros(size, np.int64)
    for code in codes:
        counts[code] += 1
    return counts


@kernel
def singletons(codes: Places, counts: Floats, size: int) -> Mask:
    """Say which rows are alone in some level, or come to be once those are gone.

    `counts` is empty if each row occurs once.
    """
    rows, members = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for effect in range(len(codes)):
        for row in range(codes.shape[1]):
            rows[codes[effect, row]] += 2 if len(counts) and counts[row] > 1 else 1
            members[codes[effect, row]] ^= row  # which is the row itself once one is left
    gone, waiting, count = np.zeros(codes.shape[1], np.bool_), np.empty(size + 1, np.int64), 0
    for level in range(size):
        waiting[count] = level
        count += rows[level] == 1
    while count:
        count -= 1
        if rows[waiting[count]] == 1:
            row = members[waiting[count]]
            gone[row] = True
            for effect in range(len(codes)):
                level = codes[effect, row]
                rows[level], members[level], waiting[count] = (
                    rows[level] - 1,
                    members[level] ^ row,
                    level,
                )
                count += rows[level] == 1
    return gone
