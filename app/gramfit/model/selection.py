"""Decides which of a table's rows take part in a fit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints, Mask
from gramfit.design.blocks import (
    DesignBlock,
    cut,
    design_block,
    gaps_in,
    missing_cell,
    stack,
    undefined,
)
from gramfit.design.costs import reserve_rows
from gramfit.design.formula.evaluation import UndefinedError, evaluate, where_defined
from gramfit.design.formula.expression import ROW, Expression, columns_in, number_text
from gramfit.design.specification import Specification
from gramfit.design.terms import term_name
from gramfit.errors import GramfitError, described, quoted
from gramfit.model.tally import Tally, tally_of
from gramfit.solver.products import NO_WEIGHTS
from gramfit.table import Block, Blocks, Numbers

# A block of this many values stays in the last-level cache between the passes over it.
BLOCK_VALUES = 2**19
# A wide design needs this many rows at a time, or merging costs as much as summing.
FEWEST_ROWS = 4096
# How many blocks are being worked on at once.
_IN_HAND = 3
# The sum of such counts over any table is still exact.
_MOST_COUNTED = 1e12


class Domain(NamedTuple):
    """The values that an estimator can take of one variable."""

    variable: int
    allows: Callable[[Floats], Mask]
    needs: str  # completes the refusal of any other, as in "is -1, but ..."


class RowRules(NamedTuple):
    """What a fit needs of each row beside the model's own columns."""

    weights: Expression | Floats | None = None  # a column or arithmetic, or one for each row
    clusters: tuple[str, ...] = ()
    refuse_missing: bool = False
    order_by: str | None = None
    counts: str | None = None
    folds: int | str | None = None
    # The columns of other models, whose gaps leave a row out of this one too.
    shared_numbers: tuple[str, ...] = ()
    shared_labels: tuple[str, ...] = ()
    rows_before: int = 0  # those of a saved model, or of earlier files
    domains: tuple[Domain, ...] = ()

    @property
    def numbers(self) -> list[str]:
        """Return the columns that these rules read as numbers."""
        weights = columns_in(self.weights) if isinstance(self.weights, Expression) else []
        named = (self.order_by, self.counts, *self.shared_numbers)
        return [*weights, *(name for name in named if name is not None)]

    @property
    def labels(self) -> list[str]:
        """Return the columns that these rules read as labels."""
        named = (*self.clusters, self.folds, *self.shared_labels)
        return [name for name in named if isinstance(name, str)]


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
    numbers, labels = [*spec.numeric, *numbers], [*spec.labelled, *labels]
    if rules is not EVERY_ROW:
        numbers, labels = numbers + rules.numbers, labels + rules.labels
    if spec.numbered:
        numbers = [name for name in numbers if name != ROW]
    # Each fold of a block is summed and merged by itself.
    most = max(BLOCK_VALUES // len(spec.variables), FEWEST_ROWS * (3 if rules.folds else 1))
    listed = rules.weights if isinstance(rules.weights, np.ndarray) else None
    rows = 0
    for block in table.blocks(numbers, labels, spec.options.time_unit):
        if spec.numbered:
            numbered = np.arange(1.0, block.size + 1) + (rules.rows_before + rows)
            block = block._replace(numbers={**block.numbers, ROW: Numbers(numbered)})
        rows += block.size
        if block.size and (listed is None or rows <= len(listed)):
            reserve_rows(spec, min(block.size, _IN_HAND * most), len(labels))
            yield from cut(block, most)
    if listed is not None and rows != len(listed):
        detail = f"There are {len(listed):,} weights for {rows:,} rows. Give one weight per row."
        raise GramfitError("invalid_data", detail, option="weights")


def select(spec: Specification, rules: RowRules, block: Block) -> Selected:
    """Rows of weight or count 0 are set aside unseen. Of the rest, those with a gap are dropped."""
    values = stack(spec, block)
    gaps = unusable = gaps_in(spec, block, values)
    weights = counts = NO_WEIGHTS
    if rules is not EVERY_ROW:
        for name in rules.numbers:
            if (lacking := _lacking(block, name)).any():
                gaps = unusable = lacking if gaps is None else gaps | lacking
        weights, counts = _weights_and_counts(block, rules, gaps)
        if len(weights) and not weights.min() > 0:
            absent = weights == 0
            unusable = np.isnan(weights) | absent | (False if gaps is None else gaps)
            gaps = unusable & ~absent

    def kept(usable: Ints | None) -> DesignBlock:
        keyed = () if rules is EVERY_ROW and not spec.effects else (*rules.labels, *spec.absorbed)
        rows = design_block(spec, block, values, usable, weights, keyed, rules.order_by)
        for domain in rules.domains:
            _check_domain(spec, domain, rows, block)
        if not len(counts):
            return rows
        return rows._replace(counts=counts if usable is None else counts[usable])

    if gaps is None or unusable is None:
        return Selected(block.first_row, block.size, kept(None))
    dropped = np.flatnonzero(gaps)
    if len(dropped) and rules.refuse_missing:
        remedy = 'Fill it in, or set missing to "drop" to leave such rows out.'
        raise missing_cell(block, int(dropped[0]), remedy)
    usable = np.flatnonzero(~unusable)
    by_column = {name: _lacking(block, name)[dropped] for name in (*block.numbers, *block.labels)}
    if isinstance(rules.weights, np.ndarray):
        by_column["weights"] = np.isnan(rules.weights[block.first_row + dropped])
    some = kept(usable) if len(usable) else None
    return Selected(block.first_row, block.size, some, dropped, by_column)


def _check_domain(spec: Specification, domain: Domain, rows: DesignBlock, block: Block) -> None:
    values = rows.values[domain.variable]
    if not (allowed := domain.allows(values)).all():
        row, variable = int(allowed.argmin()), list(spec.variables)[domain.variable]
        place = block.place(row if rows.usable is None else rows.usable.item(row))
        value = number_text(values.item(row))
        detail = (
            f"{quoted(term_name(variable))} is {value} in {described(place)}, but {domain.needs}"
        )
        raise GramfitError("invalid_value", detail, **place).at(column=columns_in(variable)[0])


def _lacking(block: Block, name: str) -> Mask:
    if name in block.numbers:
        return np.isnan(block.numbers[name].values)
    return block.labels[name].codes < 0


def _weights_and_counts(block: Block, rules: RowRules, gaps: Mask | None) -> tuple[Floats, Floats]:
    """Each row's weight times its count, and its count."""
    counts = NO_WEIGHTS if rules.counts is None else counts_in(block, rules.counts)
    if rules.weights is None:
        return counts, counts
    if len(counts):
        gaps = (counts == 0) | (False if gaps is None else gaps)
    weights = weights_in(block, rules.weights, gaps)
    return (np.where(counts == 0, 0.0, weights * counts) if len(counts) else weights), counts


def weights_in(block: Block, source: Expression | Floats, unused: Mask | None) -> Floats:
    """Return a copy of a block's weights. Arithmetic may be undefined only in the `unused` rows."""
    if isinstance(source, np.ndarray):
        weights = source[block.first_row : block.first_row + block.size].copy()
    else:
        weights = np.array(where_defined(source, block.numbers))
    if weights.min() >= 0:
        return weights
    if isinstance(source, Expression):
        for row in np.flatnonzero(np.isnan(weights) & (True if unused is None else ~unused))[:1]:
            alone = {name: Numbers(n.values[row : row + 1]) for name, n in block.numbers.items()}
            try:
                evaluate(source, alone)
            except UndefinedError as error:
                raise undefined(error, block.place(int(row))).at(option="weights") from None
    if (weights < 0).any():
        place = block.place(int((weights < 0).argmax()))
        is_column = isinstance(source, Expression) and source.op == "column"
        place.update(
            {"column": getattr(source, "text", "")} if is_column else {"option": "weights"}
        )
        detail = (
            f"The weight in {described(place)} is negative. A weight is 1/variance, so it must be "
            "above 0, or 0 to leave the row out."
        )
        raise GramfitError("invalid_value", detail, **place)
    return weights


def counts_in(block: Block, column: str) -> Floats:
    """Return a copy of how often each row occurs, or refuse a value that is no count."""
    counts = block.numbers[column].values.copy()
    faulty = (counts < 0) | (counts > _MOST_COUNTED) | (counts > np.floor(counts))
    if faulty.any():
        place = block.place(int(faulty.argmax()))
        detail = (
            f"The count in {described(place)} is not a whole number from 0 to "
            f"{_MOST_COUNTED:.0e}. Correct it or, if the column holds precisions, name it in "
            "weights."
        )
        raise GramfitError("invalid_value", detail, **place).at(column=column, option="counts")
    return counts
