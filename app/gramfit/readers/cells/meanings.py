"""What the cells of one column might mean, as arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramfit.arrays import Floats, Ints, Mask
from gramfit.readers.cells.spelling import Meaning, Reading, read_text

# Up to this many texts are read faster one by one than by Arrow.
FEW_TEXTS = 256


class Cells(NamedTuple):
    """Holds the fields of `Reading` for each cell."""

    meanings: NDArray[np.uint8]
    first: Floats
    second: Floats
    third: Floats
    fractions: Floats
    customs: NDArray[np.uint8]

    def under(self, convention: int) -> Floats:
        """Return the values under one convention."""
        return (self.first, self.second, self.third)[convention]

    def differing(self, conventions: Sequence[int] = (0, 1)) -> Mask:
        """Say which cells have one value under one of the conventions, and another elsewhere."""
        values = [self.under(convention) for convention in conventions]
        return np.asarray(np.fmin.reduce(values) < np.fmax.reduce(values))


class CellError(Exception):
    """A column has a cell that it cannot have. The reader adds where it is."""

    def __init__(
        self, row: int, problem: str, shape: bool = False, option: str | None = None
    ) -> None:
        self.row, self.problem, self.shape, self.option = row, problem, shape, option
        self.rows: Mask | None = None  # all with this fault, if the others make sense without them

    @classmethod
    def in_rows(cls, rows: Mask, problem: str, option: str | None = None) -> CellError:
        """Make the error for a fault that several cells share."""
        error = cls(int(rows.argmax()), problem, option=option)
        error.rows = rows
        return error


def cells_meaning(meaning: Meaning, present: Mask) -> Cells:
    """Return cells that have no value yet: of one meaning where `present`, and else blank."""
    size = len(present)
    meanings = np.where(present, np.uint8(meaning), np.uint8(Meaning.BLANK))
    first, second, third = np.full((3, size), np.nan)
    return Cells(meanings, first, second, third, np.zeros(size), np.zeros(size, np.uint8))


def number_cells(values: Floats, convention: int | None = None) -> Cells:
    """Return numbers as cells. With a convention, they were written as only it allows."""
    cells = cells_meaning(Meaning.NUMBER, ~np.isnan(values))
    for valid in (0, 1) if convention is None else (convention,):
        cells.under(valid)[:] = values
    return cells


def date_cells(seconds: Floats, fractions: Floats | float = 0.0) -> Cells:
    """Return times that are certain as cells. They are NaN where missing."""
    cells = cells_meaning(Meaning.DATE, ~np.isnan(seconds))
    cells.first[:] = cells.second[:] = cells.third[:] = seconds
    cells.fractions[:] = fractions
    return cells


def as_cells(cells: Cells | Floats) -> Cells:
    """Return what a column gave in full, also if that was plain numbers."""
    return cells if isinstance(cells, Cells) else number_cells(cells)


def read_each(texts: Sequence[str]) -> Cells:
    """Apply `read_text` to the texts one by one."""
    table = np.array([*map(read_text, texts)], np.float64).reshape(-1, len(Reading._fields))
    meanings, first, second, third, fractions, customs = table.T
    return Cells(
        meanings.astype(np.uint8), first, second, third, fractions, customs.astype(np.uint8)
    )


def spread_over(distinct: Cells, codes: Ints, numbers: Floats | None = None) -> Cells:
    """Return the cells that `codes` pick. Where a code is -1 the cell is in `numbers`, or blank."""
    known: Sequence[Any] = distinct
    fields = (
        np.append(field, np.array(blank, field.dtype))[codes]
        for field, blank in zip(known, Reading(Meaning.BLANK), strict=True)
    )
    cells = Cells(*fields)
    if numbers is not None:
        given = ~np.isnan(numbers)
        cells.meanings[given] = Meaning.NUMBER
        cells.first[given] = cells.second[given] = numbers[given]
    return cells


def overwrite(cells: Cells, rows: Ints | Mask, others: Cells) -> None:
    """Put `others` in some rows of `cells`."""
    fields: list[Any] = list(cells)
    for field, values in zip(fields, others, strict=True):
        field[rows] = values


def blanked(cells: Cells | Floats, rows: Mask) -> Cells | Floats:
    """Return a copy in which some cells are missing."""
    if not isinstance(cells, Cells):
        return np.where(rows, np.nan, cells)
    return spread_over(cells, np.where(rows, -1, np.arange(len(rows))))
