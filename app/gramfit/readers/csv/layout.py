"""Works out from the top of a delimited text what separates its cells and where its header is."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramfit.errors import GramfitError
from gramfit.readers.byte_scan import characters_of
from gramfit.readers.cells.spelling import Meaning, read_text
from gramfit.readers.csv.records import CELLS, LINE, cells_of, scan
from gramfit.readers.source import FileOptions

# In order of preference. A comma is last because it also marks decimals.
_SEPARATORS = "\t;|,"
_HEAD_BYTES = 2**18
_HEAD_RECORDS = 100
_SAMPLE = 8
_DECLARED = re.compile(rb'"?sep=([\t -~])"?[\t,;]*\n', re.IGNORECASE)
# What pandas calls a column that had no name.
_UNNAMED = re.compile(r"(Unnamed: [0-9.]+)?")


class Layout(NamedTuple):
    separator: str
    names: list[str]
    hidden: tuple[str, ...]  # unnamed columns before the first that has a name: an index
    header_line: int  # 0 if there is none
    first_line: int  # where the data may begin
    spare: int = 0  # the header's empty cells after its last name
    workbook: bool = False


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def width(self) -> int:
        return max((index for index, cell in enumerate(self.cells, 1) if cell), default=1)


def layout_of(text: bytes, options: FileOptions) -> Layout:
    declared = _DECLARED.match(text)
    start, line = (declared.end(), 2) if declared else (0, 1)
    head = memoryview(text)[start:]
    separator = options.separator or (declared[1].decode() if declared else _separator(head))
    rows = _rows(head, separator, line, options.header_row or 0)
    if options.header_row and (not rows or rows[0].line != options.header_row):
        detail = f"Line {options.header_row} is blank, or far from the top. Lines count from 1."
        raise GramfitError("invalid_option", detail, option="header_row")
    if not rows:
        raise GramfitError("no_rows", "The file is empty. Send a header and at least one row.")
    if options.header_row is None:
        header, has_names = _header(rows, options.sought)
    else:
        header, has_names = rows[0], options.header_row > 0
    if not has_names:
        width = max(row.width for row in rows[rows.index(header) :][:_SAMPLE])
        names = ["x"] if width == 2 else [f"x{i}" for i in range(1, width)]
        return Layout(separator, [*names, "y"], (), 0, header.line)
    if separator == " " and header.cells[0] == "#" and header.width > 1:  # as NumPy writes it
        header = header._replace(cells=header.cells[1:])
    cells = header.cells[: header.width]
    unnamed = [bool(_UNNAMED.fullmatch(cell)) for cell in cells]
    names = [cell or f"column {i}" for i, cell in enumerate(cells, 1)]
    hidden = tuple(names[: [*unnamed, False].index(False)])
    return Layout(
        separator, names, hidden, header.line, header.line + 1, len(header.cells) - len(cells)
    )


def _head(text: memoryview, separator: str, line: int, first: int) -> np.ndarray:
    for part in (text[:_HEAD_BYTES], text):
        records = scan(characters_of(part), ord(separator), line)[0]
        records = records[np.searchsorted(records[:, LINE], first) :]
        if len(records) >= _SAMPLE or len(part) == len(text):
            break
    return records[:_HEAD_RECORDS]


def _rows(text: memoryview, separator: str, line: int, first: int) -> list[_Row]:
    """Down to a few rows past the first that has several numbers, after which no header comes."""
    records, rows, numeric = _head(text, separator, line, first), [], 0
    for number, cells in zip(
        records[:, LINE].tolist(), cells_of(text, records, separator), strict=True
    ):
        rows.append(_Row(number, [cell.strip() for cell in cells]))
        numeric = numeric + 1 if any(map(is_value, reversed(rows[-1].cells))) else 0
        if numeric > 2 * _SAMPLE:
            break
    return rows


def is_value(cell: str) -> bool:
    return read_text(cell).meaning in (Meaning.NUMBER, Meaning.DATE)


def _separator(text: memoryview) -> str:
    top = bytes(text[:_HEAD_BYTES])
    candidates = [separator for separator in _SEPARATORS if ord(separator) in top]
    if len(candidates) == 1 and top.partition(b"\n")[0].count(ord(candidates[0])):
        return candidates[0]
    scores = {separator: _score(text, separator) for separator in candidates}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    return " " if _score(text, " ") > 1 else ","


def _score(text: memoryview, separator: str) -> float:
    """The share of rows with the usual number of cells, plus the share of text read as values."""
    records = _head(text, separator, 1, 0)
    try:
        sample = list(cells_of(text, records[-_SAMPLE:], separator))
    except GramfitError:
        return 0.0
    widths = list(map(len, sample)) if separator == " " else records[:, CELLS].tolist()
    width, rows = Counter(reversed(widths)).most_common(1)[0] if widths else (0, 0)
    if width < 2:
        return 0.0
    cells = [cell for row in sample for cell in row[:40]]
    values = sum(len(cell) + 1 for cell in cells if is_value(cell))
    return rows / len(widths) + values / sum(len(cell) + 1 for cell in cells)


def _header(rows: Sequence[_Row], sought: Sequence[str]) -> tuple[_Row, bool]:
    """The header, or else the first row of data, and which of the two it is."""
    widths = Counter(len(row.filled) for row in reversed(rows) if len(row.filled) > 1)
    width = widths.most_common(1)[0][0] if widths else 1
    wide = [row for row in rows if len(row.filled) >= min(width, 2)] or list(rows)
    data = next((row for row in wide if _only_values(row, width)), None)
    above = [row for row in wide if data is None or row.line <= data.line]
    named = [row for row in above if not set(sought).isdisjoint(row.cells)]
    if named:
        # A note such as "Target, y" has fewer cells than the header, or comes before it.
        headers = [row for row in named if not any(map(is_value, row.cells))] or named[:1]
        longest = max(row.width for row in headers)
        headers = [row for row in headers if row.width == longest]
        adjacent = len(headers) > 1 and wide.index(headers[1]) == wide.index(headers[0]) + 1
        return headers[adjacent], True
    first = next((row for row in above if len(row.filled) >= width - 1), wide[0])
    if not all(map(_could_be_value, first.filled)) and (first is not data):
        return first, True
    if len(first.filled) > 2:
        detail = (
            f"Line {first.line} holds values where the columns' names should be. Add a header, or "
            "set header_row to 0 to call the last column y and the others x1, x2 and so on."
        )
        raise GramfitError("invalid_data", detail, line=first.line, option="header_row")
    # Rows with a gap are no titles.
    at = rows.index(first)
    while at and len(rows[at - 1].cells) >= width and all(map(_could_be_value, rows[at - 1].cells)):
        at -= 1
    return rows[at], False


def _could_be_value(cell: str) -> bool:
    return read_text(cell).meaning is not Meaning.TEXT


def _only_values(row: _Row, width: int) -> bool:
    return len(row.filled) >= width and all(map(is_value, row.filled))
