"""Sums each fold of a cross-validation by itself. Folds are merged, and never subtracted."""

from collections.abc import Iterator, Sequence

import numpy as np

from gramfit.arrays import Ints
from gramfit.design.specification import Specification
from gramfit.model.keys import KeyNumbers
from gramfit.model.selection import RowRules
from gramfit.model.set_sums import SetSums, SummedSets
from gramfit.model.summing import Sums
from gramfit.runtime.limits import Limits
from gramfit.solver import moments
from gramfit.solver.moments import Moments
from gramfit.solver.weights import ROWS
from gramfit.table import Block


class Folds:
    """The sums of each fold that `rules.folds` makes."""

    def __init__(self, spec: Specification, rules: RowRules, limits: Limits) -> None:
        self._by, self._rows = rules.folds, rules.rows_before
        self._numbers = KeyNumbers([str(rules.folds)], limits, "folds")
        self.sets = SetSums(spec, limits, "Use fewer folds, or fit fewer terms.")
        self.kept: list[Ints] = []

    def of_rows(self, block: Block) -> Ints:
        """Return the fold of each row. Blocks must come in their order."""
        if not isinstance(self._by, int):
            return self._numbers.of(block)
        self._rows += block.size
        return np.arange(self._rows - block.size, self._rows) % self._by

    def add(self, sums: SummedSets, numbers: Ints, keep: bool) -> None:
        """Take in the sums of a block's usable rows, which are in the folds of those numbers."""
        self.sets.add(sums)
        if keep:
            self.kept.append(numbers.astype(np.min_scalar_type(numbers.max())))

    def names(self) -> Sequence[object]:
        """Return the number or the label of each fold that `sets` has."""
        count = 0 if self.sets.total is None else len(self.sets.total.moments.weights)
        return range(count) if isinstance(self._by, int) else self._numbers.spelled()[:count]

    def filled(self) -> Sums | None:
        """Return a batch of the folds that have rows."""
        if (total := self.sets.total) is None:
            return None
        filled = np.flatnonzero(total.moments.weights[:, ROWS])
        return total._replace(moments=moments.part_of(total.moments, filled))


def pooled(folds: Sums) -> Sums:
    """Return the sums of all the folds together."""
    count = len(folds.moments.weights)
    total = moments.part_of(folds.moments, np.zeros(1, np.int64))
    targets, sources = np.zeros(count - 1, np.int64), np.arange(1, count)
    moments.absorb(folds.layout.columns, total, targets, folds.moments, sources)
    return folds._replace(moments=moments.part_of(total, 0))


def training_sets(folds: Sums) -> Iterator[tuple[Sums, Moments]]:
    """Yield, for each of two or more folds, the sums of all the others and its own moments."""
    columns, batch = folds.layout.columns, folds.moments
    every = np.arange(len(batch.weights))
    before, after = moments.part_of(batch, every), moments.part_of(batch, every)
    moments.absorb(columns, before, every[1:], before, every[:-1])
    moments.absorb(columns, after, every[-2::-1].copy(), after, every[:0:-1].copy())
    # Fold i is left out of the folds before it, merged with those after it.
    moments.absorb(columns, before, every[:-2], after, every[2:])
    for fold in every.tolist():
        others = moments.part_of(before, fold - 1) if fold else moments.part_of(after, 1)
        yield folds._replace(moments=others), moments.part_of(batch, fold)
