"""A fit for each window of consecutive rows, in a time that does not depend on their length.

No row is ever subtracted, since a wild value would stay in the sums. Instead each window is split
at a *pivot*, which it shares with its neighbours. Moments are merged outwards from each pivot, and
a window is the merge of one result from each side.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.design.blocks import DesignBlock, part_of
from gramfit.design.costs import check_batch, reserve_sums
from gramfit.design.layout import Layout
from gramfit.design.levels import Design, graded_is_better
from gramfit.model.batch import assess
from gramfit.model.summing import batch_of
from gramfit.runtime.jit import kernel
from gramfit.runtime.limits import Limits
from gramfit.runtime.resources import threads
from gramfit.runtime.threads import ordered_map
from gramfit.solver import moments
from gramfit.solver.moments import Moments
from gramfit.stats.fit_statistics import STATISTICS, CoefficientTable, FitStatistics
from gramfit.stats.verdict import NO_RESIDUAL_DF, RANK_DEFICIENT, Verdict

# The sums of about this many bytes are worked on at a time, so that they stay in the cache.
_STRETCH_BYTES = 2**20
_REMEDY = "Use a larger step, or fewer terms."


class Rolled(NamedTuple):
    """An entry for each window."""

    estimates: Floats  # (windows, columns), in the model's own order
    errors: Floats
    r_squared: Floats
    ranks: Ints
    findings: Ints  # of its verdict


def check_windows(layout: Layout, windows: int, columns: int, limits: Limits) -> None:
    """Refuse windows whose reply, or whose work, would be too much."""
    limits.check_reply(windows * (2 * columns + 3), _REMEDY)
    check_batch(len(layout.keys), windows, 0, limits, _REMEDY)


def roll(
    designs: Sequence[Design], block: DesignBlock, starts: Ints, stops: Ints, limits: Limits
) -> Rolled:
    """Fit the block's rows from each start up to its stop. Neither may ever go back."""
    shape, layout = (len(starts), len(designs[0].names)), designs[0].layout
    check_windows(layout, *shape, limits)
    estimates, errors = np.full((2, *shape), np.nan)
    ranks, flags = np.zeros(shape[0], np.int64), np.full(shape[0], RANK_DEFICIENT | NO_RESIDUAL_DF)
    rolled = Rolled(estimates, errors, np.full(shape[0], np.nan), ranks, flags)
    filled = np.flatnonzero(stops > starts)
    starts, stops = starts[filled], stops[filled]
    pivots = _pivots(starts, stops)
    stretches = list(_stretches(pivots, _STRETCH_BYTES // (16 * len(layout.keys) ** 2) + 1))
    longest = max((part.stop - part.start for part in stretches), default=0)
    at_once = min(len(stretches), threads())
    check_batch(len(layout.keys), len(starts), at_once * 2 * longest, limits, _REMEDY)
    reserve_sums(len(layout.keys), solves=at_once + 1)
    windows = (np.array([starts[part], pivots[part], stops[part]]) for part in stretches)
    for part, found in zip(
        stretches, ordered_map(partial(_fits, designs, block), windows), strict=True
    ):
        for whole, some in zip(rolled, found, strict=True):
            whole[filled[part]] = some
    return rolled


@kernel
def _pivots(starts: Ints, stops: Ints) -> Ints:
    pivots, pivot = np.empty_like(starts), 0
    for window in range(len(starts)):
        pivots[window] = pivot = pivot if starts[window] < pivot else stops[window]
    return pivots


def _stretches(pivots: Ints, fewest: int) -> Iterator[slice]:
    """Runs of windows, each with all the windows of its pivots."""
    start = 0
    while start < len(pivots):
        stop = int(np.searchsorted(pivots, pivots[min(start + fewest, len(pivots)) - 1], "right"))
        yield slice(start, stop)
        start = stop


def _fits(designs: Sequence[Design], block: DesignBlock, windows: Ints) -> Rolled:
    batch = _moments(designs[0], block, windows)
    found = _estimates(designs[-1], batch)
    if len(designs) > 1 and (found.ranks < len(designs[0].names)).any():
        literal = _estimates(designs[0], batch)
        chosen = ~graded_is_better(literal.ranks, found.ranks, len(designs[0].names))
        for whole, other in zip(found, literal, strict=True):
            whole[chosen] = other[chosen]
    return found


def _moments(design: Design, block: DesignBlock, windows: Ints) -> Moments:
    """`windows` is (3, any): starts, pivots and stops."""
    # Each row is in order already, which a stable sort is quick on.
    columns, cuts = design.layout.columns, np.sort(windows, axis=None, kind="stable")
    cuts = cuts[np.diff(cuts, prepend=-1) > 0]
    starts, pivots, stops = np.searchsorted(cuts, windows)
    segments = np.arange(len(cuts) - 1)
    some = part_of(block, slice(cuts[0], cuts[-1]))
    before = batch_of(some, design.layout, design.levels, np.repeat(segments, np.diff(cuts)))
    after = moments.part_of(before, segments)
    is_pivot = np.zeros(len(cuts), np.bool_)
    is_pivot[pivots] = True
    backwards = np.flatnonzero(~is_pivot[1 : pivots[-1]])[::-1].copy()
    moments.absorb(columns, before, backwards, before, backwards + 1)
    forwards = pivots[0] + np.flatnonzero(~is_pivot[pivots[0] : -1])
    moments.absorb(columns, after, forwards, after, forwards - 1)
    batch, straddling = moments.part_of(before, starts), np.flatnonzero(stops > pivots)
    moments.absorb(columns, batch, straddling, after, stops[straddling] - 1)
    return batch


def _estimates(design: Design, batch: Moments) -> Rolled:
    assessed = assess(design, batch, None)
    table = CoefficientTable(*assessed.tables.transpose(1, 0, 2))
    summaries = assessed.summaries.T
    statistics, verdict = FitStatistics(*summaries[:STATISTICS]), Verdict(*summaries[STATISTICS:])
    return Rolled(
        table.estimate[:, design.order],
        table.std_error[:, design.order],
        np.asarray(statistics.r_squared),
        np.asarray(statistics.rank, np.int64),
        np.asarray(verdict.findings, np.int64),
    )
