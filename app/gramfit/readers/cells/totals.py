"""Refuses a row of totals, which would otherwise be fitted as one more observation."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gramfit.errors import GramfitError, Place, described, quoted
from gramfit.readers.cells.spelling import is_value
from gramfit.readers.source import Untyped
from gramfit.table import Block

_TOTAL = re.compile(r"(?i)(?:grand |sub-? ?)?totals?:?").fullmatch
# Such as "North Total", which a spreadsheet writes under the rows of North.
_TOTAL_OF = re.compile(r"(?i)(.*) (?:sub-?)?totals?:?").fullmatch
_BEGINS_WITH_TOTAL = re.compile(r"(?i)(?:grand |sub-? ?)?totals?\b").match
_SUMMARY = re.compile(
    r"(?i)(?:sum|summe|gesamt\w*|totaal|totale|somme|average|avg|mean):?"
).fullmatch
# Notes and other summaries may follow the totals.
LAST_ROWS = 4
# A format offers at most this many rows above those that have the word.
MOST_SUSPECTS = 50
# Among fewer rows, the last is too often the sum of the others by chance, as in 0, 1, 2, 3.
_FEWEST_SUMMED = 4
# Totals are often saved with fewer digits than their parts.
_CLOSE = 1e-6


class Suspect(NamedTuple):
    """A row that has the word "total", or is among its file's last."""

    row: int  # in its frame
    place: Place
    cells: Sequence[str]
    at_the_end: bool


def _refusal(place: Place, sign: str) -> GramfitError:
    detail = (
        f"The row in {described(place)} looks like a row of totals: {sign}. Remove it or, if it "
        "is at the end, set skip_footer to the number of rows to leave off. If it is data, set "
        "skip_footer to 0."
    )
    return GramfitError("invalid_data", detail, **place).at(option="skip_footer")


def summary_rows(suspects: Iterable[Suspect], count: Callable[[str], int]) -> list[int]:
    """Refuse a row that is labelled as totals, and return those that only their numbers can tell.

    `count` says in how many cells of the frame a text stands.
    """
    doubtful = []
    for row, place, cells, at_the_end in suspects:
        # A label stands before its numbers. After them it is a note.
        last_value = max((i for i, cell in enumerate(cells) if is_value(cell)), default=len(cells))
        for position, cell in enumerate(map(str.strip, cells)):
            is_label, part = position < last_value, _TOTAL_OF(cell)
            if is_label and (
                _TOTAL(cell)
                or (part and count(part[1]))
                # "average" may just as well be a rating, which other rows would have too.
                or (at_the_end and _SUMMARY(cell) and count(cell) == 1)
            ):
                raise _refusal(place, f"it says {quoted(cell)}")
            if (is_label and (part or _BEGINS_WITH_TOTAL(cell))) or (
                _TOTAL(cell) and count(cell) == 1
            ):
                doubtful.append(row)
    return doubtful


class RunningTotals:
    """Finds totals by their numbers."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = {}
        self._rows = 0

    def add(self, block: Block, untyped: Untyped) -> None:
        """Take in a frame's numbers, and refuse a row that sums those above it."""
        with np.errstate(over="ignore", invalid="ignore"):
            for row in untyped.summary_rows:
                self._check_summary(block, row)
            for name, (values, _) in block.numbers.items():
                total = float(values.sum())
                total = float(np.nansum(values)) if math.isnan(total) else total
                self._sums[name] = self._sums.get(name, 0.0) + total
        self._rows += block.size
        if untyped.last:
            self._check_end(block)
            self._sums, self._rows = {}, 0

    def _check_summary(self, block: Block, row: int) -> None:
        """Under a telling label, half of the columns are enough: the others may be averages."""
        matches = []
        for name, (values, _) in block.numbers.items():
            if abs(values[row]) > 0:
                upwards = np.append(values[:row][::-1], self._sums.get(name, 0.0))
                matches.append(np.isclose(np.nancumsum(upwards)[1:], values[row], _CLOSE, 0))
        if matches and row + self._rows > 1 and (np.mean(matches, axis=0) >= 0.5).any():
            raise _refusal(block.place(row), "it says so, and sums the rows above it")

    def _check_end(self, block: Block) -> None:
        above = self._sums
        for back in range(1, min(LAST_ROWS, block.size, self._rows - _FEWEST_SUMMED) + 1):
            cells = {name: values.item(-back) for name, (values, _) in block.numbers.items()}
            cells = {name: value for name, value in cells.items() if abs(value) > 0}
            above = above | {name: above[name] - value for name, value in cells.items()}
            if len(cells) > 1 and all(
                math.isclose(above[n], v, rel_tol=_CLOSE) for n, v in cells.items()
            ):
                raise _refusal(
                    block.place(block.size - back), "each number is the sum of those above it"
                )
