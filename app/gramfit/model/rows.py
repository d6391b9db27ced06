"""Joins a table's blocks, and takes rows out of one."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

import numpy as np

from gramfit.arrays import Ints
from gramfit.errors import GramfitError, Place
from gramfit.model.selection import RowRules
from gramfit.runtime.job import reserve
from gramfit.stats.numbering import LevelNumbers
from gramfit.table import Block, Labels, Numbers


def rows_of(block: Block, rows: Ints) -> Block:
    """Return some rows as a table of their own, which still knows where they came from."""
    numbers = {
        name: Numbers(values[rows], None if lows is None else lows[rows])
        for name, (values, lows) in block.numbers.items()
    }
    labels = {name: Labels(codes[rows], levels) for name, (codes, levels) in block.labels.items()}
    return Block(0, len(rows), numbers, labels, lambda row: block.place(int(rows[row])))


def take(block: Block, rules: RowRules, rows: Ints) -> tuple[Block, RowRules]:
    """Return `rows_of` the block, and rules whose list of weights is for those rows."""
    if isinstance(rules.weights, np.ndarray):
        rules = rules._replace(weights=rules.weights[block.first_row + rows])
    return rows_of(block, rows), rules


def joined(blocks: Iterable[Block]) -> Block:
    """Join a table's blocks, for the work that has to have all its rows at once."""
    parts: list[Block] = []
    for block in blocks:
        parts.append(block)
        reserve(
            "table", 64 * (block.first_row + block.size) * (len(block.numbers) + len(block.labels))
        )
    if not parts:
        raise GramfitError("no_rows", "The data has no rows. Send at least one.")
    if len(parts) == 1:
        return parts[0]
    starts = [part.first_row for part in parts]
    places = [part._replace(numbers={}, labels={}) for part in parts]

    def locate(row: int) -> Place:
        part = places[bisect_right(starts, row) - 1]
        return part.place(row - part.first_row)

    numbers = {name: _numbers([part.numbers[name] for part in parts]) for name in parts[0].numbers}
    labels = {name: _labels([part.labels[name] for part in parts]) for name in parts[0].labels}
    return Block(0, starts[-1] + parts[-1].size, numbers, labels, locate)


def _numbers(parts: Sequence[Numbers]) -> Numbers:
    values = np.concatenate([part.values for part in parts])
    if all(part.lows is None for part in parts):
        return Numbers(values)
    lows = [np.zeros(len(part.values)) if part.lows is None else part.lows for part in parts]
    return Numbers(values, np.concatenate(lows))


def _labels(parts: Sequence[Labels]) -> Labels:
    numbers = LevelNumbers()
    return Labels(np.concatenate([numbers.of(part) for part in parts]), numbers.spelled())
