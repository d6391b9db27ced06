"""Dates that are written as digits alone: 20240115, 202401 and 2024."""

import numpy as np

from gramfit.arrays import Floats
from gramfit.readers.cells.meanings import Cells, as_cells, date_cells, overwrite
from gramfit.readers.cells.spelling import Meaning

_FIRST_YEAR, _LAST_YEAR = 1900, 2099
# Four digits are as likely a number, so they are a date only if the caller says so.
TELLING_WIDTHS = (8, 6)
ALL_WIDTHS = (*TELLING_WIDTHS, 4)


def width_of(number: float) -> int | None:
    """Return how many digits a number has, if it could be a date by its size alone."""
    years = ((width, number / 10 ** (width - 4)) for width in TELLING_WIDTHS)
    return next((width for width, year in years if _FIRST_YEAR <= year < _LAST_YEAR + 1), None)


def seconds_of(numbers: Floats, width: int) -> Floats:
    """Read numbers as dates of so many digits. The result is NaN where that is no valid date."""
    scale = 10 ** (width - 4)
    valid = (numbers >= _FIRST_YEAR * scale) & (numbers < (_LAST_YEAR + 1) * scale)
    valid &= np.floor(numbers) == numbers
    digits = np.where(valid, numbers, 0).astype(np.int64)
    digits = {8: digits, 6: digits * 100 + 1, 4: digits * 10_000 + 101}[width]
    year, month, day = digits // 10_000, digits // 100 % 100, digits % 100
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    valid &= (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(valid, days.astype(np.int64) * 86400.0, np.nan)


def with_digits_as_dates(cells: Cells | Floats, widths: tuple[int, ...]) -> Cells:
    """Return a copy in which each number that is a valid date of such a width is that date."""
    cells = Cells._make(field.copy() for field in as_cells(cells))
    numbers = np.where(cells.meanings == Meaning.NUMBER, cells.first, np.nan)
    seconds = np.fmax.reduce([seconds_of(numbers, width) for width in widths])
    rows = ~np.isnan(seconds)
    overwrite(cells, rows, date_cells(seconds[rows]))
    return cells
