"""Finds the group that each row's key belongs to."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gramfit.arrays import Ints
from gramfit.design.blocks import missing_cell
from gramfit.errors import GramfitError, described, listed
from gramfit.runtime.job import raise_if_cancelled
from gramfit.runtime.limits import Limits
from gramfit.stats.numbering import IntegerNumbers, LevelNumbers
from gramfit.table import Block, respellings

Key = tuple[str | None, ...]


class KeyNumbers:
    """Numbers the groups in the order in which they first appear."""

    def __init__(self, columns: Sequence[str], limits: Limits, option: str = "group_by") -> None:
        self._columns, self._limits, self._option = columns, limits, option
        # For each column: its labels, and each pair of a key so far and one of those.
        self._stages = [(LevelNumbers(), IntegerNumbers()) for _ in columns]

    def __len__(self) -> int:
        return self._stages[-1][1].count

    def of(self, block: Block) -> Ints:
        """Return the number of each row's group."""
        numbers = np.zeros(block.size, np.int64)
        for name, (levels, pairs) in zip(self._columns, self._stages, strict=True):
            numbers = pairs.of(numbers << 32 | levels.of(block.labels[name]) + 1)
            if pairs.count > self._limits.max_groups:
                what = f"There are at least {pairs.count:,} groups"
                remedy = (
                    "Send them in several calls." if self._option == "group_by" else "Use fewer."
                )
                raise self._limits.exceeded("max_groups", what, remedy, option=self._option)
        return numbers

    def spelled(self) -> list[Key]:
        """Return each group's key."""
        numbers, columns = np.arange(len(self)), []
        for levels, pairs in reversed(self._stages):
            numbers, codes = np.divmod(pairs.keys[numbers], 2**32)
            columns.append(map([None, *levels.spelled()].__getitem__, codes.tolist()))
        return list(zip(*reversed(columns), strict=True))


def refuse_missing_keys(block: Block, columns: Sequence[str]) -> None:
    """Refuse a row that lacks part of its key."""
    for name in columns:
        if (gaps := block.labels[name].codes < 0).any():
            alone = block._replace(numbers={}, labels={name: block.labels[name]})
            raise missing_cell(alone, int(gaps.argmax()), "Fill it in, so that it has a group.")


def note_faults(block: Block, groups: Ints, errors: dict[int, GramfitError]) -> None:
    """Give each group that has a faulty cell in the block its error, unless it has one."""
    for rows, refusal in block.faults:
        faulty = np.flatnonzero(rows)
        for group, first in zip(*np.unique(groups[faulty], return_index=True), strict=True):
            if group not in errors:
                errors[int(group)] = refusal(int(faulty[first]))


def ranks_within(groups: Ints) -> Ints:
    """Return, for each row, how many of its group come before it."""
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    ranks = np.empty_like(groups)
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def distinct_keys(
    block: Block, columns: Sequence[str], known: Sequence[Key]
) -> tuple[Ints, list[Key]]:
    """Return a number for each row, and the key of each number, spelled as the `known` ones are."""
    numbers = np.zeros(block.size, np.int64)
    for name in columns:
        codes, levels = block.labels[name]
        combined = numbers * (len(levels) + 1) + codes + 1
        _, firsts, numbers = np.unique(combined, return_index=True, return_inverse=True)
    labels = (
        [levels[code] if code >= 0 else None for code in codes[firsts].tolist()]
        for codes, levels in (block.labels[name] for name in columns)
    )
    return numbers, spelled_as(list(zip(*labels, strict=True)), known)


def spelled_as(keys: Sequence[Key], known: Sequence[Key]) -> list[Key]:
    """Return keys with each label spelled as the known keys have it, such as 1 for a file's 1.0."""
    columns = []
    for own, others in zip(zip(*keys, strict=True), zip(*known, strict=True), strict=False):
        sides = ([label for label in set(side) if label is not None] for side in (own, others))
        spellings: dict[Any, str] = respellings(*sides)
        columns.append([spellings.get(label, label) for label in own])
    return list(zip(*columns, strict=True))


def rows_by(groups: Ints) -> Iterator[tuple[int, Ints]]:
    """Yield each number that occurs, with the rows that have it."""
    order = np.argsort(groups, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else ():
        raise_if_cancelled()
        yield groups.item(rows[0]), rows


def unknown_key(
    key: Key, columns: Sequence[str], block: Block, row: int, remedy: str
) -> GramfitError:
    """Return the refusal of a row whose key is no group's."""
    place, labels = block.place(row), ["null" if label is None else label for label in key]
    detail = f"The key {listed(labels)} in {described(place)} is not that of any group. {remedy}"
    return GramfitError("unknown_level", detail, **place).at(column=columns[0])
