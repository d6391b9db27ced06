"""A model's rows as an estimator gets them: summed once, and there to be passed over again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, NamedTuple

import numpy as np

from gramfit.arrays import Ints
from gramfit.design.blocks import DesignBlock
from gramfit.design.levels import Levels, check_levels
from gramfit.design.periods import Periods
from gramfit.design.specification import Specification
from gramfit.model.folds import Folds, pooled
from gramfit.model.selection import RowRules, Selected, read, select
from gramfit.model.spool import Remembered, Spool
from gramfit.model.strips import LocalStrips, Strip, Strips, strip_of
from gramfit.model.summing import Sums, merged, sums_of
from gramfit.model.tally import Tally, no_rows
from gramfit.runtime.limits import Limits
from gramfit.runtime.threads import ordered_map
from gramfit.table import Block, Blocks

# Making a strip of so few rows takes as long as a pass over them.
_FEW_ROWS = 10_000
_NO_ROWS = Tally()


class DesignData(NamedTuple):
    """The sums of a model's rows, and the rows themselves if they are still at hand."""

    spec: Specification
    sums: Sums
    limits: Limits
    tally: Tally = _NO_ROWS
    # Each call begins a pass. None for a model document, a cluster, or a long stream read once.
    rows: Callable[[], Iterable[Selected]] | None = None
    folds: Sums | None = None  # a batch, if the rows were summed fold by fold
    # Makes the strips of rows that are on a cluster, given the levels of them all.
    elsewhere: Callable[[Levels], Strips] | None = None
    fold_of: Sequence[Ints] | None = None  # each row's, for each of `blocks`, if those are kept

    def blocks(self) -> Iterator[DesignBlock]:
        """Pass over the usable rows."""
        assert self.rows is not None
        return (selected.rows for selected in self.rows() if selected.rows is not None)

    @contextmanager
    def strips(self) -> Iterator[Strips]:
        """Make the rows ready for many passes."""
        levels, layout, _ = self.sums

        def sorted_afresh() -> Iterator[Strip]:
            first = 0
            for block in self.blocks():
                yield strip_of(self.spec, layout, levels, block, first)
                first += block.values.shape[1]

        if self.elsewhere is not None:
            yield self.elsewhere(levels)
        elif not levels and self.sums.moments.rows > _FEW_ROWS:
            yield LocalStrips(sorted_afresh)
        else:
            with closing(Spool[Strip]("strips")) as spool:
                for strip in sorted_afresh():
                    spool.add(strip, _values_in(*strip.rows, *strip))
                yield LocalStrips(spool.__iter__)


def _values_in(*fields: Any) -> int:
    return sum(field.size for field in fields if isinstance(field, np.ndarray))


def design_data(
    spec: Specification, table: Blocks, rules: RowRules, limits: Limits, keep: ExitStack | None
) -> DesignData:
    """Read and sum a table, and refuse one that cannot be fitted.

    With `keep`, the rows stay at hand until it is closed. Without it they do if that is free.
    """
    table = table if table.rereadable else Remembered(table)
    spool = None if keep is None else keep.enter_context(closing(Spool[Selected]()))
    periods = Periods(spec) if spec.dates else None
    folds = None if rules.folds is None else Folds(spec, rules, limits)
    sums, tally = summed_table(spec, table, rules, limits, periods, spool, folds)
    if sums is None:
        raise no_rows(tally)
    if sums.levels:
        check_levels(spec, sums.levels, sums.moments.rows)
    if periods is not None:
        periods.check()

    def rows() -> Iterable[Selected]:
        return spool or (select(spec, rules, block) for block in read(spec, table, rules))

    at_hand = rows if spool or table.rereadable else None
    if folds is None:
        return DesignData(spec, sums, limits, tally, at_hand)
    return DesignData(spec, sums, limits, tally, at_hand, folds.filled(), fold_of=folds.kept)


def summed_table(
    spec: Specification,
    table: Blocks,
    rules: RowRules,
    limits: Limits,
    periods: Periods | None = None,
    spool: Spool[Selected] | None = None,
    folds: Folds | None = None,
) -> tuple[Sums | None, Tally]:
    """Sum a table's usable rows, if it has any. The last three are shown each block."""

    def summed(part: tuple[Block, Ints | None]) -> tuple[Block, Selected, Any]:
        block, numbers = part
        selected = select(spec, rules, block)
        if folds is not None and numbers is not None:
            usable = selected.rows and selected.rows.usable
            numbers = numbers if usable is None else numbers[usable]
            return (
                block,
                selected,
                selected.rows and (folds.sets.of_block(selected.rows, numbers), numbers),
            )
        return block, selected, selected.rows and sums_of(spec, selected.rows, limits)

    total, tally = None, _NO_ROWS
    parts = ((block, folds.of_rows(block) if folds else None) for block in read(spec, table, rules))
    for block, selected, sums in ordered_map(summed, parts):
        tally = tally.plus(selected.tally(block)) if tally.rows else selected.tally(block)
        if periods is not None:
            periods.add(block)
        if (rows := selected.rows) is None:
            continue
        if spool is not None:
            spool.add(selected, _values_in(*rows, *(own.codes for own in rows.keys.values())))
        if folds is not None:
            folds.add(sums[0], sums[1], keep=spool is not None)
        else:
            total = merged(spec, total, sums, limits) if total else sums
    if folds is not None and (filled := folds.filled()) is not None:
        total = pooled(filled)
    return total, tally
