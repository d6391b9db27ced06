"""Cuts a delimited text into chunks of whole rows, each row checked against the header."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Ints
from gramfit.errors import GramfitError
from gramfit.readers.byte_scan import characters_of
from gramfit.readers.cells.spelling import is_value
from gramfit.readers.cells.totals import LAST_ROWS, MOST_SUSPECTS, Suspect, summary_rows
from gramfit.readers.csv import records as csv_records
from gramfit.readers.csv.layout import Layout
from gramfit.readers.csv.records import CELLS, FILLED, LINE, START, STATE, STOP, cells_of
from gramfit.readers.header import nothing_left
from gramfit.readers.source import FileOptions
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits

# Found by its end, since a literal is what `re` searches for fastest.
_ENDS_IN_TOTAL = [re.compile(word + rb'[sS]?:?[ "]*[\n\t,;|]') for word in (b"otal", b"OTAL")]
_SAMPLE_ROWS = 6
_MOST_LOOKED_AT = 200
# Positions in a chunk are kept in 31 bits.
_LONGEST_TEXT = 2**29


class Text(NamedTuple):
    """Holds the bulk of a chunk."""

    content: bytes
    bounds: Ints  # (rows, 2): of records that are tidy


class Chunk(NamedTuple):
    """Holds what is known of a chunk's rows."""

    first_row: int
    lines: range | Ints
    sample: list[list[str]]  # the first few rows
    last: bool
    summary_rows: list[int]


def dumped(text: Text) -> bytes:
    """Return a chunk's bulk as bytes, to be kept on disk."""
    return b"".join((len(text.content).to_bytes(8), text.content, text.bounds.tobytes()))


def loaded(data: bytes) -> Text:
    """Undo `dumped`."""
    end = 8 + int.from_bytes(data[:8])
    return Text(data[8:end], np.frombuffer(data[end:], np.int64).reshape(-1, 2).copy())


def chunks_of(
    texts: Iterator[tuple[bytes, bool]], layout: Layout, options: FileOptions, limits: Limits
) -> Iterator[tuple[Text, Chunk]]:
    """Yield the table's rows. The texts begin at the layout's start, and end in a line end."""
    rest, line, rows, skipped = b"", layout.start_line, 0, 0
    footer, width = options.skip_footer or 0, len(layout.header.names)
    for piece, last in texts:
        text = rest + piece
        records, stop, next_line = csv_records.scan(
            characters_of(text), ord(layout.separator), line
        )
        reserve("records", 6 * (len(text) + records.nbytes + 24 * len(records) * width))
        records = records[np.searchsorted(records[:, LINE], layout.header.first_line) :]
        skipping = min((options.skip_rows or 0) - skipped, len(records))
        records, skipped = records[skipping:], skipped + skipping
        if last and stop < len(text):
            raise csv_records.unclosed_quote(next_line)
        # More than the footer waits, so that the last chunk has the table's last few rows.
        count = max(len(records) - footer - LAST_ROWS * (not last), 0)
        if last and not rows + count and skipped + len(records):
            raise nothing_left(options, skipped + len(records))
        if count < len(records):
            stop, next_line = records[count, [START, LINE]].tolist()
        rest, line, records = text[stop:], next_line, records[:count]
        if len(rest) > min(limits.max_body_bytes, _LONGEST_TEXT):
            what = f"The row or the quoted cell that begins in line {line} is very long"
            raise limits.exceeded(
                "max_body_bytes", what, "Check its line ends and quotes.", line=line
            )
        if count:
            chunk = Chunk(rows, _lines(records), [], last, [])
            if options.skip_footer != 0:
                chunk.summary_rows.extend(_summary_rows(text, records, layout.separator, chunk))
            chunk.sample.extend(cells_of(text, records[:_SAMPLE_ROWS], layout.separator))
            yield _tidied(text, records, layout, chunk, options), chunk
            rows += count


def _lines(records: Ints) -> range | Ints:
    lines = range(records.item(0, LINE), records.item(-1, LINE) + 1)
    return lines if len(lines) == len(records) else records[:, LINE].copy()


