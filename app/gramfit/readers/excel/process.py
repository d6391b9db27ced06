"""A sheet of an Excel workbook, as delimited text."""

import atexit
import io
import json
import os
import subprocess
import sys
import zipfile
import zlib
from contextlib import ExitStack, suppress
from queue import Empty, Full, Queue
from typing import Any

from gramfit.errors import GramfitError, listed, quoted, suggestion
from gramfit.readers.excel.export import END
from gramfit.readers.source import FileOptions
from gramfit.readers.streams import Stream, opened, unreadable, whole
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits

# A cell takes about as many bytes in memory as in XML, and the library holds it three times over.
_MEMORY_PER_BYTE = 6
_SPARE_MEMORY = 96 * 2**20
# Starting a process takes far longer than a small sheet, so one that has held little is kept.
_SMALL = 2**22
_WAITING: Queue[Any] = Queue(1)


def sheet_as_text(
    stream: Stream, options: FileOptions, limits: Limits, cleanup: ExitStack
) -> Stream:
    data = whole(stream)
    size = _expanded_size(data, limits)
    memory = _SPARE_MEMORY + _MEMORY_PER_BYTE * size
    reserve("workbook", memory)
    request = [memory, len(data), options.sheet, options.sought[:20], options.decimal or "."]
    process = _exporter()
    output = _Output(process, limits)
    cleanup.callback(lambda: _put_by(process) if output.ended and size < _SMALL else _stop(process))
    with suppress(BrokenPipeError):
        process.stdin.writelines([json.dumps(request).encode(), b"\n", data])
        process.stdin.flush()
    text = opened(io.BufferedReader(output), False, limits, "max_body_bytes")
    if answer := json.loads(text.readline()):
        raise _no_one_sheet(options.sheet, answer["found"], answer["sheets"])
    return text


def _exporter() -> Any:
    with suppress(Empty):
        if (process := _WAITING.get_nowait()).poll() is None:
            return process
        _stop(process)
    script = os.path.join(os.path.dirname(__file__), "export.py")
    return subprocess.Popen(
        [sys.executable, "-P", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # What it has to say of a failure may quote the caller's data.
        stderr=subprocess.DEVNULL,
    )


def _put_by(process: Any) -> None:
    try:
        _WAITING.put_nowait(process)
    except Full:
        _stop(process)


def _stop(process: Any) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


@atexit.register
def _stop_waiting() -> None:
    with suppress(Empty):
        _stop(_WAITING.get_nowait())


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
        self.ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self.ended:
            return 0
        count: int = self._process.stdout.readinto1(buffer)
        if count:
            self.ended = buffer[count - 1] == END[0]
            return count - 1 if self.ended else count
        if self._process.wait() == 1:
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
