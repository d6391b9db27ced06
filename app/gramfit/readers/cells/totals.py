"""Refuses a row of totals, which would otherwise be fitted as one more observation."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gramfit.errors import GramfitError, Place, described, quoted
from gramfit.readers.cells.spelling import is_value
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
    """Describes a row that has the word "total", or is among its file's last."""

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


def refuse_subtotal(block: Block, row: int, before: Mapping[str, float]) -> None:
    """Refuse one of the `summary_rows` if it sums the rows above it.

    `before` has each column's sum in earlier frames. Under a telling label, half of the columns
    are enough: the others may be averages.
    """
    matches = []
    with np.errstate(over="ignore", invalid="ignore"):
        for name, (values, _) in block.numbers.items():
            if abs(values[row]) > 0:
                upwards = np.append(values[:row][::-1], before.get(name, 0.0))
                matches.append(np.isclose(np.nancumsum(upwards)[1:], values[row], _CLOSE, 0))
    if matches and block.first_row + row > 1 and (np.mean(matches, axis=0) >= 0.5).any():
        raise _refusal(block.place(row), "it says so, and sums the rows above it")


def refuse_grand_total(block: Block, sums: Mapping[str, float], rows: int) -> None:
    """Refuse a row near the end of a file's last block that sums all above it, with no label.

    `sums` and `rows` are those of the whole file.
    """
    above = dict(sums)
    for back in range(1, min(LAST_ROWS, block.size, rows - _FEWEST_SUMMED) + 1):
        cells = {name: values.item(-back) for name, (values, _) in block.numbers.items()}
        cells = {name: value for name, value in cells.items() if abs(value) > 0}
        above |= {name: above[name] - value for name, value in cells.items()}
        if len(cells) > 1 and all(
            math.isclose(above[n], v, rel_tol=_CLOSE) for n, v in cells.items()
        ):
            raise _refusal(
                block.place(block.size - back), "each number is the sum of those above it"
            )
