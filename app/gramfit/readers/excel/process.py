"""Reads a workbook's sheet in another process, which `export.py` is the program of."""

import atexit
import io
import os
import signal
import subprocess
import sys
import zipfile
import zlib
from contextlib import suppress
from queue import Empty, Full, Queue
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from gramfit.arrays import Floats, Ints
from gramfit.errors import GramfitError, listed, quoted, suggestion
from gramfit.readers.source import FileOptions
from gramfit.readers.streams import Stream, unreadable, whole
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits

Area = tuple[slice, slice]

# A cell takes about as many bytes in memory as in XML, and the library holds it three times over.
_MEMORY_PER_BYTE = 6
# The same cells take up to this many times the bytes in XML that they do in an xls file.
_XML_PER_BINARY_BYTE = 5
_SPARE_MEMORY = 96 * 2**20
# Starting a process takes far longer than a small sheet, so one that has held little is kept.
_SMALL = 2**22
_WAITING: Queue[Any] = Queue(1)


class Sheet(NamedTuple):
    """The rectangle of a sheet that has cells. Positions count from its `corner`."""

    corner: tuple[int, int]
    numbers: Floats  # (rows, columns), NaN for any other cell
    codes: NDArray[np.int32]  # the same shape: indices into `texts`, or -1
    texts: list[str]
    merged: list[Area]
    uncalculated: Ints  # (any, 2): the row and column of each formula that has no value


def sheet_of(stream: Stream, options: FileOptions, limits: Limits) -> Sheet:
    """Read the sheet that the options name, or else the one that has the sought column."""
    data = whole(stream)
    size = _expanded_size(data, limits)
    memory = _SPARE_MEMORY + _MEMORY_PER_BYTE * size
    reserve("workbook", memory)
    request = [memory, len(data), options.sheet, options.columns.sought[:20]]
    process, reusable = _exporter(), False
    try:
        with suppress(BrokenPipeError):
            process.stdin.writelines([orjson.dumps(request), b"\n", data])
            process.stdin.flush()
        if not (line := process.stdout.readline()).endswith(b"\n"):
            raise _failure(process, limits)
        notes = orjson.loads(line)
        sheet = _received(process, notes, limits) if "shape" in notes else None
        reusable = size < _SMALL
    finally:
        (_put_by if reusable else _stop)(process)
    if sheet is None:
        raise _no_one_sheet(
            None if notes["empty"] else options.sheet, notes["found"], notes["sheets"]
        )
    return sheet


def _received(process: Any, notes: dict[str, Any], limits: Limits) -> Sheet:
    numbers, codes = np.empty(notes["shape"]), np.empty(notes["shape"], np.int32)
    for cells in (numbers, codes):
        if process.stdout.readinto(cells.data.cast("B")) < cells.nbytes:
            raise _failure(process, limits)
    top, left = notes["corner"]
    merged = [
        (slice(row - top, bottom - top + 1), slice(column - left, right - left + 1))
        for (row, column), (bottom, right) in notes["merged"]
        if row >= top and column >= left
    ]
    uncalculated = np.array(notes["uncalculated"], np.int64).reshape(-1, 2) - (top, left)
    return Sheet((top, left), numbers, codes, notes["texts"], merged, uncalculated)


def _failure(process: Any, limits: Limits) -> GramfitError:
    if process.wait() == 1:
        return not_a_workbook()
    # A sheet that is too large makes it abort. These signals come from outside.
    if process.returncode in (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT):
        detail = "The service's reader of workbooks was stopped. Try again shortly."
        return GramfitError("overloaded", detail)
    what, remedy = "The sheet spans too many cells", "Clear stray cells far from the table."
    return limits.exceeded("max_body_bytes", what, remedy)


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
    if bytes(data[:2]) != b"PK":
        return _XML_PER_BINARY_BYTE * len(data)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.check_size("max_body_bytes", size)
            # A member that is longer than it says fails its checksum.
            if archive.testzip() is None:
                return size
    except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError:
        pass
    raise not_a_workbook()


def not_a_workbook() -> GramfitError:
    """Return the refusal of a workbook that is damaged or locked."""
    return unreadable("The body is not a valid workbook", "Save it as .xlsx, with no password.")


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
