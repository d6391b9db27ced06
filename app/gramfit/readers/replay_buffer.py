"""Keeps the parts of a stream that may be asked for again: a few in memory, the rest on disk."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

from gramfit.readers.streams import Stream, temporary_file

_IN_MEMORY = 4


class ReplayBuffer[Bulk, Note]:
    """A part is its bulk, which can be written as bytes, and a small note that stays in memory."""

    def __init__(
        self,
        parts: Iterator[tuple[Bulk, Note]],
        cleanup: ExitStack,
        dump: Callable[[Bulk], Any],
        load: Callable[[bytes], Bulk],
        hold_all: bool = False,
    ) -> None:
        self._hold_all = hold_all
        self._parts, self._cleanup, self._dump, self._load = parts, cleanup, dump, load
        self._held: dict[int, tuple[Bulk, Note]] = {}
        self._spilled: dict[int, tuple[int, int, Note]] = {}
        self._file: Stream | None = None
        self._count = 0

    def get(self, index: int) -> tuple[Bulk, Note] | None:
        """Return a part, or None past the end. Parts are first asked for in order."""
        if index in self._spilled and self._file is not None:
            start, size, note = self._spilled[index]
            self._file.seek(start)
            return self._load(self._file.read(size)), note
        if index < self._count:
            return self._held[index]
        part = next(self._parts, None)
        if part is not None:
            self._count += 1
            self._keep(index, part)
        return part

    def release(self, index: int) -> None:
        """Forget a part."""
        if not self._hold_all:
            self._held.pop(index, None)
            self._spilled.pop(index, None)

    def _keep(self, index: int, part: tuple[Bulk, Note]) -> None:
        if self._hold_all or len(self._held) < _IN_MEMORY:
            self._held[index] = part
            return
        self._file = self._file or temporary_file(self._cleanup)
        start = self._file.seek(0, io.SEEK_END)
        self._spilled[index] = start, self._file.write(self._dump(part[0])), part[1]
