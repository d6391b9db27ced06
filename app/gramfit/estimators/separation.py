"""Finds the rows that a linear predictor can fit exactly in the limit, and proves it.

The proof is a direction u in the design's columns that is 0 in every other row, and in these has
the sign that raises their likelihood. The likelihood then rises along u without end, so the
limiting fit is that of the other rows.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Mask
from gramfit.model.reweighting import Predictor, Reweighting, Summer
from gramfit.model.strips import Strip, Strips
from gramfit.solver import double_double as dd
from gramfit.stats.families import Family

# A step is worth a proof once its rows gain this many times more than any row loses.
_ONE_SIDED = 30.0
# Below this share of its largest value, a direction is 0 but for rounding.
_ROUNDING = 1e-11


class Limit(NamedTuple):
    """A proof. The separated rows are those in which the direction is beyond the threshold."""

    direction: Predictor
    threshold: float


def separated(limits: Sequence[Limit], family: Family, strip: Strip) -> Mask | None:
    """Say which rows are fitted exactly in the limit, or return None if no row of any strip is."""
    if not limits:
        return None
    sides = family.sides(strip.observed)
    return np.asarray(np.any([sides * u.of(strip) > threshold for u, threshold in limits], axis=0))


def limit_along(
    step: Floats,
    rank: int,
    known: Sequence[Limit],
    family: Family,
    strips: Strips,
    steps: Reweighting,
) -> Limit | None:
    """Return a proof if one of Newton's steps is nearly one. The rows so far have this `rank`.

    What the step does to the rows that seem to have settled is taken out of it exactly.
    """
    direction, rows = steps.predictor(step), steps.moments.rows
    steps.spend(3 * rows)
    gain, loss = np.max(list(strips.map(partial(_reach, direction, known, family))), axis=0)
    if not gain > _ONE_SIDED * loss:
        return None
    suspects = [*known, Limit(direction, 3 * loss)]
    task = partial(_sums_of_others, steps.summer, direction, suspects, family)
    others = steps.solved(steps.moments_of(strips.map(task)))
    if len(others.kept) >= rank:
        return None
    direction = steps.predictor(dd.plus_multiple(step, -1.0, others.coefficients.working))
    gain, loss = np.max(list(strips.map(partial(_reach, direction, known, family))), axis=0)
    return Limit(direction, 100 * _ROUNDING * gain) if loss < _ROUNDING * gain else None


def _reach(
    direction: Predictor, known: Sequence[Limit], family: Family, strip: Strip
) -> tuple[float, float]:
    """The most that a direction moves any row towards its limit, and any row otherwise."""
    moves, sides = direction.of(strip), family.sides(strip.observed)
    if (gone := separated(known, family, strip)) is not None:
        moves[gone] = 0.0
    gains = np.where(sides == 0, -np.abs(moves), sides * moves)
    return max(float(gains.max()), 0.0), max(-float(gains.min()), 0.0)


def _sums_of_others(
    summer: Summer, direction: Predictor, suspects: Sequence[Limit], family: Family, strip: Strip
) -> Floats:
    weights = np.where(np.asarray(separated(suspects, family, strip)), 0.0, strip.weights)
    return summer.of(strip, weights, direction.of(strip))
