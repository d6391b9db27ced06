"""Cuts a delimited text into chunks of whole rows, each row checked against the header."""

import csv
from collections.abc import Iterator
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Ints
from gramfit.errors import GramfitError
from gramfit.readers.byte_scan import characters_of
from gramfit.readers.cells.totals import LAST_ROWS, refuse_labelled_totals
from gramfit.readers.csv import records as csv_records
from gramfit.readers.csv.layout import Layout, is_value
from gramfit.readers.csv.records import CELLS, FILLED, LINE, START, STATE, STOP, cells_of
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits

_SAMPLE_ROWS = 6
_MOST_LOOKED_AT = 200
# Positions in a chunk are kept in 31 bits.
_LONGEST_TEXT = 2**29


class Text(NamedTuple):
    content: bytes
    bounds: Ints  # (rows, 2): of records that are tidy


class Chunk(NamedTuple):
    first_row: int
    lines: range | Ints
    sample: list[list[str]]  # the first few rows
    last: bool


def dumped(text: Text) -> bytes:
    return b"".join((len(text.content).to_bytes(8), text.content, text.bounds.tobytes()))


def loaded(data: bytes) -> Text:
    end = 8 + int.from_bytes(data[:8])
    return Text(data[8:end], np.frombuffer(data[end:], np.int64).reshape(-1, 2).copy())


def chunks_of(
    texts: Iterator[tuple[bytes, bool]], layout: Layout, skip_footer: int | None, limits: Limits
) -> Iterator[tuple[Text, Chunk]]:
    """Each text ends in a line end if it is the last."""
    rest, line, rows, footer = b"", 1, 0, skip_footer or 0
    for piece, last in texts:
        text = rest + piece
        records, stop, next_line = csv_records.scan(
            characters_of(text), ord(layout.separator), line
        )
        reserve("records", 6 * (len(text) + records.nbytes + 24 * len(records) * len(layout.names)))
        records = records[np.searchsorted(records[:, LINE], layout.first_line) :]
        if last and stop < len(text):
            raise csv_records.unclosed_quote(next_line)
        # More than the footer waits, so that the last chunk has the table's last few rows.
        count = max(len(records) - footer - LAST_ROWS * (not last), 0)
        if count < len(records):
            stop, next_line = records[count, [START, LINE]].tolist()
        rest, line, records = text[stop:], next_line, records[:count]
        if len(rest) > min(limits.max_body_bytes, _LONGEST_TEXT):
            what = f"The row or the quoted cell that begins in line {line} is very long"
            raise limits.exceeded(
                "max_body_bytes", what, "Check its line ends and quotes.", line=line
            )
        if count:
            if skip_footer != 0:
                refuse_labelled_totals(text, records, layout.separator, rows, last)
            yield _chunk(text, records, layout, rows, last)
            rows += count


def _chunk(
    text: bytes, records: Ints, layout: Layout, first_row: int, last: bool
) -> tuple[Text, Chunk]:
    lines: range | Ints = range(records.item(0, LINE), records.item(-1, LINE) + 1)
    if len(lines) != len(records):
        lines = records[:, LINE].copy()
    if b'"' in text:
        _refuse_swallowed_rows(text, records, layout)
    tidy = (
        layout.separator != " "
        and records[:, STATE].max() != csv_records.UNTIDY
        and records[:, FILLED].max() <= len(layout.names) <= records[:, CELLS].min()
    )
    found = (
        Text(text, records[:, START : STOP + 1].copy())
        if tidy
        else _rewritten(text, records, layout, first_row)
    )
    sample = list(cells_of(text, records[:_SAMPLE_ROWS], layout.separator))
    return found, Chunk(first_row, lines, sample, last)


def _refuse_swallowed_rows(text: bytes, records: Ints, layout: Layout) -> None:
    """Two stray quotes, such as ditto marks, make one valid cell of the rows between them."""
    gaps = np.flatnonzero(np.diff(records[:, LINE], append=0) != 1)[:_MOST_LOOKED_AT]
    for start, stop, line in records[gaps, : LINE + 1].tolist():
        if text.find(b"\n", start, stop) >= 0:
            rows = [row.split(layout.separator) for row in text[start:stop].decode().split("\n")]
            if all(len(row) == len(layout.names) and any(map(is_value, row)) for row in rows):
                raise csv_records.unclosed_quote(line)


def _rewritten(text: bytes, records: Ints, layout: Layout, first_row: int) -> Text:
    width, written = len(layout.names), []
    reserve("rows", 250 * len(records))
    collector = SimpleNamespace(write=lambda line: written.append(line.encode()))
    write = csv.writer(collector, delimiter=layout.separator, lineterminator="\n").writerow
    for row, cells in enumerate(cells_of(text, records, layout.separator)):
        if len(cells) < width or not _are_notes(cells[width:], layout):
            place = first_row + row, int(records[row, LINE])
            raise _uneven(len(cells), layout, *place, from_end=len(records) - row)
        write(cells[:width])
    edges = np.cumsum([0, *map(len, written)])
    return Text(b"".join(written), np.column_stack([edges[:-1], edges[1:] - 1]))


def _are_notes(beside: list[str], layout: Layout) -> bool:
    """Whether what stands to the right of the table can be left out."""
    if layout.workbook or not "".join(beside).strip():
        return True
    return len(beside) <= layout.spare and not any(map(is_value, beside))


def _uneven(cells: int, layout: Layout, row: int, line: int, from_end: int) -> GramfitError:
    width = len(layout.names)
    model = f"the header in line {layout.header_line}" if layout.header_line else "the first row"
    option, remedy = (
        "separator",
        "Put quotes around a cell that holds the separator, or set separator.",
    )
    if cells < width:
        option = "skip_footer"
        remedy = (
            "Give it a separator for each empty cell. If it begins a footer, set skip_footer to "
            f"the number of rows in that ({from_end:,})."
        )
    elif not row:
        remedy += " If another line has the columns' names, set header_row."
    detail = (
        f"Line {line} has {cells:,} cell{'s' * (cells != 1)}, but {model} has {width:,}. {remedy}"
    )
    return GramfitError("invalid_data", detail, row=row, line=line, option=option)
