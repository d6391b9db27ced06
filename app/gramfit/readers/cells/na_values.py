"""Blanks the cells that `na_values` lists."""

import math

import numpy as np

from gramfit.arrays import Floats, Mask
from gramfit.readers.cells.columns import Column, number_label
from gramfit.readers.cells.meanings import Cells, blanked
from gramfit.readers.cells.rules import MissingValues
from gramfit.readers.cells.spelling import Meaning, read_text
from gramfit.table import level_key


class ListedAsMissing:
    """Applies one column's list. A number or a date matches by value, and a text by spelling."""

    def __init__(self, listed: MissingValues) -> None:
        texts = [v.strip() if isinstance(v, str) else number_label(v) for v in listed]
        self.keys = frozenset(map(level_key, texts))
        self._values: dict[Meaning, list[float]] = {Meaning.NUMBER: [], Meaning.DATE: []}
        for meaning, first, second, *_ in map(read_text, texts):
            if meaning in self._values:
                self._values[meaning].append(second if math.isnan(first) else first)

    def without(self, cells: Cells | Floats, column: Column) -> Cells | Floats:
        """Blank the listed cells, but for numbers whose value waits on the decimal mark."""
        if not isinstance(cells, Cells):
            return self.without_numbers(cells)
        values, rows = np.fmax(cells.first, cells.second), np.zeros(len(cells.first), np.bool_)
        for meaning, listed in self._values.items():
            rows |= (cells.meanings == meaning) & np.isin(values, listed)
        rows &= ~cells.differing()
        if not np.isin(cells.meanings, (Meaning.NUMBER, Meaning.BLANK, Meaning.OTHER)).all():
            rows |= self._spelled_in(column) & (cells.meanings != Meaning.NUMBER)
        return blanked(cells, rows)

    def without_numbers(self, values: Floats) -> Floats:
        """Return the values with NaN for those that are listed."""
        return np.where(np.isin(values, self._values[Meaning.NUMBER]), np.nan, values)

    def _spelled_in(self, column: Column) -> Mask:
        codes, levels = column.labels()
        listed = [level_key(level.strip()) in self.keys for level in levels]
        return np.asarray(np.array([*listed, False])[codes])
