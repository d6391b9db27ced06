"""Arrow streams, Arrow files and Parquet as sources."""

import io
import re
import struct
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from gramfit.errors import GramfitError, quoted
from gramfit.readers.arrow.columns import ArrowColumn
from gramfit.readers.arrow.messages import CheckedStream, check_file, mapped
from gramfit.readers.arrow.parquet_pages import page_sizes
from gramfit.readers.byte_scan import characters_of
from gramfit.readers.cells.columns import ArrayColumn, Column
from gramfit.readers.replay_buffer import ReplayBuffer
from gramfit.readers.source import Frame, Point, Wanted
from gramfit.readers.streams import CHUNK_BYTES, Stream, unreadable
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits

_FRAME_VALUES = 2**21
_FEWEST_ROWS = 4096
# A longer file is read piece by piece, since mapped pages count as memory in use.
_MAPPED_BYTES = 2**26
# Small batches are gathered into a frame, up to this many.
_MOST_BATCHES = 1024
# An index with no name, as pandas writes it.
_INDEX = re.compile(r"|__index_level_\d+__|Unnamed: 0")


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, struct.error, EOFError, ValueError, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # not the library's: the disk's
            raise
        raise unreadable(f"The body is not a valid {what}, or is cut off") from None


class _Columnar:
    point: Point = "customary"

    def __init__(self, schema: Any, limits: Limits) -> None:
        self._ranges = _named_ranges(schema)
        self.names = list(dict.fromkeys([*self._ranges, *schema.names]))
        self._periods = {field.name for field in schema if _is_period(field)}
        self.hidden = tuple(filter(_INDEX.fullmatch, self.names))
        self._repeated = {name for name, count in Counter(schema.names).items() if count > 1}
        self._limits = limits

    def _frame(self, table: Any, first_row: int) -> Frame:
        def column(name: str) -> Column:
            self._refuse_repeated([name])
            if name in self._ranges:
                start, step = self._ranges[name]
                return ArrayColumn(start + step * np.arange(first_row, first_row + table.num_rows))
            if name in self._periods:
                detail = (
                    f"Column {quoted(name)} holds pandas periods. Convert them with to_timestamp()."
                )
                raise GramfitError("invalid_data", detail, column=name)
            with _reading("table"):
                # The library trusts the offsets in what it reads.
                table[name].validate(full=True)
                return ArrowColumn(table[name])

        return Frame(first_row, table.num_rows, column)

    def _refuse_repeated(self, names: Iterable[str]) -> None:
        for name in self._repeated.intersection(names):
            detail = (
                f"Two columns are called {quoted(name)}. Rename one, or choose other columns with "
                "features."
            )
            raise GramfitError("invalid_data", detail, column=name, option="features")


def _named_ranges(schema: Any) -> dict[str, tuple[int, int]]:
    """pandas writes an evenly spaced index, such as years, as its start and step alone."""
    try:
        indices = orjson.loads((schema.metadata or {})[b"pandas"])["index_columns"]
        return {
            index["name"]: (int(np.int64(index["start"])), int(np.int64(index["step"])))
            for index in indices
            if isinstance(index, dict)
            and isinstance(index["name"], str)
            and index["name"] not in schema.names
        }
    except (KeyError, TypeError, ValueError, OverflowError):
        return {}


def _is_period(field: Any) -> bool:
    name = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    return "pandas.period" in (name, getattr(field.type, "extension_name", ""))


