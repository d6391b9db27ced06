"""One column of one block, as a format delivers it, and what its cells might mean."""

from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gramfit.arrays import Floats, Ints, Mask
from gramfit.design.formula.expression import number_text
from gramfit.readers.cells.spelling import Meaning, read_text
from gramfit.readers.json.numbers import EXACT_LIMIT
from gramfit.table import Labels

# Up to this many are read faster one by one.
FEW_TEXTS = 256
_SINGLE = {float, int, str, bool, type(None)}


class Cells(NamedTuple):
    """The fields of `Reading`, for each cell."""

    meanings: NDArray[np.uint8]
    first: Floats
    second: Floats
    fractions: Floats
    customary: Mask

    @property
    def differing(self) -> Mask:
        """Valid under both conventions, with another value under each."""
        return (self.first < self.second) | (self.first > self.second)


class CellError(Exception):
    """A cell that its column cannot have. The table adds where it is."""

    def __init__(
        self, row: int, problem: str, shape: bool = False, option: str | None = None
    ) -> None:
        self.row, self.problem, self.shape, self.option = row, problem, shape, option
        self.rows: Mask | None = None  # all with this fault, if the others make sense without them

    @classmethod
    def in_rows(cls, rows: Mask, problem: str) -> "CellError":
        error = cls(int(rows.argmax()), problem)
        error.rows = rows
        return error


class Column(Protocol):
    def cells(self) -> Cells | Floats:
        """A plain array where every cell is a finite number or NaN for missing."""

    def labels(self) -> Labels:
        """The cells as they are spelled."""

    def text(self, row: int) -> str: ...


def read_texts(texts: Sequence[str]) -> Cells:
    if len(texts) <= FEW_TEXTS:
        return read_each(texts)
    import pyarrow as pa

    from gramfit.readers.arrow.columns import read_many

    return read_many(pa.array(texts, pa.large_string()))


def number_cells(values: Floats, convention: int | None = None) -> Cells:
    """With a convention, the numbers were written in a way that only it allows."""
    gaps = np.full(len(values), np.nan)
    meanings = np.where(np.isnan(values), Meaning.BLANK, Meaning.NUMBER).astype(np.uint8)
    readings = (gaps if convention == 1 else values, gaps if convention == 0 else values)
    return Cells(meanings, *readings, np.zeros(len(values)), np.zeros(len(values), np.bool_))


def read_each(texts: Sequence[str]) -> Cells:
    table = np.array([*map(read_text, texts)], np.float64).reshape(-1, 5).T
    return Cells(table[0].astype(np.uint8), table[1], table[2], table[3], table[4] != 0)


def spread_over(distinct: Cells, codes: Ints, numbers: Floats | None = None) -> Cells:
    """The cells that `codes` pick. Where a code is -1 the cell is in `numbers`, or blank."""
    blank = (Meaning.BLANK, np.nan, np.nan, 0.0, False)
    known: Sequence[Any] = distinct
    fields = (
        np.append(field, np.array(end, field.dtype))[codes]
        for field, end in zip(known, blank, strict=True)
    )
    cells = Cells(*fields)
    if numbers is not None:
        given = ~np.isnan(numbers)
        cells.meanings[given] = Meaning.NUMBER
        cells.first[given] = cells.second[given] = numbers[given]
    return cells


def blanked(cells: Cells | Floats, rows: Mask) -> Cells:
    whole = cells if isinstance(cells, Cells) else number_cells(cells)
    return spread_over(whole, np.where(rows, -1, np.arange(len(rows))))


def number_label(value: float) -> str:
    """4.0 is the label 4."""
    return str(value) if isinstance(value, int) else number_text(value + 0.0)


def _refuse_rounded(values: Floats) -> None:
    rounded = np.abs(values) >= EXACT_LIMIT
    if rounded.any():
        problem = "is too long to keep every digit as a label. Send the column's values as text"
        raise CellError(int(rounded.argmax()), problem)


class ArrayColumn:
    """Whole numbers, or floats with NaN for missing."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._values = values

    def cells(self) -> Floats:
        return self._values.astype(np.float64, copy=False)

    def labels(self) -> Labels:
        values = self._values
        if values.dtype.kind == "f":
            _refuse_rounded(values)
        distinct, codes = np.unique(values, return_inverse=True)
        if len(distinct) and distinct[-1] != distinct[-1]:
            codes[codes == len(distinct) - 1] = -1
            distinct = distinct[:-1]
        return Labels(codes, [*map(number_label, distinct.tolist())])

    def text(self, row: int) -> str:
        return number_label(self._values[row].item())


class TextColumn(NamedTuple):
    spelled: Labels

    def cells(self) -> Cells:
        return spread_over(read_texts(self.spelled.levels), self.spelled.codes)

    def labels(self) -> Labels:
        return self.spelled

    def text(self, row: int) -> str:
        return self.spelled.levels[int(self.spelled.codes[row])]


class ListColumn:
    """JSON values."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._values = values
        self._labels: Labels | None = None

    def cells(self) -> Cells | Floats:
        values = self._values
        try:
            return np.frombuffer(array("d", values))
        except TypeError:
            types = self._types()
        if str not in types:
            return np.array(values, np.float64)
        if types <= {str, type(None), bool}:
            return TextColumn(self.labels()).cells()
        codes, texts = _encoded([value if type(value) is str else None for value in values])
        numbers = np.array([None if type(value) is str else value for value in values], np.float64)
        return spread_over(read_texts(texts), codes, numbers)

    def labels(self) -> Labels:
        if self._labels is None:
            values, types = self._values, self._types()
            if float in types:
                _refuse_rounded(
                    np.array([value if type(value) is float else 0.0 for value in values])
                )
            if bool in types:
                # As keys, True and 1 are the same.
                values = [_spelled(value) if type(value) is bool else value for value in values]
            self._labels = _encoded(values)
        return self._labels

    def text(self, row: int) -> str:
        return _spelled(self._values[row])

    def _types(self) -> set[type]:
        types = set(map(type, self._values))
        if not types <= _SINGLE:
            row = next(i for i, value in enumerate(self._values) if type(value) not in _SINGLE)
            raise CellError(
                row,
                "is not a single value. A cell is a number, text, a boolean or null",
                shape=True,
            )
        return types


def _spelled(value: Any) -> str:
    if type(value) not in _SINGLE:
        return "{…}" if isinstance(value, dict) else "[…]"
    if isinstance(value, bool):
        return "true" if value else "false"
    return value if isinstance(value, str) else number_label(value)


def _encoded(values: Sequence[Any]) -> Labels:
    distinct = dict.fromkeys(values)
    distinct.pop(None, None)
    numbers: dict[Any, int] = dict(zip(distinct, range(len(distinct)), strict=True))
    numbers[None] = -1
    codes = np.fromiter(map(numbers.__getitem__, values), np.int64, len(values))
    return Labels(
        codes, [value if type(value) is str else number_label(value) for value in distinct]
    )
