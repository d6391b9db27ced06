"""A chunk's cells. Arrow parses the plain numbers and ISO dates, and leaves the rest as text."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import cast

import numpy as np
import pyarrow as pa
from pyarrow import csv

from app.arrays import Floats
from app.readers.arrow_columns import ArrowColumn
from app.readers.cells import Cells, number_cells
from app.readers.csv_chunks import Chunk, Marks
from app.readers.source import Wanted
from app.readers.spelling import DECIMAL_MARKS, MARKERS
from app.table import Labels

_PARSED_BYTES = 2**19


class ParsedChunk:
    """Parses all the wanted columns at once: as values, and as text if that is asked for."""

    def __init__(
        self,
        text: memoryview,
        chunk: Chunk,
        separator: str,
        positions: Mapping[str, int],
        wanted: Wanted,
        marks: Marks,
    ) -> None:
        self._text, self._chunk, self._separator, self._positions = (
            text,
            chunk,
            separator,
            positions,
        )
        self.settled, self._labels = wanted
        self.shown, self.mark = marks
        self._values: dict[str, pa.ChunkedArray] | None = None
        self._texts: dict[str, pa.ChunkedArray] = {}

    def values(self, name: str) -> pa.ChunkedArray | None:
        """None where Arrow's reading may differ from ours."""
        if self._values is None:
            numbers = [other for other in self.settled if other not in self._labels]
            self._values = self._parse(numbers, self._labels)
        values = self._values.get(name)
        if values is None or pa.types.is_time(values.type) or pa.types.is_string(values.type):
            return None
        if pa.types.is_floating(values.type) and self.shown[name] != self.mark:
            return None
        # Arrow takes 0x1F for a number.
        if pa.types.is_integer(values.type) and self._has_hexadecimal:
            return None
        return values

    def texts(self, name: str) -> pa.ChunkedArray:
        if name not in self._texts:
            others = [other for other in self.settled if self._needs_text(other)]
            self._parse([], list(dict.fromkeys([name, *others, *self._labels])))
        return self._texts[name]

    def _needs_text(self, name: str) -> bool:
        return self._values is not None and name not in self._texts and self.values(name) is None

    @cached_property
    def _has_hexadecimal(self) -> bool:
        text = cast(bytes, self._text.obj)
        return any(x in text and b"0" + x in text for x in (b"x", b"X"))

    def _parse(self, values: Sequence[str], texts: Sequence[str]) -> dict[str, pa.ChunkedArray]:
        chunk, keys = self._chunk, {name: str(self._positions[name]) for name in (*values, *texts)}
        table = csv.read_csv(
            pa.py_buffer(self._text),
            csv.ReadOptions(
                column_names=list(map(str, range(chunk.cells))),
                block_size=max(_PARSED_BYTES, 2 * chunk.longest),
                use_threads=len(self._text) > _PARSED_BYTES,
            ),
            csv.ParseOptions(delimiter=self._separator, newlines_in_values=chunk.several_lines),
            csv.ConvertOptions(
                check_utf8=False,
                include_columns=list(keys.values()),
                column_types={keys[name]: pa.string() for name in texts},
                null_values=["", *MARKERS],
                true_values=[],
                false_values=[],
                decimal_point=DECIMAL_MARKS[self.mark],
            ),
        )
        columns = dict(zip(keys, table.columns, strict=True))
        self._texts |= {n: found for n, found in columns.items() if pa.types.is_string(found.type)}
        return columns


class CsvColumn:
    def __init__(self, chunk: ParsedChunk, name: str) -> None:
        self._chunk, self._name = chunk, name

    def cells(self) -> Cells | Floats:
        chunk, name = self._chunk, self._name
        values = chunk.values(name)
        cells = ArrowColumn(chunk.texts(name) if values is None else values).cells()
        if values is None or not pa.types.is_floating(values.type):
            return cells
        # Arrow also takes words such as -nan and inf for numbers.
        if isinstance(cells, Cells) or np.count_nonzero(np.isnan(cells)) > values.null_count:
            return ArrowColumn(chunk.texts(name)).cells()
        return cells if chunk.settled[name] is not None else number_cells(cells, chunk.mark)

    def labels(self) -> Labels:
        return ArrowColumn(self._chunk.texts(self._name)).labels()

    def text(self, row: int) -> str:
        return ArrowColumn(self._chunk.texts(self._name)).text(row)
