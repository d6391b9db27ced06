"""Finds the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gramfit.errors import GramfitError, quoted
from gramfit.readers.cells.spelling import Meaning, is_value, read_text
from gramfit.readers.names import folded
from gramfit.readers.source import FileOptions

# The header is among this many rows.
HEAD_ROWS = 100
SAMPLE_ROWS = 8
# What pandas calls a column that had no name.
_UNNAMED = re.compile(r"(Unnamed: [0-9.]+)?")
_HAS_DECIMALS = re.compile(r"[-+]?[0-9]*[.,][0-9]+([eE][-+]?[0-9]+)?").fullmatch


class Row(NamedTuple):
    """Holds one of a file's first rows that are not blank, with its cells stripped."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        """Return the cells that are not empty."""
        return [cell for cell in self.cells if cell]

    @property
    def width(self) -> int:
        """Return the number of cells, less the empty ones at the end."""
        return max((index for index, cell in enumerate(self.cells, 1) if cell), default=1)


class Header(NamedTuple):
    """Names a table's columns, and says where its rows begin."""

    names: list[str]
    hidden: tuple[str, ...]  # unnamed columns before the first that has a name: an index
    line: int  # 0 if there is none
    first_line: int  # where the data may begin
    spare: int = 0  # its empty cells after the last name

    def refuse_repeated(self, wanted: Iterable[str]) -> None:
        """Refuse to use a name that two columns have."""
        counts = Counter(self.names)
        for name in (name for name in wanted if counts[name] > 1):
            detail = (
                f"The header in line {self.line} has the name {quoted(name)} more than once. "
                "Rename one, or choose other columns with features."
            )
            raise GramfitError("invalid_data", detail, line=self.line).at(
                column=name, option="features"
            )


def head_of(rows: Iterable[Row]) -> list[Row]:
    """Take rows down to a few past the first with numbers, after which no header comes."""
    head, numeric = [], 0
    for row in rows:
        head.append(row)
        numeric = numeric + 1 if any(map(is_value, reversed(row.cells))) else 0
        if numeric > 2 * SAMPLE_ROWS:
            break
    return head


def header_of(rows: Sequence[Row], options: FileOptions) -> Header:
    """Find the header among `rows`, which begin at `header_row` if that is given."""
    if options.header_row and (not rows or rows[0].line != options.header_row):
        detail = f"Line {options.header_row} is blank, or far from the top. Lines count from 1."
        raise GramfitError("invalid_option", detail, option="header_row")
    if not rows:
        raise GramfitError("no_rows", "The file is empty. Send a header and at least one row.")
    if options.header_row is None:
        found, has_names = _found(rows, options.columns.sought)
    else:
        found, has_names = rows[0], options.header_row > 0
    below = rows[rows.index(found) + has_names :]
    if has_names:
        return named_by(found, below, options)
    width = max(row.width for row in below[options.skip_rows or 0 :][:SAMPLE_ROWS] or below)
    names = ["x"] if width == 2 else [f"x{i}" for i in range(1, width)]
    return Header([*names, "y"], (), 0, found.line)


def named_by(header: Row, below: Sequence[Row], options: FileOptions) -> Header:
    """Return the columns that a row names, given the rows below it."""
    first_line, cells = header.line + 1, header.cells[: header.width]
    while below and below[0].cells[0].startswith("#") and not _is_data(below[0], len(cells)):
        first_line, below = below[0].line + 1, below[1:]
    spare = len(header.cells) - len(cells)
    if _have_row_names(below[options.skip_rows or 0 :], len(header.cells)):
        cells = ["", *cells]
    unnamed = [bool(_UNNAMED.fullmatch(cell)) for cell in cells]
    names = [cell or f"column {i}" for i, cell in enumerate(cells, 1)]
    hidden = tuple(names[: [*unnamed, False].index(False)])
    return Header(names, hidden, header.line, first_line, spare)


def has_any(row: Row, names: Sequence[str]) -> bool:
    """Say whether a row has one of the names, in any letter case."""
    return not {*map(folded, names)}.isdisjoint(map(folded, row.cells))


def _is_data(row: Row, width: int) -> bool:
    return len(row.cells) >= width and any(map(is_value, row.cells))


def _have_row_names(rows: Sequence[Row], width: int) -> bool:
    """R's write.table gives each row its own name, and the header no cell for them."""
    names = {row.cells[0] for row in rows}
    if not rows or len(names) < len(rows) or any(len(row.cells) != width + 1 for row in rows):
        return False
    # With an empty last cell, each row may just as well end in a separator.
    return any(row.cells[-1] for row in rows)


def _found(rows: Sequence[Row], sought: Sequence[str]) -> tuple[Row, bool]:
    """Return the header, or else the first row of data, and which of the two it is."""
    widths = Counter(len(row.filled) for row in reversed(rows) if len(row.filled) > 1)
    width = widths.most_common(1)[0][0] if widths else 1
    wide = [row for row in rows if len(row.filled) >= min(width, 2)] or list(rows)
    data = next((row for row in wide if _only_values(row, width)), None)
    above = [row for row in wide if data is None or row.line <= data.line]
    # In another letter case, a name may be a cell of the data, as Y is for yes.
    named = [row for row in above if not set(sought).isdisjoint(row.cells)] or [
        row for row in above if has_any(row, sought) and not any(map(is_value, row.cells))
    ][:1]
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
            "set header_row to 0 to call the last column y and the others x1, x2 and so on. If "
            f"these are the names, set header_row to {first.line}."
        )
        raise GramfitError("invalid_data", detail, line=first.line, option="header_row")
    at = rows.index(first)
    _refuse_numbered_columns(first, rows[at + 1 :])
    # Rows with a gap are no titles.
    while at and len(rows[at - 1].cells) >= width and all(map(_could_be_value, rows[at - 1].cells)):
        at -= 1
    return rows[at], False


def _refuse_numbered_columns(first: Row, below: Sequence[Row]) -> None:
    """pandas calls columns that have no names 0 and 1, which could be a point too."""
    if first.filled != ["0", "1"] or not below:
        return
    for position in (index for index, cell in enumerate(first.cells) if cell):
        cells = [cell for row in below for cell in row.cells[position : position + 1] if cell]
        if cells and all(map(_HAS_DECIMALS, cells)):
            detail = (
                f"Line {first.line} can be the point (0, 1), or the names that pandas gives two "
                f"columns. If it is names, set header_row to {first.line} and target to 1. If it "
                "is data, set header_row to 0."
            )
            raise GramfitError("invalid_data", detail, line=first.line, option="header_row")


def _could_be_value(cell: str) -> bool:
    return read_text(cell).meaning is not Meaning.TEXT


def _only_values(row: Row, width: int) -> bool:
    return len(row.filled) >= width and all(map(is_value, row.filled))


def nothing_left(options: FileOptions, rows: int) -> GramfitError:
    """Return the refusal of a file whose `rows` rows have all been skipped."""
    option = "skip_footer" if options.skip_footer else "skip_rows"
    detail = f"{option} leaves out all {rows:,} rows under the header. Give a smaller number."
    return GramfitError("no_rows", detail, option=option)
