"""The sums of numbered sets of rows, such as groups or folds, gathered a block at a time."""

from typing import NamedTuple

import numpy as np

from gramfit.arrays import Ints
from gramfit.design.blocks import DesignBlock
from gramfit.design.costs import check_batch
from gramfit.design.layout import Layout
from gramfit.design.levels import Levels
from gramfit.design.specification import Specification
from gramfit.model.summing import Sums, among, batch_of, layout_for, united
from gramfit.runtime.limits import Limits
from gramfit.solver import moments


class SummedSets(NamedTuple):
    """A batch, and the number of the set that each member is of."""

    sets: Ints
    sums: Sums


class SetSums:
    """A batch with a member for each set so far. All have the levels of all the rows."""

    def __init__(self, spec: Specification, limits: Limits, remedy: str) -> None:
        self._spec, self._limits, self._remedy = spec, limits, remedy
        self._rows = 0
        self.total: Sums | None = None

    def expect(self, count: int) -> None:
        """Refuse too many sets before their rows are evaluated, if the columns are known by now."""
        if not self._spec.categories:
            self._layout((), self._rows, count)

    def of_block(self, block: DesignBlock, sets: Ints) -> SummedSets:
        """Sum a block, given each row's set. Any thread may call this."""
        present = np.flatnonzero(np.bincount(sets))
        layout = self._layout(block.levels, self._rows + len(sets), present.item(-1) + 1)
        batch = batch_of(block, layout, block.levels, sets)
        return SummedSets(present, Sums(block.levels, layout, batch))

    def add(self, summed: SummedSets) -> None:
        """Merge some sums into those of their sets."""
        sets, sums = summed
        self._rows += int(sums.moments.weights[:, 0].sum())
        levels, layout, totals = self.grown(int(sets.max()) + 1, sums.levels)
        parts = among(sums, levels, layout)
        moments.absorb(layout.columns, totals, sets, parts, np.arange(len(sets)))

    def grown(self, count: int, more: Levels) -> Sums:
        """Make room for at least `count` sets and for more levels, and return the batch."""
        old = self.total
        levels = more if old is None else united(self._spec, old.levels, more)
        if old is None or old.levels != levels or len(old.moments.weights) < count:
            count = max(count, 0 if old is None else len(old.moments.weights))
            layout = self._layout(levels, self._rows, count)
            batch = moments.empty_batch(layout.columns, self._spec.has_weights, count)
            if old is not None:
                for room, known in zip(batch, among(old, levels, layout), strict=True):
                    room[: len(known)] = known
            self.total = old = Sums(levels, layout, batch)
        return old

    def _layout(self, levels: Levels, rows: int, count: int) -> Layout:
        layout = layout_for(self._spec, levels, rows, self._limits)
        check_batch(len(layout.keys), count, 2 * count, self._limits, self._remedy)
        return layout
