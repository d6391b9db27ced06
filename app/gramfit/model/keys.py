"""Finds the group that each row's key belongs to, among groups that are known already."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gramfit.arrays import Ints
from gramfit.errors import GramfitError, described, listed
from gramfit.runtime.job import raise_if_cancelled
from gramfit.table import Block, respellings

Key = tuple[str | None, ...]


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
