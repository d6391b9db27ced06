"""A model's rows as an estimator gets them: summed once, and there to be passed over again."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.design.blocks import DesignBlock
from gramfit.design.levels import check_levels
from gramfit.design.periods import Periods
from gramfit.design.specification import Specification, with_responses
from gramfit.model.folds import Folds, pooled
from gramfit.model.selection import RowRules, Selected, read, select
from gramfit.model.spool import Remembered, Spool
from gramfit.model.summing import Sums, layout_for, merged, sums_of
from gramfit.model.tally import Tally, no_rows
from gramfit.runtime.limits import Limits
from gramfit.runtime.threads import ordered_map
from gramfit.solver.moments import narrow
from gramfit.solver.variables import INPUT_ROUNDING
from gramfit.table import Block, Blocks

# From a block to its weights (rows,), all above 0, and its working responses (responses, rows).
Step = Callable[[DesignBlock], tuple[Floats, Floats]]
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

    def blocks(self) -> Iterator[DesignBlock]:
        """Pass over the usable rows."""
        assert self.rows is not None
        return (selected.rows for selected in self.rows() if selected.rows is not None)

    def reweighted(self, step: Step, responses: int = 1) -> list[DesignData]:
        """Sum the rows again, under the weights and the block of responses that `step` gives.

        The design is summed once for them all. The result has the sums of each response in turn,
        standing in for the target, so a fit of them is one of the model. `step` is
        called on several threads.
        """
        weighted, joint = with_responses(self.spec, responses)

        def summed(block: DesignBlock) -> Sums:
            weights, values = step(block)
            lows = (
                np.vstack([block.lows, np.zeros(values.shape)]) if len(block.lows) else block.lows
            )
            errors = [*block.errors, *(INPUT_ROUNDING * np.abs(values))]
            working = block._replace(
                values=np.vstack([block.values, values]),
                lows=lows,
                errors=np.array(errors),
                weights=np.array(weights, np.float64),
            )
            return sums_of(joint, working, self.limits)

        total = None
        for sums in ordered_map(summed, self.blocks()):
            total = merged(joint, total, sums, self.limits) if total else sums
        assert total is not None
        alone = (_one(weighted, total, joint.variables[r], self.limits) for r in joint.responses)
        return [DesignData(weighted, sums, self.limits) for sums in alone]


def _one(spec: Specification, joint: Sums, response: int, limits: Limits) -> Sums:
    """The sums of one response out of those of its block, with it in the target's place."""
    variables = [response if v == spec.target else index for v, index in spec.variables.items()]
    layout = layout_for(spec, joint.levels, joint.moments.rows, limits)
    positions = layout.renamed_in(joint.layout, variables, range(len(joint.levels)))
    moments = narrow(joint.moments, positions)
    summary = moments.summary.take(variables, axis=1)
    return Sums(joint.levels, layout, moments._replace(summary=summary))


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
    return DesignData(spec, sums, limits, tally, at_hand, folds.filled() if folds else None)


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
            return block, selected, folds.of_block(selected, numbers)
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
            spool.add(selected, rows.values.size + rows.codes.size)
        if folds is not None:
            folds.sets.add(sums)
        else:
            total = merged(spec, total, sums, limits) if total else sums
    if folds is not None and (filled := folds.filled()) is not None:
        total = pooled(filled)
    return total, tally
