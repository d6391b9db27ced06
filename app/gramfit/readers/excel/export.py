"""Hands a workbook's sheet to the service as arrays. This runs as a process of its own.

The library holds a sheet as a full rectangle, so two far corners can ask for any amount of memory,
and it aborts when it gets none. The process imports nothing of gramfit, NumPy or Arrow, which
keeps it small and quick to start.

A request is a line of JSON and then the workbook. Its answer is a line of JSON and then, unless
that is a refusal, two arrays with an entry for each cell, row by row: float64 numbers that are NaN
for any other cell, and int32 indices into `texts` that are -1 for any other cell.
"""

import io
import math
import posixpath
import re
import sys
import zipfile
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any
from xml.etree import ElementTree

import orjson
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

Position = tuple[int, int]  # row and column, from 0

_HEAD_ROWS = 100
_CELLS_AT_A_TIME = 20_000
# Status 1 is for a damaged workbook. Any other, or a signal, is for a lack of memory.
_TOO_LARGE = 3
# A cell with a formula: its column, its row, its other attributes and the value saved with it.
_FORMULA = re.compile(
    rb'<c r="([A-Z]{1,3})([0-9]+)"([^<>]*)>\s*<f[^<]*(?:</f>)?\s*(?:<v>([^<]*)</v>)?'
)
_ODF_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def _candidates(workbook: Any, sought: list[str]) -> list[Any]:
    """The visible sheets that have a sought column or, if none has, those that have anything."""
    shown = [
        workbook.get_sheet_by_name(sheet.name)
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    filled = [sheet for sheet in shown if sheet.start is not None]
    if len(filled) < 2:
        return filled
    # A year in the header is a float.
    wanted = {*sought, *(f"{name}.0" for name in sought)}
    heads = [
        {_text(cell).strip() for row in sheet.to_python(nrows=_HEAD_ROWS) for cell in row}
        for sheet in filled
    ]
    for fold in (str, str.casefold):
        names = set(map(fold, wanted))
        if named := [
            s for s, head in zip(filled, heads, strict=True) if names & {*map(fold, head)}
        ]:
            return named
    return filled


def _text(cell: Any) -> str:
    if type(cell) is CellError:
        return cell.value
    return str(cell).lower() if type(cell) is bool else " ".join(str(cell).splitlines())


def _arrays(sheet: Any) -> tuple[array[float], array[int], list[str]]:
    numbers, codes = array("d"), array("i")
    texts: dict[str, int] = {}
    rows = sheet.iter_rows(preserve_errors=True, empty_as_none=True)
    rows = islice(rows, sheet.start[0], None)
    while cells := list(chain.from_iterable(islice(rows, _CELLS_AT_A_TIME // sheet.width + 1))):
        some = array("i", [-1]) * len(cells)
        for at in [at for at, cell in enumerate(cells) if type(cell) is not float]:
            if type(cell := cells[at]) is not int:
                cells[at] = math.nan
                if cell is not None and (text := _text(cell)).strip():
                    some[at] = texts.setdefault(text, len(texts))
        numbers.fromlist(cells)
        codes.extend(some)
    return numbers, codes, list(texts)


def _uncalculated(archive: zipfile.ZipFile, sheet: str) -> list[Position]:
    """A program that writes formulas saves no value, or saves 0 and asks for a calculation."""
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    own = next(found for found in workbook.iterfind(".//{*}sheet") if found.get("name") == sheet)
    link = next(value for key, value in own.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(found.attrib["Target"] for found in links if found.get("Id") == link)
    text = archive.read(posixpath.join("/xl", target).lstrip("/"))
    is_stale = any(c.get("fullCalcOnLoad") in ("1", "true") for c in workbook.iterfind("{*}calcPr"))

    columns: dict[bytes, list[tuple[int, bytes | None]]] = defaultdict(list)
    for found in _FORMULA.finditer(text) if b"<f" in text else ():
        # A formula may give an empty text.
        value = found[4] or (b"" if b't="str"' in found[3] else None)
        columns[found[1]].append((int(found[2]) - 1, value))
    positions = []
    for letters, cells in columns.items():
        column = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters))) - 1
        all_zero = is_stale and all(value in (b"0", None) for _, value in cells)
        positions += [(row, column) for row, value in cells if all_zero or value is None]
    return positions


def _spanned(archive: zipfile.ZipFile, sheet: str) -> Iterator[tuple[Position, Position]]:
    """The merged cells of an OpenDocument sheet, which the library does not report."""
    text = archive.read("content.xml")
    tables = ElementTree.fromstring(text).iter(f"{_ODF_TABLE}table") if b"-spanned" in text else ()

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODF_TABLE}number-{what}", 1))

    row = 0
    for table in (table for table in tables if table.get(f"{_ODF_TABLE}name") == sheet):
        for line in table.iter(f"{_ODF_TABLE}table-row"):
            column = 0
            for cell in line:
                down, across = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                if down * across > 1:
                    yield (row, column), (row + down - 1, column + across - 1)
                column += count(cell, "columns-repeated")
            row += count(line, "rows-repeated")


def _answer(file: io.BytesIO, name: str | None, sought: list[str]) -> list[Any]:
    workbook = CalamineWorkbook.from_filelike(file)
    names = workbook.sheet_names
    if name is not None and name not in names and name in map(str, range(1, len(names) + 1)):
        name = names[int(name) - 1]
    if name is None:
        found = _candidates(workbook, sought)
    else:
        found = [workbook.get_sheet_by_name(name)] if name in names else []
    if len(found) != 1 or found[0].start is None:
        several = [one.name for one in found if one.start is not None]
        return [orjson.dumps({"found": several, "sheets": names, "empty": len(found) == 1}), b"\n"]
    [sheet] = found
    numbers, codes, texts = _arrays(sheet)
    archive = zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None
    is_xlsx = archive is not None and "xl/workbook.xml" in archive.namelist()
    try:
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        merged = list(_spanned(archive, sheet.name)) if archive else []
    notes = {
        "corner": sheet.start,
        "shape": [len(codes) // sheet.width, sheet.width],
        "texts": texts,
        "merged": merged,
        "uncalculated": _uncalculated(archive, sheet.name) if archive and is_xlsx else [],
    }
    return [orjson.dumps(notes), b"\n", numbers, codes]


def _limit_memory(memory: int) -> None:
    with suppress(ImportError, ValueError):  # not every system has this limit
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        most = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (memory, most))


def main() -> None:
    """Answer requests until the service closes the pipe."""
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    for line in requests:
        memory, size, *options = orjson.loads(line)
        _limit_memory(memory)
        answers.writelines(_answer(io.BytesIO(requests.read(size)), *options))
        answers.flush()


if __name__ == "__main__":
    try:
        main()
    except (MemoryError, CalamineError) as error:
        too_large = isinstance(error, MemoryError) or "limit exceeded" in str(error)
        sys.exit(_TOO_LARGE if too_large else 1)
