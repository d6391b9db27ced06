"""Minimises Σ w ρ(r − Xδ) − g'δ over a few thousand rows, by the simplex method with long steps.

ρ is the check function of a quantile. A vertex passes through as many rows as X has columns. Each
step frees one of them, and goes along that edge for as long as the loss falls, as Barrodale and
Roberts do. X is in the fit's orthonormal directions, so float64 is enough.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints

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
    basis, size = basis.copy(), len(x)
    edges, reach = np.eye(size), float(np.abs(x).max(initial=0.0))
    undetermined, pivots = np.zeros(size, np.bool_), 0
    while True:
        pinned = basis != FREE
        if pivots % _REFRESH == 0 and pinned.all():
            edges = np.linalg.inv(x[:, basis])
            residuals = residuals - (residuals[basis] @ edges) @ x
        signs = weights * (quantile - (residuals < 0))
        residuals[basis[pinned]], signs[basis[pinned]] = np.inf, 0.0
        gains = edges @ (x @ signs + pull)
        own = np.where(pinned, weights[basis], 0.0)
        # The loss's slope along each edge, whichever way it is less.
        slopes = np.minimum((1 - quantile) * own - gains, quantile * own + gains)
        lengths = np.sqrt(np.einsum("ij,ij->i", edges, edges))
        noise = _ROUNDING * (own + np.abs(gains)) + 1e-15 * lengths * reach * float(weights.sum())
        steepness = np.where(
            pinned, (slopes + noise) / lengths, np.where(undetermined, 1.0, -np.inf)
        )
        edge = int(steepness.argmin()) if size else 0
        if not size or steepness[edge] >= 0:
            return Vertex(basis, pivots, bool((slopes <= noise)[pinned].any()))
        spend(8 * x.size + 100 * len(residuals))
        way = 1.0 if 2 * gains[edge] > (1 - 2 * quantile) * own[edge] else -1.0
        moves = (way * edges[edge]) @ x
        moves[np.abs(moves) < _ROUNDING * lengths[edge] * reach] = 0.0
        if (
            not pinned[edge]
            and not ((moves > 0) == (residuals >= 0))[moves != 0].any()
            and slopes[edge] >= -noise[edge]
        ):
            moves = -moves
        entering = _where_it_turns(moves, residuals, weights, -slopes[edge] - noise[edge])
        if entering is None and slopes[edge] < -noise[edge]:
            raise UnboundedError
        residuals[basis[pinned]] = 0.0
        if entering is None:
            undetermined[edge] = True
            continue
        residuals = residuals - residuals[entering] / moves[entering] * moves
        along = edges @ x[:, entering]
        pivot = edges[edge] / along[edge]
        edges -= np.outer(along, pivot)
        edges[edge], basis[edge], pivots = pivot, entering, pivots + 1


def _where_it_turns(moves: Floats, residuals: Floats, weights: Floats, fall: float) -> int | None:
    """Each row that the fit crosses takes its share off the `fall`. Return the last."""
    with np.errstate(all="ignore"):
        lateness = -moves / (residuals + 1e-290)  # a residual of 0 counts as above the fit
    count = 64
    while True:
        nearest = (
            np.argpartition(lateness, count)[:count]
            if count < len(moves)
            else np.arange(len(moves))
        )
        nearest = nearest[lateness[nearest] < 0]
        nearest = nearest[np.argsort(lateness[nearest])]
        turn = int(np.searchsorted(np.cumsum(weights[nearest] * np.abs(moves[nearest])), fall))
        if turn < len(nearest):
            return int(nearest[turn])
        if len(nearest) < count:
            return None
        count *= 8
