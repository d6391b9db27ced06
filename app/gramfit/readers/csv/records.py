"""Finds the records of a delimited text, so that each row has a line and a count of cells."""

import re
from collections.abc import Iterator
from functools import cache

import numpy as np

from gramfit.arrays import Ints
from gramfit.errors import GramfitError
from gramfit.readers.byte_scan import NEWLINE, QUOTE, SPACE, SPAN, Bytes, matches, occurrences, ones
from gramfit.runtime.jit import helper, kernel

# FILLED is CELLS less the empty ones at the end. In a TIDY record, quotes are whole cells' ends.
START, STOP, LINE, CELLS, FILLED, STATE = range(6)
TIDY, UNTIDY = range(2)


@helper
def _filled(text: Bytes, start: int, stop: int, cells: int, separator: int) -> int:
    while stop > start and (text[stop - 1] == separator or text[stop - 1] <= SPACE):
        cells, stop = cells - (text[stop - 1] == separator), stop - 1
    for at in range(start, stop):
        if text[at] != separator and text[at] != QUOTE and text[at] > SPACE:
            return cells
    return 0


@kernel
def scan(text: Bytes, separator: int, first_line: int) -> tuple[Ints, int, int]:
    """Return the whole records that are not blank, and the position and line of what follows."""
    records = np.empty((min(occurrences(text, NEWLINE), len(text) // 2), 6), np.int64)
    count = start = before = at_start = at_quote = 0
    line = start_line = first_line
    quoted, closed, state = False, -2, TIDY
    for offset in range(0, len(text), SPAN):
        separators = matches(text, offset, separator)
        marks = matches(text, offset, QUOTE) | matches(text, offset, NEWLINE)
        while marks:
            below = (marks - 1) & ~marks
            marks &= marks - 1
            at, seen = offset + ones(below), before + ones(separators & below)
            if text[at] == NEWLINE:
                line += 1
                if quoted:
                    continue
                cells = seen - at_start + 1
                last = text[at - 1] if at > start else SPACE
                plain = last > QUOTE and last != separator
                filled = cells if plain else _filled(text, start, at, cells, separator)
                if filled:
                    records[count, START], records[count, STOP] = start, at
                    records[count, LINE], records[count, STATE] = start_line, state
                    records[count, CELLS], records[count, FILLED] = cells, filled
                    count += 1
                start, start_line, at_start, state = at + 1, line, seen, TIDY
            elif quoted:
                quoted, closed, at_start = False, at, at_start + seen - at_quote
                after = text[at + 1] if at + 1 < len(text) else NEWLINE
                if after != separator and after != NEWLINE and after != QUOTE:
                    state = UNTIDY
            else:
                # Anywhere but at the start of a cell, a quote is an inch mark.
                cell = at
                while cell > start and text[cell - 1] == SPACE and separator != SPACE:
                    cell -= 1
                quoted = cell == start or text[cell - 1] == separator or closed == at - 1
                at_quote = seen
                if (quoted and cell < at) or (not quoted and text[at - 1] == QUOTE):
                    state = UNTIDY
        before += ones(separators)
    return records[:count], start, start_line


@cache
def _cell_pattern(separator: str) -> re.Pattern[str]:
    """Its groups are a cell's opening quote, its quoted text, and whatever is not quoted."""
    mark = re.escape(separator)
    return re.compile(f'{mark} *+(?:(")((?:[^"]|"")*+)")?([^{mark}]*+)')


def _parts(record: str, separator: str) -> list[tuple[str, str, str]]:
    # With a separator in front, an empty first cell is matched like any other.
    return _cell_pattern(separator).findall(separator + record.strip(" "))


def cells_of(text: bytes | memoryview, records: Ints, separator: str) -> Iterator[list[str]]:
    """Yield each record's cells. This is slow, and can read any record."""
    for start, stop, line in records[:, : LINE + 1].tolist():
        record = str(text[start:stop], "utf-8")
        if '"' not in record:
            cells = [cell.lstrip(" ") for cell in record.strip(" ").split(separator)]
            yield [cell for cell in cells if cell] if separator == " " else cells
            continue
        parts = _parts(record, separator)
        # Text after a closing quote, lines later, means that a stray quote has swallowed rows.
        if "\n" in record and any(quote and rest.strip() for quote, _, rest in parts):
            raise unclosed_quote(line)
        yield [inside.replace('""', '"') + rest for _, inside, rest in parts]


def rewritten(record: bytes, cells: list[str], separator: str) -> bytes:
    """Write a record's cells as a tidy line. Quotes stay, since they tell "NA" from NA."""
    if b'"' in record:
        cells = [
            '"' + cell.replace('"', '""') + '"' if quote or '"' in cell else cell
            for cell, (quote, _, _) in zip(cells, _parts(record.decode(), separator), strict=False)
        ]
    return f"{separator.join(cells)}\n".encode()


def unclosed_quote(line: int) -> GramfitError:
    """Return the refusal of a quote that swallows the rows after it."""
    detail = (
        f"A quote in line {line} is not closed where its cell ends. Close it, or remove it. "
        'A quote within a quoted cell is written twice: "5"" pipe".'
    )
    return GramfitError("invalid_data", detail, line=line)
