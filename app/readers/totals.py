"""Refuses a row of totals, which would otherwise be fitted as one more observation."""

import math
import re
from collections.abc import Mapping

import numpy as np

from app.arrays import Ints
from app.errors import GramfitError, Place, described, quoted
from app.readers.csv_records import LINE, START, cells_of
from app.table import Block, Numbers

_TOTAL = r"(?:grand |sub-? ?)?totals?"
_ANYWHERE = re.compile(rf'(?im)(?:^|[\t,;|])[ "]*{_TOTAL}:?[ "]*(?:$|[\t,;|])'.encode())
_AT_THE_END = re.compile(
    rf"(?i){_TOTAL}\b.*|.* totals?:?|(?:sum|summe|gesamt\w*|totaal|totale|somme|average|avg|mean):?"
)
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


def refuse_labelled_totals(text: bytes, records: Ints, separator: str, first_row: int) -> None:
    """`records` are the last of a table. If they are all of it, subtotals are looked for too."""
    row, start = len(records) - 1, int(records[0, START])
    if (
        not first_row
        and (b"otal" in text or b"OTAL" in text)
        and (found := _ANYWHERE.search(text, start))
    ):
        row = int(np.searchsorted(records[:, START], found.start(), "right")) - 1
    for cell in map(str.strip, next(cells_of(text, records[row : row + 1], separator))):
        # "average" may just as well be a rating, which other rows would have too.
        if _AT_THE_END.fullmatch(cell) and (
            "total" in cell.lower() or text.count(cell.encode(), start) == 1
        ):
            place: Place = {"row": first_row + row, "line": int(records[row, LINE])}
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
        last = {name: float(values[-1]) for name, (values, _) in block.numbers.items()}
        summed = [
            math.isclose(self._sums[name] - value, value, rel_tol=_CLOSE)
            for name, value in last.items()
            if abs(value) > 0
        ]
        if self._rows > _FEWEST_SUMMED and len(summed) > 1 and all(summed):
            raise _refusal(block.place(block.size - 1), "each number is the sum of those above it")
        self._sums, self._rows = {}, 0
