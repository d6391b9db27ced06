"""Works out from the top of a delimited text what separates its cells and where its table is."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Ints
from gramfit.errors import GramfitError
from gramfit.readers.byte_scan import characters_of
from gramfit.readers.cells.spelling import is_value
from gramfit.readers.csv.records import CELLS, LINE, cells_of, scan
from gramfit.readers.header import (
    HEAD_ROWS,
    SAMPLE_ROWS,
    Header,
    Row,
    has_any,
    head_of,
    header_of,
    named_by,
)
from gramfit.readers.source import FileOptions

# In order of preference. A comma is last because it also marks decimals.
_SEPARATORS = "\t;|,"
_HEAD_BYTES = 2**18
_DECLARED = re.compile(rb'"?sep=([\t -~])"?[\t,;]*\n', re.IGNORECASE)
_COMMENTS = re.compile(rb"(?:\s*+#(?!N/A)[^\n]*+\n)*+")
_ANYTHING = re.compile(rb"\S")


class Layout(NamedTuple):
    """Says how a delimited text is laid out."""

    separator: str
    header: Header
    start: int  # the position after any comments at the top
    start_line: int


def layout_of(text: bytes, options: FileOptions) -> Layout:
    """Work out a text's layout from its first piece."""
    declared = _DECLARED.match(text)
    start = declared.end() if declared else 0
    found = _COMMENTS.match(text, start)
    # If every line starts with #, they are no comments.
    start = found.end() if found and _ANYTHING.search(text, found.end()) else start
    comments, body = text[:start].split(b"\n")[:-1], memoryview(text)[start:]
    separator = options.separator or (declared[1].decode() if declared else _separator(body))
    line, chosen = len(comments) + 1, options.header_row
    rows = _rows(body, separator, line, chosen or 0)

    at = len(comments) if chosen is None else chosen
    comment = comments[at - 1].strip() if 0 < at <= len(comments) else b""
    if comment.startswith(b"#") and rows:
        names = _names_in(comment, separator, at, options)
        if chosen or _names_the_columns(names, comment, separator, rows, options):
            return Layout(separator, named_by(names, rows, options), start, line)
    return Layout(separator, header_of(rows, options), start, line)


def _names_in(comment: bytes, separator: str, line: int, options: FileOptions) -> Row:
    """A comment's cells. The # is part of the first only if the request names that column."""
    whole, bare = (
        [cell.strip().strip('"') for cell in text.strip(" ").split(separator.strip(" ") or None)]
        for text in (comment.decode(), comment.decode().lstrip("#"))
    )
    return Row(line, whole if whole[0] in options.columns.named else bare or [""])


def _names_the_columns(
    names: Row, comment: bytes, separator: str, rows: list[Row], options: FileOptions
) -> bool:
    sought, first = options.columns.sought, rows[0]
    if not any(map(is_value, first.cells)) or not set(sought).isdisjoint(first.cells):
        return False  # the header is still to come
    if not first.width <= len(names.cells) or names.width > len(first.cells):
        return False
    # Any two words would do for two columns, which need no names, so prose is left alone.
    is_prose = separator == " " or f"{separator} ".encode() in comment
    return has_any(names, sought) or (
        not any(map(is_value, names.cells)) and (names.width > 2 or not is_prose)
    )


def _head(text: memoryview, separator: str, line: int, first: int) -> Ints:
    for part in (text[:_HEAD_BYTES], text):
        records = scan(characters_of(part), ord(separator), line)[0]
        records = records[np.searchsorted(records[:, LINE], first) :]
        if len(records) >= SAMPLE_ROWS or len(part) == len(text):
            break
    return records[:HEAD_ROWS]


def _rows(text: memoryview, separator: str, line: int, first: int) -> list[Row]:
    records = _head(text, separator, line, first)
    found = zip(records[:, LINE].tolist(), cells_of(text, records, separator), strict=True)
    return head_of(Row(number, [cell.strip() for cell in cells]) for number, cells in found)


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
        sample = list(cells_of(text, records[-SAMPLE_ROWS:], separator))
    except GramfitError:
        return 0.0
    widths = list(map(len, sample)) if separator == " " else records[:, CELLS].tolist()
    width, rows = Counter(reversed(widths)).most_common(1)[0] if widths else (0, 0)
    if width < 2:
        return 0.0
    cells = [cell for row in sample for cell in row[:40]]
    values = sum(len(cell) + 1 for cell in cells if is_value(cell))
    return rows / len(widths) + values / sum(len(cell) + 1 for cell in cells)
