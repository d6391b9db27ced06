"""Delimited text as a source."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from app.arrays import Floats
from app.errors import GramfitError, quoted
from app.limits import Limits
from app.readers.backlog import Backlog
from app.readers.cells import Cells, Column, number_cells
from app.readers.csv_chunks import Chunk, Marks, chunks_of
from app.readers.csv_layout import layout_of
from app.readers.csv_numbers import plain_numbers
from app.readers.source import FileOptions, Frame, Point, Wanted
from app.readers.spelling import DECIMAL_MARKS, read_text
from app.readers.streams import Stream, text_chunks, unreadable
from app.table import Labels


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
        marks = self._marks(chunk, wanted)

        @cache
        def numbers() -> Floats | None:
            if wanted.labels or 2 * len(wanted.numbers) < chunk.cells:
                return None
            shape, mark = (len(chunk.lines), chunk.cells), DECIMAL_MARKS[marks.parsed]
            return plain_numbers(text, *shape, self._layout.separator, mark)

        @cache
        def parsed() -> Callable[[str], Column]:
            from app.readers.csv_cells import CsvColumn, ParsedChunk

            separator = self._layout.separator
            return partial(
                CsvColumn, ParsedChunk(text, chunk, separator, self._positions, wanted, marks)
            )

        def column(name: str) -> Column:
            if name in self._repeated:
                raise _repeated(name, self._layout.header_line)
            if (table := numbers()) is not None:
                values = table[:, self._positions[name]]
                if marks.shown[name] == marks.parsed:
                    return _PlainColumn(
                        values,
                        None if wanted.numbers[name] is not None else marks.parsed,
                        lambda: parsed()(name),
                    )
                # Whole numbers follow any convention, unless 1.000 may be a thousand.
                if (
                    self.point != "doubtful"
                    and not marks.parsed
                    and (np.rint(values) == values).all()
                ):
                    return _PlainColumn(values, None, lambda: parsed()(name))
            return parsed()(name)

        lines, ends = chunk.lines, chunk.last if self._may_total else None
        return Frame(
            chunk.first_row, len(lines), column, lambda row: {"line": int(lines[row])}, ends
        )

    def release(self, index: int) -> None:
        self._backlog.release(index)

    def _marks(self, chunk: Chunk, wanted: Wanted) -> Marks:
        shown = {
            name: _shown(chunk.sample, self._positions[name]) if known is None else known
            for name, known in wanted.numbers.items()
        }
        if self._decimal is not None:
            return Marks(shown, DECIMAL_MARKS.index(self._decimal))
        conventions = list(shown.values())
        return Marks(shown, int(conventions.count(1) > conventions.count(0)))


def _shown(sample: Sequence[Sequence[str]], position: int) -> int | None:
    for cells in sample:
        _, first, second, _, _ = read_text(cells[position])
        if (first == first) != (second == second):
            return int(second == second)
    return None


class _PlainColumn(NamedTuple):
    values: Floats
    news: int | None  # the convention that these numbers are the first to show
    spelled: Callable[[], Column]

    def cells(self) -> Cells | Floats:
        return self.values if self.news is None else number_cells(self.values, self.news)

    def labels(self) -> Labels:
        return self.spelled().labels()

    def text(self, row: int) -> str:
        return self.spelled().text(row)


def _ended(texts: Iterator[tuple[bytes, bool]]) -> Iterator[tuple[bytes, bool]]:
    return ((text + b"\n" if last else text, last) for text, last in texts)


def _repeated(name: str, line: int) -> GramfitError:
    detail = (
        f"The header in line {line} has the name {quoted(name)} more than once. Rename one, or "
        "choose other columns with features."
    )
    return GramfitError("invalid_data", detail, column=name, line=line, option="features")
