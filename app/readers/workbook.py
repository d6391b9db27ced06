"""A sheet of an Excel workbook, as delimited text."""

import io
import json
import os
import subprocess
import sys
import zipfile
import zlib
from contextlib import ExitStack, suppress
from typing import Any

from app.errors import GramfitError, listed, quoted, suggestion
from app.job import reserve
from app.limits import Limits
from app.readers.source import FileOptions
from app.readers.streams import Stream, opened, unreadable, whole

# A cell takes about as many bytes in memory as in XML, and the library holds it three times over.
_MEMORY_PER_BYTE = 6
_SPARE_MEMORY = 96 * 2**20


def sheet_as_text(
    stream: Stream, options: FileOptions, limits: Limits, cleanup: ExitStack
) -> Stream:
    data = whole(stream)
    memory = _SPARE_MEMORY + _MEMORY_PER_BYTE * _expanded_size(data, limits)
    reserve("workbook", memory)
    request = json.dumps([memory, options.sheet, options.sought[:20], options.decimal or "."])
    script = os.path.join(os.path.dirname(__file__), "workbook_export.py")
    process = cleanup.enter_context(
        subprocess.Popen(
            [sys.executable, "-P", script, request],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # What it has to say of a failure may quote the caller's data.
            stderr=subprocess.DEVNULL,
        )
    )
    cleanup.callback(process.kill)
    assert process.stdin is not None
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(data)
    output = _Output(process, limits)
    text = opened(io.BufferedReader(output), False, limits, "max_body_bytes")
    if answer := json.loads(text.readline()):
        raise _no_one_sheet(options.sheet, answer["found"], answer["sheets"])
    return text


def _expanded_size(data: memoryview, limits: Limits) -> int:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.check_size("max_body_bytes", size)
            # A member that is longer than it says fails its checksum.
            if archive.testzip() is None:
                return size
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError):
        pass
    raise _not_a_workbook()


def _not_a_workbook() -> GramfitError:
    return unreadable(
        "The body is not a valid xlsx workbook", "Save it as .xlsx, with no password."
    )


class _Output(io.RawIOBase):
    """Ends only if the process has written all of the sheet."""

    def __init__(self, process: Any, limits: Limits) -> None:
        self._process, self._limits = process, limits

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._process.stdout.readinto1(buffer)
        if count or not self._process.wait():
            return count
        if self._process.returncode == 1:
            raise _not_a_workbook()
        what, remedy = "The sheet spans too many cells", "Clear stray cells far from the table."
        raise self._limits.exceeded("max_body_bytes", what, remedy)


def _no_one_sheet(asked: str | None, found: list[str], sheets: list[str]) -> GramfitError:
    if asked is not None:
        detail = (
            f"There is no sheet {quoted(asked)}.{suggestion(asked, sheets)} The sheets are "
            f"{listed(sheets)}."
        )
        return GramfitError("invalid_option", detail, option="sheet")
    if not found:
        return GramfitError("no_rows", "The workbook is empty. Send a header and at least one row.")
    detail = f"The data could be in any of the sheets {listed(found)}. Name one with sheet."
    return GramfitError("invalid_data", detail, option="sheet")