def _rows_per_frame(columns: int) -> int:
    return max(_FRAME_VALUES // max(columns, 8), _FEWEST_ROWS)


class ArrowSource(_Columnar):
    def __init__(self, stream: Stream, is_file: bool, limits: Limits, cleanup: ExitStack) -> None:
        what = "Arrow file" if is_file else "Arrow stream"
        # On one thread, since other threads would call back into Python to read.
        options = pa.ipc.IpcReadOptions(use_threads=False)
        with _reading(what):
            if is_file:
                check_file(data := mapped(stream), limits)
                reader = pa.ipc.open_file(pa.py_buffer(data), options=options)
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                checked = pa.PythonFile(
                    cleanup.enter_context(CheckedStream(stream, limits)), mode="r"
                )
                batches = reader = pa.ipc.open_stream(checked, options=options)
            super().__init__(reader.schema, limits)
        # Left unfinished, the generator and this source would keep each other and their tables.
        tables = cleanup.enter_context(closing(self._tables(batches, what)))
        self._buffer = ReplayBuffer(tables, cleanup, _serialised, _deserialised)

    def frame(self, index: int, wanted: Wanted) -> Frame | None:
        part = self._buffer.get(index)
        return None if part is None else self._frame(*part)

    def release(self, index: int) -> None:
        self._buffer.release(index)

    def _tables(self, batches: Iterable[Any], what: str) -> Generator[tuple[Any, int]]:
        most, first_row, rows = _rows_per_frame(len(self.names)), 0, 0
        gathered = []
        with _reading(what):
            for batch in batches:
                batch.validate()
                # A column of nulls has any number of rows in no bytes.
                self._limits.check_size("max_stream_bytes", first_row + rows + batch.num_rows)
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
    with _reading("table"), pa.ipc.new_stream(sink, table.schema) as writer:
        table.validate(full=True)
        writer.write_table(table)
    return sink.getvalue()


def _deserialised(data: bytes) -> Any:
    return pa.ipc.open_stream(data).read_all()


class ParquetSource(_Columnar):
    """Reads only the wanted columns, and of `row_groups` alone if they are given."""

    def __init__(
        self, file: Stream, limits: Limits, row_groups: Sequence[int] | None = None
    ) -> None:
        from pyarrow import parquet

        self._stream = file
        with _reading("Parquet file"):
            # The library reads this by itself, on any thread, and takes only the pages it needs.
            file = (
                pa.BufferReader(mapped(file))
                if file.seek(0, io.SEEK_END) <= _MAPPED_BYTES
                else file
            )
            metadata = parquet.read_metadata(file)
            leaves = [metadata.schema.column(index) for index in range(metadata.num_columns)]
            # As dictionaries, or one long text repeated in every row would fill the memory.
            texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
            self._file = parquet.ParquetFile(
                file,
                metadata=metadata,
                read_dictionary=texts,
                buffer_size=CHUNK_BYTES // 16,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            super().__init__(self._file.schema_arrow, limits)
            self._paths = [leaf.path for leaf in leaves]
            self.sizes = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
        self._groups = range(len(self.sizes)) if row_groups is None else row_groups
        self._columns: list[str] = []
        self._frames: Iterator[Frame] = iter(())
        self._next = -1

    def frame(self, index: int, wanted: Wanted) -> Frame | None:
        columns = [
            n for n in dict.fromkeys([*wanted.numbers, *wanted.labels]) if n not in self._ranges
        ]
        if index != self._next or columns != self._columns:
            self._refuse_repeated(columns)
            self._columns, self._frames = columns, self._read(columns, index)
        self._next = index + 1
        return next(self._frames, None)

    def release(self, index: int) -> None:
        pass

    def close(self) -> None:
        self._frames = iter(())

    def _read(self, columns: list[str], skipped: int) -> Iterator[Frame]:
        """Frames are of one size whatever the columns, so that an index always means the same."""
        most = _rows_per_frame(len(self.names))
        with _reading("Parquet file"):
            self._check_sizes(set(columns))
            first_row = sum(self.sizes[: self._groups[0]]) if self._groups else 0
            for group in self._groups:
                row, frames = first_row, -(-self.sizes[group] // most)
                first_row += self.sizes[group]
                if skipped >= frames:
                    skipped -= frames
                    continue
                for table in _evenly(self._file.iter_batches(most, [group], columns), most):
                    if not skipped:
                        yield self._frame(table, row)
                    skipped, row = max(skipped - 1, 0), row + table.num_rows
                if row != first_row:
                    raise EOFError

    def _check_sizes(self, columns: set[str]) -> None:
        wanted = [
            i
            for i, path in enumerate(self._paths)
            if path in columns or path.partition(".")[0] in columns
        ]
        groups, width = [group for group in self._groups if self.sizes[group]], len(self._paths)
        chunks = np.add.outer(np.array(groups, np.int64) * width, np.array(wanted, np.int64))
        file = characters_of(mapped(self._stream))
        footer = len(file) - 8 - int.from_bytes(file[-8:-4].tobytes(), "little")
        if len(self.sizes) * width > len(file) - footer:
            raise EOFError
        found = page_sizes(file, footer, len(self.sizes) * width, chunks.ravel())
        if len(found) < chunks.size:
            raise EOFError
        total = 0
        for group, pages in zip(groups, found.reshape(*chunks.shape, 2).tolist(), strict=True):
            rows = self.sizes[group]
            total += sum(max(size, 8 * rows) for size, _ in pages)
            self._limits.check_size("max_stream_bytes", total)
            largest = [size for _, size in pages]
            if max(largest, default=0) > self._limits.max_body_bytes:
                what = f"One page takes {max(largest):,} bytes in memory"
                raise self._limits.exceeded("max_body_bytes", what, "Write smaller pages.")
            # Each column has a page in hand, and perhaps its dictionary.
            reserve("pages", 16 * min(rows * len(pages), _FRAME_VALUES) + 2 * sum(largest))


def _evenly(batches: Iterable[Any], rows: int) -> Iterator[Any]:
    """Tables of `rows` rows. The library ends a batch early where a dictionary changes."""
    rest = None
    for batch in batches:
        table = pa.Table.from_batches([batch])
        rest = table if rest is None or not rest.num_rows else pa.concat_tables([rest, table])
        while rest.num_rows >= rows:
            yield rest.slice(0, rows)
            rest = rest.slice(rows)
    if rest is not None and rest.num_rows:
        yield rest
