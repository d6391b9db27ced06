"""A Parquet file as a source."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from gramfit.readers.arrow.columnar import FRAME_VALUES, Columnar, reading, rows_per_frame
from gramfit.readers.arrow.messages import mapped
from gramfit.readers.arrow.parquet_pages import DELTA_TEXT, PREFIXED_TEXT, Footer
from gramfit.readers.source import Frame, Wanted
from gramfit.readers.streams import CHUNK_BYTES, Stream
from gramfit.runtime.job import raise_if_cancelled, reserve
from gramfit.runtime.limits import Limits

# A longer file is read piece by piece, since mapped pages count as memory in use.
_MAPPED_BYTES = 2**26


class ParquetSource(Columnar):
    """Reads only the wanted columns, and of `row_groups` alone if they are given."""

    rereadable = True

    def __init__(
        self, file: Stream, limits: Limits, row_groups: Sequence[int] | None = None
    ) -> None:
        self._stream, self._limits = file, limits
        with reading("Parquet file"):
            # The library reads this by itself, on any thread, and takes only the pages it needs.
            is_short = file.seek(0, io.SEEK_END) <= _MAPPED_BYTES
            readable = pa.BufferReader(mapped(file)) if is_short else file
            metadata = parquet.read_metadata(readable)
            leaves = [metadata.schema.column(index) for index in range(metadata.num_columns)]
            self._paths = [leaf.path for leaf in leaves]
            self.sizes = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
            self._footer = Footer(mapped(file), len(self.sizes), len(leaves))
            # As dictionaries, or one long text repeated in every row would fill the memory. The
            # library cannot read the delta encodings so.
            texts = [
                leaf.path
                for leaf, encodings in zip(leaves, self._footer.encodings, strict=True)
                if leaf.physical_type == "BYTE_ARRAY" and not encodings & DELTA_TEXT
            ]
            self._file = parquet.ParquetFile(
                readable,
                metadata=metadata,
                read_dictionary=texts,
                buffer_size=CHUNK_BYTES // 16,
                pre_buffer=False,
                page_checksum_verification=True,
                # As nanoseconds, a year such as 9999 would wrap around.
                coerce_int96_timestamp_unit="us",
            )
            super().__init__(self._file.schema_arrow, lambda: sum(self.sizes))
        self._groups = range(len(self.sizes)) if row_groups is None else row_groups
        self._columns: list[str] = []
        self._frames: Iterator[Frame] = iter(())
        self._next = -1

    def frame(self, index: int, wanted: Wanted) -> Frame | None:
        """Return some rows of a row group. Going back reads the file again."""
        columns = [
            n for n in dict.fromkeys([*wanted.numbers, *wanted.labels]) if n not in self._ranges
        ]
        if index != self._next or columns != self._columns:
            self._refuse_repeated(columns)
            self._columns, self._frames = columns, self._read(columns, index)
        self._next = index + 1
        return next(self._frames, None)

    def release(self, index: int) -> None:
        """Do nothing, since no frame is kept."""

    def close(self) -> None:
        """Let go of the pages in hand."""
        self._frames = iter(())

    def _read(self, columns: list[str], skipped: int) -> Iterator[Frame]:
        """Frames are of one size whatever the columns, so that an index always means the same."""
        most = rows_per_frame(len(self.names))
        with reading("Parquet file"):
            batch_rows = min(most, self._rows_at_a_time(set(columns)))
            first_row = sum(self.sizes[: self._groups[0]]) if self._groups else 0
            for group in self._groups:
                row, frames = first_row, -(-self.sizes[group] // most)
                first_row += self.sizes[group]
                if skipped >= frames:
                    skipped -= frames
                    continue
                for table in _evenly(self._file.iter_batches(batch_rows, [group], columns), most):
                    if not skipped:
                        yield self._frame(table, row)
                    skipped, row = max(skipped - 1, 0), row + table.num_rows
                if row != first_row:
                    raise EOFError

    def _rows_at_a_time(self, columns: set[str]) -> int:
        """Check the columns' pages against the limits, and say how many rows are safe to decode."""
        wanted = [
            i
            for i, path in enumerate(self._paths)
            if path in columns or path.partition(".")[0] in columns
        ]
        groups = [group for group in self._groups if self.sizes[group]]
        totals, largest = self._footer.page_sizes(mapped(self._stream), groups, wanted)
        rows = np.array([self.sizes[group] for group in groups], np.float64)
        self._limits.check_size("max_stream_bytes", int(np.maximum(totals.T, 8 * rows).sum()))
        if (page := int(largest.max(initial=0))) > self._limits.max_body_bytes:
            what = f"One page takes {page:,} bytes in memory"
            raise self._limits.exceeded("max_body_bytes", what, "Write smaller pages.")
        # Each column has a page in hand, and perhaps its dictionary.
        values = min(int(rows.max(initial=0)) * len(wanted), FRAME_VALUES)
        reserve("pages", 16 * values + 2 * int(largest.sum(axis=1).max(initial=0)))
        # A text that borrows its start from the one before it can be as long as its whole page.
        prefixed = [bool(self._footer.encodings[index] & PREFIXED_TEXT) for index in wanted]
        longest_row = int(largest[:, prefixed].sum(axis=1).max(initial=0))
        return max(self._limits.max_body_bytes // max(longest_row, 1), 1)


def _evenly(batches: Iterable[Any], rows: int) -> Iterator[Any]:
    """Tables of `rows` rows. The library ends a batch early where a dictionary changes."""
    held: list[Any] = []
    count = size = 0
    for batch in batches:
        raise_if_cancelled()
        held.append(batch)
        count, size = count + batch.num_rows, size + batch.get_total_buffer_size()
        reserve("batches", 2 * size)
        while count >= rows:
            table = pa.Table.from_batches(held)
            yield table.slice(0, rows)
            count, size = count - rows, 0
            held = table.slice(rows).to_batches() if count else []
    if count:
        yield pa.Table.from_batches(held)
