"""Keeps a table's rows for further passes: in memory while they are few, and else on disk."""

import io
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from gramfit.runtime.job import raise_if_cancelled, reserve
from gramfit.table import Block, Blocks, Labels, Numbers, TimeUnit

# Up to this many values are held in memory.
HELD_VALUES = 2**23


class Spool[Item]:
    """Blocks of rows, which can be iterated any number of times until the spool is closed."""

    def __init__(self, purpose: str = "kept") -> None:
        self._purpose = purpose
        self._held: list[Item] = []
        self._values = 0
        self._file: IO[bytes] | None = None
        self._starts: list[int] = []

    def add(self, item: Item, values: int) -> None:
        """Keep the next block, which has so many values of eight bytes in all its arrays."""
        self._values += values
        if self._values <= HELD_VALUES:
            reserve(self._purpose, 12 * self._values)
            self._held.append(item)
            return
        # The file has no name, so nothing but this object can ever write what is unpickled.
        self._file = self._file or tempfile.TemporaryFile(prefix="gramfit-")  # noqa: SIM115
        self._starts.append(self._file.seek(0, io.SEEK_END))
        pickle.dump(item, self._file, protocol=4)

    def __iter__(self) -> Iterator[Item]:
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


def _with_columns(block: Block, numbers: Sequence[str], labels: Sequence[str]) -> Block:
    return block._replace(
        numbers={name: block.numbers[name] for name in numbers},
        labels={name: block.labels[name] for name in labels},
    )


class Held(NamedTuple):
    """A table that is in memory, as one block."""

    block: Block
    rereadable: bool = True

    def blocks(
        self, numbers: Sequence[str], labels: Sequence[str], time_unit: TimeUnit
    ) -> Iterator[Block]:
        """Yield the rows of some of its columns."""
        yield _with_columns(self.block, numbers, labels)


class Replayed:
    """A stream that can be read again, for any of the columns that were read the first time."""

    rereadable = True

    def __init__(self, table: Blocks) -> None:
        self._table: Blocks | None = table
        self._cells = Spool[tuple[dict[str, Numbers], dict[str, Labels]]]("replayed")
        self._places: list[Block] = []

    def blocks(
        self, numbers: Sequence[str], labels: Sequence[str], time_unit: TimeUnit
    ) -> Iterator[Block]:
        """Yield the rows. The first pass must run to its end."""
        table, self._table = self._table, None
        if table is None:
            for block, (own, labelled) in zip(self._places, self._cells, strict=True):
                yield _with_columns(block._replace(numbers=own, labels=labelled), numbers, labels)
            return
        for block in table.blocks(numbers, labels, time_unit):
            values = 2 * block.size * (len(block.numbers) + len(block.labels))
            self._cells.add((block.numbers, block.labels), values)
            self._places.append(block._replace(numbers={}, labels={}))
            yield block

    def close(self) -> None:
        """Let go of the rows."""
        self._cells.close()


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
