"""Keeps a table's rows for further passes: in memory while they are few, and else on disk."""

import io
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

from gramfit.model.selection import Selected
from gramfit.runtime.job import raise_if_cancelled, reserve
from gramfit.table import Block, Blocks, TimeUnit

# Up to this many values are held in memory.
HELD_VALUES = 2**23


class Spool:
    """Selected rows, which can be iterated any number of times until the spool is closed."""

    def __init__(self) -> None:
        self._held: list[Selected] = []
        self._values = 0
        self._file: IO[bytes] | None = None
        self._starts: list[int] = []

    def add(self, selected: Selected) -> None:
        """Keep the next block."""
        if selected.rows is None:
            return
        self._values += selected.rows.values.size + selected.rows.codes.size
        if self._values <= HELD_VALUES:
            reserve("kept", 24 * self._values)
            self._held.append(selected)
            return
        # The file has no name, so nothing but this object can ever write what is unpickled.
        self._file = self._file or tempfile.TemporaryFile(prefix="gramfit-")  # noqa: SIM115
        self._starts.append(self._file.seek(0, io.SEEK_END))
        pickle.dump(selected, self._file, protocol=4)

    def __iter__(self) -> Iterator[Selected]:
        yield from self._held
        for start in self._starts:
            assert self._file is not None
            raise_if_cancelled()
            self._file.seek(start)
            yield pickle.load(self._file)

    def close(self) -> None:
        """Let go of the rows."""
        self._held, self._starts = [], []
        if self._file is not None:
            self._file.close()


class Remembered:
    """A stream that can be read again if it turns out to be a single block, as most are."""

    def __init__(self, table: Blocks) -> None:
        self._table = table
        self._only: Block | None = None

    @property
    def rereadable(self) -> bool:
        """Say whether `blocks` may be called again, for the same columns."""
        return self._only is not None or self._table.rereadable

    def blocks(
        self, numbers: Sequence[str], labels: Sequence[str], time_unit: TimeUnit
    ) -> Iterator[Block]:
        """Yield the rows."""
        if self._only is not None:
            yield self._only
            return
        for index, block in enumerate(self._table.blocks(numbers, labels, time_unit)):
            self._only = None if index else block
            yield block
