"""The files that a command names, with a progress bar once reading them takes a while."""

import io
import os
import stat
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

from gramfit.cli.failure import fail

_PATIENCE = 0.5


class _Counted(io.FileIO):
    done = 0

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        _Counted.done += count
        return count


def open_input(path: str) -> io.BufferedReader:
    """Open a file, or standard input for `-`."""
    if path == "-" and sys.stdin is None:
        fail("Standard input is closed.")
    try:
        raw = _Counted(sys.stdin.fileno(), closefd=False) if path == "-" else _Counted(path)
    except OSError as error:
        fail(f"{path}: {error.strerror}.")
    return io.BufferedReader(raw, 2**16)


def is_regular(file: IO[bytes]) -> bool:
    """Say whether a file is on disk, and not a pipe or a terminal."""
    return stat.S_ISREG(os.fstat(file.fileno()).st_mode)


@contextmanager
def progress(paths: Sequence[str]) -> Iterator[None]:
    """Show on a terminal how much of the files has been read, if that takes long."""
    finished = threading.Event()
    watcher = threading.Thread(target=_show, args=(paths, finished), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def _show(paths: Sequence[str], finished: threading.Event) -> None:
    if not sys.stderr.isatty() or finished.wait(_PATIENCE):
        return
    from rich import progress as bars
    from rich.console import Console

    total = sum(map(os.path.getsize, paths)) if all(map(os.path.isfile, paths)) else None
    columns = "Reading", bars.BarColumn(), bars.DownloadColumn(), bars.TimeRemainingColumn()
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=total)
        while not finished.wait(0.1):
            bar.update(task, completed=_Counted.done)
