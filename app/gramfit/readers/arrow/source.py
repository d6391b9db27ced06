"""Arrow's record batches as a source: of a stream, of a file, or from this process."""

from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing
from functools import cache
from itertools import count, takewhile
from typing import Any, NamedTuple

import pyarrow as pa

from gramfit.readers.arrow.columnar import Columnar, reading, rows_per_frame
from gramfit.readers.arrow.messages import CheckedStream, check_file, mapped
from gramfit.readers.replay_buffer import ReplayBuffer
from gramfit.readers.source import Frame, Wanted
from gramfit.readers.streams import Stream
from gramfit.runtime.limits import Limits

# Small batches are gathered into a frame, up to this many.
_MOST_BATCHES = 1024
# On one thread, since other threads would call back into Python to read.
_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)


class Batches(NamedTuple):
    """Holds record batches that have not been read yet."""

    schema: Any
    batches: Iterable[Any]
    what: str  # for a message
    in_memory: bool = False  # so that holding on to them costs nothing


def stream_batches(stream: Stream, limits: Limits, cleanup: ExitStack) -> Batches:
    """Open an Arrow stream."""
    with reading("Arrow stream"):
        checked = pa.PythonFile(cleanup.enter_context(CheckedStream(stream, limits)), mode="r")
        reader = pa.ipc.open_stream(checked, options=_OPTIONS)
        return Batches(reader.schema, reader, "Arrow stream")


def file_batches(file: Stream, limits: Limits) -> Batches:
    """Open an Arrow file."""
    with reading("Arrow file"):
        check_file(data := mapped(file), limits)
        reader = pa.ipc.open_file(pa.py_buffer(data), options=_OPTIONS)
        batches = map(reader.get_batch, range(reader.num_record_batches))
        return Batches(reader.schema, batches, "Arrow file")


class ArrowSource(Columnar):
    """Cuts or gathers record batches into frames of a good size."""

    def __init__(self, found: Batches, limits: Limits, cleanup: ExitStack) -> None:
        # Left unfinished, the generator would keep its tables until a collection.
        tables = cleanup.enter_context(closing(_tables(found, limits)))
        self.rereadable = found.in_memory
        self._buffer = ReplayBuffer(tables, cleanup, _serialised, _deserialised, found.in_memory)

        def count_rows() -> int:
            parts = takewhile(bool, map(self._buffer.get, count()))
            return sum(part[0].num_rows for part in parts if part)

        with reading(found.what):
            super().__init__(found.schema, cache(count_rows))

    def frame(self, index: int, wanted: Wanted) -> Frame | None:
        """Return some consecutive batches, or part of one."""
        part = self._buffer.get(index)
        return None if part is None else self._frame(*part)

    def release(self, index: int) -> None:
        """Let go of a frame's batches."""
        self._buffer.release(index)


def _tables(found: Batches, limits: Limits) -> Generator[tuple[Any, int]]:
    most, first_row, rows = rows_per_frame(len(found.schema)), 0, 0
    gathered = []
    with reading(found.what):
        for batch in found.batches:
            batch.validate()
            # A column of nulls has any number of rows in no bytes.
            limits.check_size("max_stream_bytes", first_row + rows + batch.num_rows)
            for start in range(0, batch.num_rows, most):
                gathered.append(batch.slice(start, most))
                rows += gathered[-1].num_rows
                if rows >= most // 4 or len(gathered) == _MOST_BATCHES:
                    yield pa.Table.from_batches(gathered), first_row
                    gathered, first_row, rows = [], first_row + rows, 0
        if gathered:
            yield pa.Table.from_batches(gathered), first_row


def _serialised(table: Any) -> Any:
    sink = pa.BufferOutputStream()
    with reading("table"), pa.ipc.new_stream(sink, table.schema) as writer:
        table.validate(full=True)
        writer.write_table(table)
    return sink.getvalue()


def _deserialised(data: bytes) -> Any:
    return pa.ipc.open_stream(data).read_all()
