"""Decides which of a table's rows take part in a fit."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints, Mask
from gramfit.design.blocks import DesignBlock, cut, design_block, gaps_in, missing_cell, stack
from gramfit.design.costs import reserve_rows
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError, described
from gramfit.model.tally import Tally, tally_of
from gramfit.solver.products import NO_WEIGHTS
from gramfit.table import Block, Blocks

# A block of this many values stays in the last-level cache between the passes over it.
BLOCK_VALUES = 2**19
# A wide design needs this many rows at a time, or merging costs as much as summing.
FEWEST_ROWS = 4096
# How many blocks are being worked on at once.
_IN_HAND = 3


class RowRules(NamedTuple):
    """What a fit needs of each row beside the model's own columns."""

    weights: str | Floats | None = None
    cluster: str | None = None
    refuse_missing: bool = False
    order_by: str | None = None


EVERY_ROW = RowRules()


class Selected(NamedTuple):
    """The rows of one block that take part."""

    first_row: int
    size: int
    rows: DesignBlock | None  # None if no row is usable
    dropped: Ints = np.empty(0, np.int64)  # which rows, for a missing value
    gaps: Mapping[str, Mask] | None = None  # which of those each column has no value in

    def tally(self, block: Block) -> Tally:
        """Count the rows of the block that these were selected from."""
        return (
            tally_of(block, self.size, self.dropped, self.gaps) if self.gaps else Tally(self.size)
        )


def read(
    spec: Specification,
    table: Blocks,
    rules: RowRules,
    numbers: Sequence[str] = (),
    labels: Sequence[str] = (),
) -> Iterator[Block]:
    """Yield the columns that a fit needs, and any other `numbers` and `labels`."""
    numbers, labels = [*spec.numeric, *numbers], [*labels]
    if spec.categories:
        labels += [factor.column for factor in spec.categories]
    if rules is not EVERY_ROW:
        numbers += [name for name in (rules.weights, rules.order_by) if isinstance(name, str)]
        labels += [] if rules.cluster is None else [rules.cluster]
    most = max(BLOCK_VALUES // len(spec.variables), FEWEST_ROWS)
    listed = rules.weights if isinstance(rules.weights, np.ndarray) else None
    rows = 0
    for block in table.blocks(numbers, labels, spec.options.time_unit):
        rows += block.size
        if block.size and (listed is None or rows <= len(listed)):
            reserve_rows(spec, min(block.size, _IN_HAND * most), len(labels))
            yield from cut(block, most)
    if listed is not None and rows != len(listed):
        detail = f"There are {len(listed):,} weights for {rows:,} rows. Give one weight per row."
        raise GramfitError("invalid_data", detail, option="weights")


def select(spec: Specification, rules: RowRules, block: Block) -> Selected:
    """Rows of weight 0 are set aside unseen. Of the rest, those with a gap are dropped."""
    values = stack(spec, block)
    gaps = unusable = gaps_in(spec, block, values)
    if rules.order_by is not None and (lacking := _lacking(block, rules.order_by)).any():
        gaps = unusable = lacking if gaps is None else gaps | lacking
    weights, others = NO_WEIGHTS, (rules.cluster, rules.order_by)
    if rules.weights is not None:
        weights = _weights(block, rules.weights)
        if not weights.min() > 0:
            _refuse_negative(block, weights, rules.weights)
            absent = weights == 0
            unusable = np.isnan(weights) | absent | (False if gaps is None else gaps)
            gaps = unusable & ~absent
    if gaps is None or unusable is None:
        rows = design_block(spec, block, values, None, weights, *others)
        return Selected(block.first_row, block.size, rows)

    dropped = np.flatnonzero(gaps)
    if len(dropped) and rules.refuse_missing:
        remedy = 'Fill it in, or set missing to "drop" to leave such rows out.'
        raise missing_cell(block, int(dropped[0]), remedy)
    usable = np.flatnonzero(~unusable)
    some = design_block(spec, block, values, usable, weights, *others) if len(usable) else None
    by_column = {name: _lacking(block, name)[dropped] for name in (*block.numbers, *block.labels)}
    if isinstance(rules.weights, np.ndarray):
        by_column["weights"] = np.isnan(weights[dropped])
    return Selected(block.first_row, block.size, some, dropped, by_column)


def _lacking(block: Block, name: str) -> Mask:
    if name in block.numbers:
        return np.isnan(block.numbers[name].values)
    return block.labels[name].codes < 0


def _weights(block: Block, weights: str | Floats) -> Floats:
    # A copy, so that the kernels always see one kind of array.
    if isinstance(weights, str):
        return block.numbers[weights].values.copy()
    return weights[block.first_row : block.first_row + block.size].copy()


def _refuse_negative(block: Block, weights: Floats, source: str | Floats) -> None:
    negative = np.flatnonzero(weights < 0)
    if len(negative):
        place = block.place(int(negative[0]))
        place.update({"column": source} if isinstance(source, str) else {"option": "weights"})
        detail = (
            f"The weight in {described(place)} is negative. A weight is 1/variance, so it must be "
            "above 0, or 0 to leave the row out."
        )
        raise GramfitError("invalid_value", detail, **place)
