"""Minimises Σ w ρ(r − Xδ) − g'δ over a few thousand rows, by the simplex method with long steps.

ρ is the check function of a quantile. A vertex passes through as many rows as X has columns. Each
step frees one of them, and goes along that edge for as long as the loss falls, as Barrodale and
Roberts do. X is in the fit's orthonormal directions, so float64 is enough.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.runtime.jit import inlined, kernel

# In place of a row, for a direction that no row has been found to pin down.
FREE = -1
# A slope or a row's movement below this share of its parts is rounding error.
_ROUNDING = 1e-11
_REFRESH = 64


class Vertex(NamedTuple):
    """The rows that the minimiser passes through, and whether it may be one of several."""

    basis: Ints
    pivots: int
    flat: bool


class UnboundedError(Exception):
    """The loss falls without end, so the rows that `g` stands for are not all on their sides."""


def minimise(
    x: Floats,
    residuals: Floats,
    weights: Floats,
    quantile: float,
    pull: Floats,
    basis: Ints,
    spend: Callable[[int], None],
) -> Vertex:
    """Go to the minimum from a `basis` that is all rows or all FREE. `x` is (columns, rows).

    `pull` is g. No residual may be tied with a vertex, other than those of its own rows.
    """
    basis, size, residuals = basis.copy(), len(x), residuals.copy()
    edges, reach = np.eye(size), float(np.abs(x).max(initial=0.0))
    undetermined, pivots, total = np.zeros(size, np.bool_), 0, reach * float(weights.sum())
    while size:
        pinned = basis != FREE
        if pivots % _REFRESH == 0:
            if pinned.all():
                edges = np.linalg.inv(x[:, basis])
                residuals -= (residuals[basis] @ edges) @ x
            signs = weights * (quantile - (residuals < 0))
            residuals[basis[pinned]] = signs[basis[pinned]] = 0.0
            gradient = x @ signs + pull
        gains, own = edges @ gradient, np.where(pinned, weights[basis], 0.0)
        # The loss's slope along each edge, whichever way it is less.
        slopes = np.minimum((1 - quantile) * own - gains, quantile * own + gains)
        lengths = np.sqrt(np.einsum("ij,ij->i", edges, edges))
        noise = _ROUNDING * (own + np.abs(gains)) + 1e-15 * lengths * total
        steepness = np.where(
            pinned, (slopes + noise) / lengths, np.where(undetermined, 1.0, -np.inf)
        )
        if steepness[edge := int(steepness.argmin())] >= 0:
            return Vertex(basis, pivots, bool((slopes <= noise)[pinned].any()))
        spend(2 * x.size + 20 * len(residuals))
        way = 1.0 if 2 * gains[edge] > (1 - 2 * quantile) * own[edge] else -1.0
        fall, least = -slopes[edge] - noise[edge], _ROUNDING * lengths[edge] * reach
        # Where the loss is level, a free direction may meet a row either way.
        for direction in (way, -way) if fall <= 0 else (way,):
            moves = (direction * edges[edge]) @ x
            moves[basis[pinned]] = 0.0
            if len(crossed := _crossed(moves, residuals, signs, weights, fall, least)):
                break
        else:
            if fall > 0:
                raise UnboundedError
            undetermined[edge] = True
            continue
        entering, leaving = crossed.item(-1), basis[edge : edge + 1][pinned[edge : edge + 1]]
        moves[leaving] = direction
        residuals -= residuals[entering] / moves[entering] * moves
        changed = np.concatenate([leaving, crossed])
        now = weights[changed] * (quantile - (moves[changed] > 0))
        residuals[entering] = now[-1] = 0.0
        gradient += x[:, changed] @ (now - signs[changed])
        signs[changed], along = now, edges @ x[:, entering]
        pivot = edges[edge] / along[edge]
        edges -= np.outer(along, pivot)
        edges[edge], basis[edge], pivots = pivot, entering, pivots + 1
    return Vertex(basis, 0, False)


@kernel
def _crossed(
    moves: Floats, residuals: Floats, signs: Floats, weights: Floats, fall: float, least: float
) -> Ints:
    """The rows that a step crosses, with the one that it stops at last. Empty if it never stops.

    Each takes its share off the loss's `fall`. That is a weighted quantile of their distances,
    which repeated partitioning finds in linear time.
    """
    rows, distances, count = np.empty(len(moves) + 1, np.int64), np.empty(len(moves) + 1), 0
    for row in range(len(moves)):
        rows[count], distances[count] = row, residuals[row] / moves[row]
        count += (moves[row] * signs[row] > 0) & (abs(moves[row]) > least)
    start, stop = 0, count
    while start < stop:
        middle = (start + stop) // 2
        _swap(rows, distances, middle, stop - 1)
        nearer, taken = start, 0.0
        for at in range(start, stop - 1):
            is_nearer = distances[at] < distances[stop - 1]
            _swap(rows, distances, at, nearer)
            nearer += is_nearer
        _swap(rows, distances, nearer, stop - 1)
        for at in range(start, nearer):
            taken += weights[rows[at]] * abs(moves[rows[at]])
        own = weights[rows[nearer]] * abs(moves[rows[nearer]])
        if nearer > start and taken >= fall:
            stop = nearer
        elif taken + own >= fall:
            return rows[: nearer + 1]
        else:
            start, fall = nearer + 1, fall - taken - own
    return rows[: stop if stop < count else 0]


@inlined
def _swap(rows: Ints, distances: Floats, first: int, second: int) -> None:
    a, b = np.uint64(first), np.uint64(second)
    rows[a], rows[b], distances[a], distances[b] = rows[b], rows[a], distances[b], distances[a]
