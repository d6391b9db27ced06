"""Cuts a delimited text into chunks of whole rows, each row checked against the header."""

import csv
import io
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from app.arrays import Ints
from app.errors import GramfitError
from app.job import reserve
from app.limits import Limits
from app.readers import csv_records
from app.readers.csv_layout import Layout
from app.readers.csv_records import CELLS, FILLED, LINE, START, STATE, STOP, cells_of
from app.readers.marks import characters_of
from app.readers.totals import refuse_labelled_totals

_SAMPLE_ROWS = 6


class Chunk(NamedTuple):
    """What goes with a text that a table library can read as it is."""

    first_row: int
    lines: range | Ints
    cells: int  # in each row, with any empty ones past the header's
    longest: int  # a row's bytes, at most
    several_lines: bool  # some cell has a line end in it
    sample: list[list[str]]
    last: bool


class Marks(NamedTuple):
    """Decimal conventions: that which each column is known to follow, and that to parse with."""

    shown: Mapping[str, int | None]
    parsed: int


def chunks_of(
    texts: Iterator[tuple[bytes, bool]], layout: Layout, skip_footer: int | None, limits: Limits
) -> Iterator[tuple[memoryview, Chunk]]:
    """Each text ends in a line end if it is the last."""
    rest, line, rows, footer = b"", 1, 0, skip_footer or 0
    for piece, last in texts:
        text = rest + piece
        records, stop, next_line = csv_records.scan(
            characters_of(text), ord(layout.separator), line
        )
        reserve("records", 2 * len(text) + records.nbytes)
        records = records[np.searchsorted(records[:, LINE], layout.first_line) :]
        if last and stop < len(text):
            raise csv_records.unclosed_quote(next_line)
        # One more than the footer waits, so that the last chunk has the table's last row.
        count = max(len(records) - footer - (not last), 0)
        if count < len(records):
            stop, next_line = records[count, [START, LINE]].tolist()
        rest, line, records = text[stop:], next_line, records[:count]
        if len(rest) > limits.max_body_bytes:
            what = f"The row or the quoted cell that begins in line {line} is very long"
            raise limits.exceeded(
                "max_body_bytes", what, "Check its line ends and quotes.", line=line
            )
        if count:
            if skip_footer != 0 and last:
                refuse_labelled_totals(text, records, layout.separator, rows)
            yield _chunk(text, records, layout, rows, last)
            rows += count


def _chunk(
    text: bytes, records: Ints, layout: Layout, first_row: int, last: bool
) -> tuple[memoryview, Chunk]:
    width, (start, _, first_line, cells, _, _) = len(layout.names), records[0].tolist()
    stop, last_line = records[-1, STOP : LINE + 1].tolist()
    lines: range | Ints = range(first_line, last_line + 1)
    if len(lines) != len(records):
        lines = records[:, LINE].copy()
    lengths = records[:, STOP] - records[:, START] + 1
    most_cells, most_filled, state = (
        int(records[:, field].max()) for field in (CELLS, FILLED, STATE)
    )
    body = memoryview(text)[start : stop + 1]
    blank = len(body) - int(lengths.sum())
    tidy = (
        layout.separator != " "
        and state != csv_records.UNTIDY
        and most_filled <= width <= records[:, CELLS].min() == most_cells
        # Between the rows there are only empty lines, which the library skips too.
        and (not blank or (not state and blank == last_line + 1 - first_line - len(records)))
    )
    longest = int(lengths.max())
    if not tidy:
        body, cells = _rewritten(text, records, layout, first_row), width
        longest = len(body)
    sample = list(cells_of(text, records[:_SAMPLE_ROWS], layout.separator))
    return body, Chunk(first_row, lines, cells, longest, bool(state), sample, last)


def _rewritten(text: bytes, records: Ints, layout: Layout, first_row: int) -> memoryview:
    width, result = len(layout.names), io.StringIO()
    write = csv.writer(result, delimiter=layout.separator, lineterminator="\n").writerow
    reserve("rows", 150 * len(records))
    for row, cells in enumerate(cells_of(text, records, layout.separator)):
        if len(cells) < width or "".join(cells[width:]).strip():
            place = first_row + row, int(records[row, LINE])
            raise _uneven(len(cells), layout, *place, from_end=len(records) - row)
        write(cells[:width])
    return memoryview(result.getvalue().encode())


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
