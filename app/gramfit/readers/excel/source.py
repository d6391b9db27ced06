"""A workbook's sheet as a source."""

import re
from collections.abc import Iterator

import numpy as np

from gramfit.errors import GramfitError, quoted
from gramfit.readers.cells.columns import ArrayColumn, Column, MixedColumn, number_label, occurring
from gramfit.readers.cells.spelling import is_value
from gramfit.readers.cells.totals import LAST_ROWS, MOST_SUSPECTS, Suspect, summary_rows
from gramfit.readers.excel.process import Area, not_a_workbook, sheet_of
from gramfit.readers.header import HEAD_ROWS, Row, head_of, header_of, nothing_left
from gramfit.readers.source import FileOptions, Frame, Point, Untyped, Wanted
from gramfit.readers.streams import Stream
from gramfit.runtime.limits import Limits

_HAS_TOTAL = re.compile(r"(?i)totals?:?\s*$").search


class SheetSource:
    """Reads the table in one sheet as a single frame. A line is the sheet's number for a row."""

    rereadable = True
    point: Point = "customary"

    def __init__(self, stream: Stream, options: FileOptions, limits: Limits) -> None:
        self._sheet = sheet = sheet_of(stream, options, limits)
        self._first_line = sheet.corner[0] + 1
        # A title that is merged across the table must not look like a header.
        self._fill_merged([(rows, slice(at.start, at.start + 1)) for rows, at in sheet.merged])
        filled = np.flatnonzero((~np.isnan(sheet.numbers) | (sheet.codes >= 0)).any(axis=1))
        top = filled[filled + self._first_line >= (options.header_row or 0)][:HEAD_ROWS]
        head = head_of(map(self._row, top.tolist()))
        self._header = header = header_of(head, options)
        self._refuse_shifted([row for row in head if row.line >= header.first_line])
        below = header.first_line - self._first_line
        self._fill_merged([area for area in sheet.merged if area[0].stop > below])

        self._positions = {name: index for index, name in enumerate(header.names)}
        self.names, self.hidden = list(self._positions), header.hidden
        rows = filled[filled >= below]
        self._rows = rows[options.skip_rows or 0 : max(len(rows) - (options.skip_footer or 0), 0)]
        if len(rows) and not len(self._rows):
            raise nothing_left(options, len(rows))
        may_total = options.skip_footer != 0
        self._untyped = Untyped(True, True, may_total, self._summary_rows() if may_total else ())

    def frame(self, index: int, wanted: Wanted) -> Frame | None:
        """Return the whole table."""
        if index or not len(self._rows):
            return None
        self._header.refuse_repeated([*wanted.numbers, *wanted.labels])
        lines = self._rows + self._first_line
        return Frame(0, len(lines), self._column, lambda r: {"line": lines.item(r)}, self._untyped)

    def release(self, index: int) -> None:
        """Do nothing, since the sheet is held whole."""

    def _column(self, name: str) -> Column:
        sheet, rows, at = self._sheet, self._rows, self._positions[name]
        stale = np.flatnonzero(np.isin(rows, sheet.uncalculated[sheet.uncalculated[:, 1] == at, 0]))
        if len(stale):
            line = rows.item(stale[0]) + self._first_line
            detail = (
                f"In column {quoted(name)}, line {line}: the cell has a formula that was never "
                "calculated, so the file lacks its value. Open the workbook in a spreadsheet "
                "program and save it, or write values in place of formulas."
            )
            raise GramfitError("invalid_value", detail, column=name, line=line, row=stale.item(0))
        numbers, codes = sheet.numbers[rows, at], sheet.codes[rows, at].astype(np.int64)
        if codes.max() < 0:
            return ArrayColumn(numbers)
        return MixedColumn(numbers, occurring(codes, sheet.texts))

    def _row(self, row: int) -> Row:
        sheet = self._sheet
        cells = [
            sheet.texts[code].strip()
            if code >= 0
            else number_label(value)
            if value == value
            else ""
            for value, code in zip(
                sheet.numbers[row].tolist(), sheet.codes[row].tolist(), strict=True
            )
        ]
        return Row(row + self._first_line, cells)

    def _fill_merged(self, areas: list[Area]) -> None:
        sheet = self._sheet
        # Areas that overlapped could take any time.
        if sum(sheet.codes[area].size for area in areas) > sheet.codes.size:
            raise not_a_workbook()
        for area in areas:
            for cells in (sheet.numbers[area], sheet.codes[area]):
                cells[:] = cells[:1, :1]

    def _refuse_shifted(self, rows: list[Row]) -> None:
        """R's row names, opened in a spreadsheet, put each name above the column before its own."""
        width, labels = len(self._header.names), [row.cells[0] for row in rows]
        numbered = labels == [str(number) for number in range(1, len(rows) + 1)]
        named = len(set(labels)) == len(rows) and not any(map(is_value, labels))
        overhanging = all(row.width == width + 1 and is_value(row.cells[width]) for row in rows)
        if len(rows) > 1 and overhanging and (numbered or named):
            detail = (
                f"The header in line {self._header.line} is one cell short of every row. If the "
                "first column has the rows' names, move the header one cell to the right. If not, "
                "give the last column a name."
            )
            raise GramfitError("invalid_data", detail, line=self._header.line)

    def _summary_rows(self) -> list[int]:
        texts, size = self._sheet.texts, len(self._rows)
        codes = self._sheet.codes[self._rows, : len(self._header.names)]
        worded = np.isin(codes, [code for code, text in enumerate(texts) if _HAS_TOTAL(text)])
        ending = range(max(size - LAST_ROWS, 0), size)
        counts = np.bincount(codes[codes >= 0], minlength=len(texts)).tolist()
        count_of = dict(zip(map(str.strip, texts), counts, strict=True))

        def suspects() -> Iterator[Suspect]:
            for row in sorted(
                {*np.flatnonzero(worded.any(axis=1))[:MOST_SUSPECTS].tolist(), *ending}
            ):
                line, cells = self._row(self._rows.item(row))
                yield Suspect(
                    row, {"row": row, "line": line}, cells[: codes.shape[1]], row in ending
                )

        return summary_rows(suspects(), lambda text: count_of.get(text, 0))
