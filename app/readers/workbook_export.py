"""Writes one sheet of the workbook on standard input as CSV. This runs as a process of its own.

The library holds a sheet as a full rectangle, so two far corners can ask for any amount of memory,
and it aborts when it gets none. Standard output starts with a line of JSON: {} or a refusal.
"""

import csv
import io
import re
import sys
from contextlib import suppress
from typing import Any

import orjson
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

# After a number such as 1.125, so that it cannot be taken for 1125. It is no part of a label.
CERTAIN = "e+000"
_THREE_DECIMALS = re.compile(r"\.[0-9]{3}(?=,)")
_HEAD_ROWS = 100
# Status 1 is for a damaged workbook. Any other, or a signal, is for a lack of memory.
_TOO_LARGE = 3


def _numbers(cells: list[Any]) -> str:
    """By way of JSON, whose writer is many times faster at floats."""
    text = (orjson.dumps(cells).decode()[1:-1] + ",").replace(".0,", ",")
    return _THREE_DECIMALS.sub(rf"\g<0>{CERTAIN}", text)[:-1]


def _spelled(cell: Any, decimal: str) -> Any:
    if type(cell) is float:
        return _numbers([cell]).replace(".", decimal)
    if type(cell) is str:
        # So that a line's number is its row's.
        return cell.replace("\r", "").replace("\n", " ")
    if type(cell) is CellError:
        return cell.value
    return str(cell).lower() if type(cell) is bool else cell


def _candidates(workbook: Any, sought: list[str]) -> list[Any]:
    """The visible sheets that have a sought column or, if none has, those that have anything."""
    shown = [
        workbook.get_sheet_by_name(sheet.name)
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    filled = [sheet for sheet in shown if sheet.start is not None]
    named = [
        sheet
        for sheet in filled
        if any(
            str(_spelled(cell, ".")).strip() in sought
            for row in sheet.to_python(nrows=_HEAD_ROWS)
            for cell in row
        )
    ]
    return named or filled


def main(memory: int, sheet: str | None, sought: list[str], decimal: str) -> None:
    with suppress(ImportError, ValueError):  # not every system has this limit
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    output = io.TextIOWrapper(sys.stdout.buffer, "utf-8", "replace", newline="")
    file = io.BytesIO(sys.stdin.buffer.read())
    workbook = CalamineWorkbook.from_filelike(file)
    names = workbook.sheet_names
    if sheet is not None and sheet not in names and sheet in map(str, range(1, len(names) + 1)):
        sheet = names[int(sheet) - 1]
    if sheet is None:
        found = _candidates(workbook, sought)
    else:
        found = [workbook.get_sheet_by_name(sheet)] if sheet in names else []
    if len(found) != 1:
        print(
            orjson.dumps({"found": [one.name for one in found], "sheets": names}).decode(),
            file=output,
        )
    else:
        print("{}", file=output)
        rows = found[0].iter_rows(preserve_errors=True) if found[0].start is not None else ()
        write = csv.writer(output, lineterminator="\n").writerow
        for row in rows:
            if decimal == "." and set(map(type, row)) == {float}:
                output.write(_numbers(row) + "\n")
            else:
                write([_spelled(cell, decimal) for cell in row])
    output.flush()


if __name__ == "__main__":
    try:
        main(*orjson.loads(sys.argv[1]))
    except (MemoryError, CalamineError) as error:
        too_large = isinstance(error, MemoryError) or "limit exceeded" in str(error)
        sys.exit(_TOO_LARGE if too_large else 1)
