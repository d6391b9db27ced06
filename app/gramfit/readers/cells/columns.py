"""One column of one frame, as a format delivers it."""

from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gramfit.arrays import EXACT_LIMIT, Floats, Ints
from gramfit.design.formula.expression import number_text
from gramfit.readers.cells.meanings import (
    FEW_TEXTS,
    CellError,
    Cells,
    cells_meaning,
    number_cells,
    read_each,
    spread_over,
)
from gramfit.readers.cells.spelling import Meaning
from gramfit.table import Labels, WholeLevels

_SINGLE = {float, int, str, bool, type(None)}
# Whole numbers below this are spelled alike as integers and as floats.
_PLAIN = 1e15
_MANY_ROWS = 1000


class Column(Protocol):
    """Every format gives these three views of a column."""

    def cells(self) -> Cells | Floats:
        """Return the cells' meanings: a plain array if each is a finite number or missing."""

    def labels(self) -> Labels:
        """Return the cells as they are spelled."""

    def text(self, row: int) -> str:
        """Return one cell as a message would show it."""


def read_texts(texts: Sequence[str]) -> Cells:
    """Say what each text means. Arrow is loaded only if there are many."""
    if len(texts) <= FEW_TEXTS:
        return read_each(texts)
    from gramfit.readers.cells.many import read_list

    return read_list(texts)


def number_label(value: float) -> str:
    """Spell a number as a label, so that 4.0 is the label 4."""
    return str(value) if isinstance(value, int) else number_text(value + 0.0)


def _refuse_rounded(values: Floats) -> None:
    rounded = np.abs(values) >= EXACT_LIMIT
    if rounded.any():
        problem = "is too long to keep every digit as a label. Send the column's values as text"
        raise CellError(int(rounded.argmax()), problem)


def close_together(values: NDArray[Any]) -> Labels | None:
    """Label whole numbers of a narrow range by a table of that range. Return None for any other."""
    if len(values) < _MANY_ROWS:
        return None
    least, greatest = values.min().item(), values.max().item()
    if not (greatest - least < 2 * len(values) and -_PLAIN < least <= greatest < _PLAIN):
        return None
    places = values.astype(np.int64)
    if values.dtype.kind == "f" and (places != values).any():
        return None
    places -= int(least)
    occurs = np.zeros(int(greatest - least) + 1, np.bool_)
    occurs[places] = True
    distinct, codes = np.flatnonzero(occurs), np.empty(len(occurs), np.int64)
    codes[distinct] = np.arange(len(distinct))
    is_full = len(distinct) == len(occurs)
    return Labels(places if is_full else codes.take(places), WholeLevels(distinct + int(least)))


class ArrayColumn:
    """Holds whole numbers, or floats with NaN for missing."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._values = values

    def cells(self) -> Cells | Floats:
        """Return the numbers, as cells only if one of them is infinite."""
        values = self._values.astype(np.float64, copy=False)
        infinite = self._values.dtype.kind == "f" and np.count_nonzero(np.isinf(values))
        return number_cells(values) if infinite else values

    def labels(self) -> Labels:
        """Return a label for each distinct number."""
        values = self._values
        if values.dtype.kind == "f":
            _refuse_rounded(values)
        if (labels := close_together(values)) is not None:
            return labels
        distinct, codes = np.unique(values, return_inverse=True)
        if len(distinct) and distinct[-1] != distinct[-1]:
            codes[codes == len(distinct) - 1] = -1
            distinct = distinct[:-1]
        if (
            np.abs(distinct * 1.0).max(initial=0) < _PLAIN
            and (distinct == np.floor(distinct)).all()
        ):
            return Labels(codes, WholeLevels(distinct.astype(np.int64)))
        return Labels(codes, [*map(number_label, distinct.tolist())])

    def text(self, row: int) -> str:
        """Return one number as text."""
        return number_label(self._values[row].item())


class TextColumn(NamedTuple):
    """Holds texts, each of which is given once."""

    spelled: Labels

    def cells(self) -> Cells:
        """Return what each text means."""
        return spread_over(read_texts(self.spelled.levels), self.spelled.codes)

    def labels(self) -> Labels:
        """Return the texts."""
        return self.spelled

    def text(self, row: int) -> str:
        """Return one text."""
        return self.spelled.levels[int(self.spelled.codes[row])]


class MixedColumn(NamedTuple):
    """Holds numbers, which are certain, and texts in other rows, which may spell anything."""

    numbers: Floats
    spelled: Labels

    def cells(self) -> Cells:
        """Return the numbers, and what each text means."""
        return spread_over(read_texts(self.spelled.levels), self.spelled.codes, self.numbers)

    def labels(self) -> Labels:
        """Return the numbers' labels, and then the texts."""
        (codes, levels), texts = ArrayColumn(self.numbers).labels(), self.spelled
        codes = np.where(texts.codes < 0, codes, texts.codes + len(levels))
        return Labels(codes, [*levels, *texts.levels])

    def text(self, row: int) -> str:
        """Return one cell as text."""
        if self.spelled.codes[row] < 0:
            return number_label(self.numbers.item(row))
        return TextColumn(self.spelled).text(row)


class ListColumn:
    """Holds JSON values of any type."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._values = values
        self._labels: Labels | None = None

    def cells(self) -> Cells | Floats:
        """Return the values' meanings."""
        values = self._values
        try:
            return ArrayColumn(np.frombuffer(array("d", values))).cells()
        except TypeError, OverflowError:
            types = set(map(type, values))
        if types & {list, dict} and types <= {list, dict, type(None)}:
            return cells_meaning(Meaning.OTHER, np.array([value is not None for value in values]))
        self._refuse_nested(types)
        if str not in types:
            return ArrayColumn(np.array(values, np.float64)).cells()
        if types <= {str, type(None), bool}:
            return TextColumn(self.labels()).cells()
        texts = _encoded([value if type(value) is str else None for value in values])
        numbers = np.array([None if type(value) is str else value for value in values], np.float64)
        return MixedColumn(numbers, texts).cells()

    def labels(self) -> Labels:
        """Return the values as labels."""
        if self._labels is None:
            values, types = self._values, set(map(type, self._values))
            self._refuse_nested(types)
            if float in types:
                _refuse_rounded(
                    np.array([value if type(value) is float else 0.0 for value in values])
                )
                values = [value if value == value else None for value in values]
            if bool in types:
                # As keys, True and 1 are the same.
                values = [_spelled(value) if type(value) is bool else value for value in values]
            self._labels = _encoded(values)
        return self._labels

    def text(self, row: int) -> str:
        """Return one value as text."""
        return _spelled(self._values[row])

    def _refuse_nested(self, types: set[type]) -> None:
        if not types <= _SINGLE:
            row = next(i for i, value in enumerate(self._values) if type(value) not in _SINGLE)
            problem = "is not a single value. A cell is a number, text, a boolean or null"
            raise CellError(row, problem, shape=True)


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


def occurring(codes: Ints, texts: Sequence[str]) -> Labels:
    """Return labels with only those of `texts` that the codes pick."""
    used, renumbered = np.unique(np.append(codes, -1), return_inverse=True)
    return Labels(renumbered[:-1] - 1, [texts[code] for code in used[1:].tolist()])
