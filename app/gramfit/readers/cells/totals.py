"""Refuses a row of totals, which would otherwise be fitted as one more observation."""

import math
import re
from collections.abc import Mapping
from itertools import islice

import numpy as np

from gramfit.arrays import Ints
from gramfit.errors import GramfitError, Place, described, quoted
from gramfit.readers.csv.records import LINE, START, STOP, cells_of
from gramfit.table import Block, Numbers

# Found by its end, since a literal is what `re` searches for fastest.
_ENDS_IN_TOTAL = [re.compile(word + rb'[sS]?:?[ "]*[\n\t,;|]') for word in (b"otal", b"OTAL")]
_ANYWHERE = re.compile(r"(?i)(?:.* |sub-?)?totals?:?")
_AT_THE_END = re.compile(
    r"(?i)(?:grand |sub-? ?)?totals?\b.*"
    r"|(?:sum|summe|gesamt\w*|totaal|totale|somme|average|avg|mean):?"
)
# Notes and other summaries may follow the totals.
LAST_ROWS = 4
_MOST_LOOKED_AT = 50
# Among fewer rows, the last is too often the sum of the others by chance, as in 0, 1, 2, 3.
_FEWEST_SUMMED = 4
# Totals are often saved with fewer digits than their parts.
_CLOSE = 1e-6


def _refusal(place: Place, sign: str) -> GramfitError:
    detail = (
        f"The row in {described(place)} looks like a row of totals: {sign}. Remove it, or set "
        "skip_footer to the number of rows to leave off the end. If it is data, set skip_footer "
        "to 0."
    )
    return GramfitError("invalid_data", detail, **place).at(option="skip_footer")


def refuse_labelled_totals(
    text: bytes, records: Ints, separator: str, first_row: int, last: bool
) -> None:
    """Subtotals anywhere, and totals by any name if these are the table's `last` records."""
    start, stop = records.item(0, START), records.item(-1, STOP) + 1
    suspects = dict.fromkeys(
        range(max(len(records) - LAST_ROWS, 0), len(records)) if last else (), True
    )
    for pattern, letter in zip(_ENDS_IN_TOTAL, (b"l", b"L"), strict=True):
        found = pattern.finditer(text, start, stop) if text.find(letter, start) >= 0 else ()
        for match in islice(found, _MOST_LOOKED_AT):
            suspects.setdefault(
                int(np.searchsorted(records[:, START], match.start(), "right")) - 1, False
            )
    rows = sorted(suspects)
    for row, cells in zip(rows, cells_of(text, records[rows], separator), strict=True):
        for cell in map(str.strip, cells):
            # "average" may just as well be a rating, which other rows would have too.
            if _ANYWHERE.fullmatch(cell) or (
                suspects[row]
                and _AT_THE_END.fullmatch(cell)
                and text.count(cell.encode(), start) == 1
            ):
                place: Place = {"row": first_row + row, "line": records.item(row, LINE)}
                raise _refusal(place, f"it says {quoted(cell)}")


class RunningTotals:
    """Finds totals that have no label."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = {}
        self._rows = 0

    def add(self, numbers: Mapping[str, Numbers], size: int) -> None:
        self._rows += size
        with np.errstate(over="ignore", invalid="ignore"):
            for name, (values, _) in numbers.items():
                total = float(values.sum())
                total = float(np.nansum(values)) if math.isnan(total) else total
                self._sums[name] = self._sums.get(name, 0.0) + total

    def end(self, block: Block) -> None:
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
        self._sums, self._rows = {}, 0
