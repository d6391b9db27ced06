"""Writes sheets of workbooks as tab-separated text. This runs as a process of its own.

The library holds a sheet as a full rectangle, so two far corners can ask for any amount of memory,
and it aborts when it gets none. A request is a line of JSON and then the workbook. Its answer is a
line of JSON, {} or a refusal, then the rows, then END.
"""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import orjson
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

END = b"\0"
# After a number such as 1.125, so that it cannot be taken for 1125. It is no part of a label.
CERTAIN = "e+000"
_THREE_DECIMALS = re.compile(rb"\.[0-9]{3}(?=,)")
_ESCAPE = re.compile(rb"\\(?:u....|.)")
# JSON has no raw control characters, so these can stand for a quote and mark where texts go.
_QUOTE, _TEXT = b"\1", b"\2"
# Any other is a space, so that a line's number is its row's.
_UNESCAPED = {rb"\"": _QUOTE, rb"\\": b"\\", rb"\t": b"\t", rb"\r": b""}
_HEAD_ROWS = 100
_CELLS_AT_A_TIME = 20_000
# Status 1 is for a damaged workbook. Any other, or a signal, is for a lack of memory.
_TOO_LARGE = 3


def _lines(rows: list[list[Any]], decimal: str) -> bytes:
    """By way of JSON, whose writer is many times faster than the csv module's."""
    text = orjson.dumps(rows, lambda cell: cell.value if type(cell) is CellError else str(cell))
    parts = _ESCAPE.sub(lambda found: _UNESCAPED.get(found[0], b" "), text[2:-1]).split(b'"')
    bare = _TEXT.join(parts[::2]).replace(b"]", b",]").replace(b".0,", b",")
    bare = _THREE_DECIMALS.sub(rb"\g<0>" + CERTAIN.encode(), bare)
    bare = bare.replace(b",],[", b"\n").replace(b",]", b"\n")
    parts[::2] = bare.translate(bytes.maketrans(b",.", b"\t" + decimal.encode())).split(_TEXT)
    return b'"'.join(parts).replace(b'""', b"").replace(_QUOTE, b'""')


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
    sought = [*sought, *(f"{name}.0" for name in sought)]
    named = [
        sheet
        for sheet in filled
        if any(
            str(cell).strip().replace("\n", " ") in sought
            for row in sheet.to_python(nrows=_HEAD_ROWS)
            for cell in row
        )
    ]
    return named or filled


def _answer(
    file: io.BytesIO, sheet: str | None, sought: list[str], decimal: str
) -> Iterator[bytes]:
    workbook = CalamineWorkbook.from_filelike(file)
    names = workbook.sheet_names
    if sheet is not None and sheet not in names and sheet in map(str, range(1, len(names) + 1)):
        sheet = names[int(sheet) - 1]
    if sheet is None:
        found = _candidates(workbook, sought)
    else:
        found = [workbook.get_sheet_by_name(sheet)] if sheet in names else []
    if len(found) != 1:
        yield orjson.dumps({"found": [one.name for one in found], "sheets": names}) + b"\n"
        return
    yield b"{}\n"
    if found[0].start is not None:
        rows = found[0].iter_rows(preserve_errors=True)
        while some := list(islice(rows, _CELLS_AT_A_TIME // found[0].width + 1)):
            yield _lines(some, decimal)


def _limit_memory(memory: int) -> None:
    with suppress(ImportError, ValueError):  # not every system has this limit
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        most = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (memory, most))


def main() -> None:
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    for line in requests:
        memory, size, *options = orjson.loads(line)
        _limit_memory(memory)
        answers.writelines(_answer(io.BytesIO(requests.read(size)), *options))
        answers.write(END)
        answers.flush()


if __name__ == "__main__":
    try:
        main()
    except (MemoryError, CalamineError) as error:
        too_large = isinstance(error, MemoryError) or "limit exceeded" in str(error)
        sys.exit(_TOO_LARGE if too_large else 1)
