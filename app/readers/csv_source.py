"""Delimited text as a source. Arrow parses the plain numbers, and leaves the rest as text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import chain
from typing import cast

import numpy as np
import pyarrow as pa
from pyarrow import csv

from app.arrays import Floats
from app.errors import GramfitError, quoted
from app.limits import Limits
from app.readers.arrow_columns import ArrowColumn
from app.readers.backlog import Backlog
from app.readers.cells import Cells, Column, number_cells
from app.readers.csv_chunks import Chunk, chunks_of
from app.readers.csv_layout import Layout, layout_of
from app.readers.source import FileOptions, Frame, Point, Wanted
from app.readers.spelling import MARKERS, read_text
from app.readers.streams import Stream, text_chunks, unreadable
from app.table import Labels

_MARKS = ".,"
_PARSED_BYTES = 2**19


class CsvSource:
    def __init__(
        self, stream: Stream, options: FileOptions, limits: Limits, cleanup: ExitStack
    ) -> None:
        texts = _ended(text_chunks(stream, options.charset))
        head, last = next(texts)
        if b"\0" in head[:4096]:
            remedy = "If it is UTF-16, say so with the media type's charset. Else name its format."
            raise unreadable("The file is not text", remedy)
        self._layout = layout = layout_of(head, options)
        self._positions = {name: index for index, name in enumerate(layout.names)}
        self._repeated = {name for name, count in Counter(layout.names).items() if count > 1}
        self._decimal, self._may_total = options.decimal, options.skip_footer != 0
        self.names, self.hidden = list(self._positions), layout.hidden
        self.point: Point = "doubtful" if layout.separator == ";" else "customary"
        chunks = chunks_of(chain([(head, last)], texts), layout, options.skip_footer, limits)
        self._backlog = Backlog(chunks, cleanup, memoryview, memoryview)

    def frame(self, index: int, wanted: Wanted) -> Frame | None:
        part = self._backlog.get(index)
        if part is None:
            return None
        text, chunk = part
        cells = _ParsedChunk(text, chunk, self._layout, self._positions, wanted, self._decimal)

        def column(name: str) -> Column:
            if name in self._repeated:
                raise _repeated(name, self._layout.header_line)
            return _CsvColumn(cells, name)

        lines, ends = chunk.lines, chunk.last if self._may_total else None
        return Frame(
            chunk.first_row, len(lines), column, lambda row: {"line": int(lines[row])}, ends
        )

    def release(self, index: int) -> None:
        self._backlog.release(index)


def _ended(texts: Iterator[tuple[bytes, bool]]) -> Iterator[tuple[bytes, bool]]:
    return ((text + b"\n" if last else text, last) for text, last in texts)


def _repeated(name: str, line: int) -> GramfitError:
    detail = (
        f"The header in line {line} has the name {quoted(name)} more than once. Rename one, or "
        "choose other columns with features."
    )
    return GramfitError("invalid_data", detail, column=name, line=line, option="features")


class _ParsedChunk:
    """Parses all the wanted columns at once: as values, and as text if that is asked for."""

    def __init__(
        self,
        text: memoryview,
        chunk: Chunk,
        layout: Layout,
        positions: Mapping[str, int],
        wanted: Wanted,
        decimal: str | None,
    ) -> None:
        self._text, self._chunk, self._layout, self._positions = text, chunk, layout, positions
        self.settled = wanted.numbers
        self.shown = {
            name: self._shown(name) if convention is None else convention
            for name, convention in wanted.numbers.items()
        }
        conventions = list(self.shown.values())
        self.mark = (
            _MARKS.index(decimal) if decimal else int(conventions.count(1) > conventions.count(0))
        )
        self._values: dict[str, pa.ChunkedArray] | None = None
        self._texts: dict[str, pa.ChunkedArray] = {}
        self._labels = wanted.labels

    def _shown(self, name: str) -> int | None:
        for cells in self._chunk.sample:
            _, first, second, _, _ = read_text(cells[self._positions[name]])
            if (first == first) != (second == second):
                return int(second == second)
        return None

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
            csv.ParseOptions(
                delimiter=self._layout.separator, newlines_in_values=chunk.several_lines
            ),
            csv.ConvertOptions(
                check_utf8=False,
                include_columns=list(keys.values()),
                column_types={keys[name]: pa.string() for name in texts},
                null_values=["", *MARKERS],
                true_values=[],
                false_values=[],
                decimal_point=_MARKS[self.mark],
            ),
        )
        columns = dict(zip(keys, table.columns, strict=True))
        self._texts |= {n: found for n, found in columns.items() if pa.types.is_string(found.type)}
        return columns


class _CsvColumn:
    def __init__(self, chunk: _ParsedChunk, name: str) -> None:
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