def _summary_rows(text: bytes, records: Ints, separator: str, chunk: Chunk) -> list[int]:
    start, stop = records.item(0, START), records.item(-1, STOP) + 1
    ending = range(max(len(records) - LAST_ROWS, 0), len(records)) if chunk.last else range(0)
    rows = set(ending)
    for pattern, letter in zip(_ENDS_IN_TOTAL, (b"l", b"L"), strict=True):
        found = pattern.finditer(text, start, stop) if text.find(letter, start) >= 0 else ()
        positions = [match.start() for match in islice(found, MOST_SUSPECTS)]
        rows.update((np.searchsorted(records[:, START], positions, "right") - 1).tolist())

    @cache
    def count(cell: str) -> int:
        ended = re.escape(cell.encode()) + rb'[ "]*[\n%s]' % re.escape(separator.encode())
        matches = re.compile(ended).finditer(text, start, stop)
        begins = f'\n "{separator}'.encode()
        return sum(text[match.start() - 1] in begins for match in islice(matches, MOST_SUSPECTS))

    ordered = sorted(rows)
    suspects = (
        Suspect(r, {"row": chunk.first_row + r, "line": int(chunk.lines[r])}, cells, r in ending)
        for r, cells in zip(ordered, cells_of(text, records[ordered], separator), strict=True)
    )
    return summary_rows(suspects, count)


def _tidied(text: bytes, records: Ints, layout: Layout, chunk: Chunk, options: FileOptions) -> Text:
    if b'"' in text:
        _refuse_swallowed_rows(text, records, layout)
    width, separator = len(layout.header.names), layout.separator
    if (
        separator != " "
        and records[:, STATE].max() != csv_records.UNTIDY
        and records[:, FILLED].max() <= width <= records[:, CELLS].min()
    ):
        return Text(text, records[:, START : STOP + 1].copy())
    reserve("rows", 250 * len(records))
    written = []
    found = zip(records[:, :LINE].tolist(), cells_of(text, records, separator), strict=True)
    for row, ((start, stop), cells) in enumerate(found):
        if len(cells) < width or not _are_notes(cells[width:], layout):
            raise _uneven(len(cells), layout, chunk, row, options)
        written.append(csv_records.rewritten(text[start:stop], cells[:width], separator))
    edges = np.cumsum([0, *map(len, written)])
    return Text(b"".join(written), np.column_stack([edges[:-1], edges[1:] - 1]))


def _refuse_swallowed_rows(text: bytes, records: Ints, layout: Layout) -> None:
    """Two stray quotes, such as ditto marks, make one valid cell of the rows between them."""
    gaps = np.flatnonzero(np.diff(records[:, LINE], append=0) != 1)[:_MOST_LOOKED_AT]
    for start, stop, line in records[gaps, : LINE + 1].tolist():
        if text.find(b"\n", start, stop) >= 0:
            rows = [row.split(layout.separator) for row in text[start:stop].decode().split("\n")]
            width = len(layout.header.names)
            if all(len(row) == width and any(map(is_value, row)) for row in rows):
                raise csv_records.unclosed_quote(line)


def _are_notes(beside: list[str], layout: Layout) -> bool:
    """Say whether what stands to the right of the table can be left out."""
    if not "".join(beside).strip():
        return True
    return len(beside) <= layout.header.spare and not any(map(is_value, beside))


def _uneven(cells: int, layout: Layout, chunk: Chunk, row: int, given: FileOptions) -> GramfitError:
    """Advise only what would leave a table: a footer is never most of it."""
    header, line = layout.header, int(chunk.lines[row])
    width, above, from_end = len(header.names), chunk.first_row + row, len(chunk.lines) - row
    option, remedy = None, "Give it a separator for each empty cell."
    if cells > width:
        option = "separator"
        remedy = "Put quotes around a cell that holds the separator, or set separator."
        remedy += " If another line has the columns' names, set header_row." * (not above)
    elif not above and any(len(later) >= width for later in chunk.sample):
        option = "skip_rows"
        count = [len(later) >= width for later in chunk.sample].index(True)
        remedy += f" If it is no data, set skip_rows to {(given.skip_rows or 0) + count:,}."
    elif not above:
        option = "header_row"
        remedy += " If another line has the columns' names, set header_row."
    elif chunk.last and from_end <= max(above, LAST_ROWS):
        option = "skip_footer"
        count = (given.skip_footer or 0) + from_end
        remedy += f" If it begins a footer, set skip_footer to {count:,}."
    model = f"the header in line {header.line}" if header.line else "the first row"
    detail = (
        f"Line {line} has {cells:,} cell{'s' * (cells != 1)}, but {model} has {width:,}. {remedy}"
    )
    error = GramfitError("invalid_data", detail, row=above, line=line)
    return error.at(option=option) if option else error
