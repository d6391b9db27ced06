"""An Arrow column's cells, under the same rule as any other's."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from gramfit.arrays import Floats, Ints
from gramfit.readers.cells.columns import ArrayColumn, close_together
from gramfit.readers.cells.many import codes_of, dates_of, floats_of, is_iso, iso_dates, read_many
from gramfit.readers.cells.meanings import CellError, Cells, as_cells, cells_meaning, spread_over
from gramfit.readers.cells.spelling import Meaning
from gramfit.table import Labels, WholeLevels

_types = pa.types
_BINARY = (
    _types.is_binary,
    _types.is_large_binary,
    _types.is_binary_view,
    _types.is_fixed_size_binary,
)


class ArrowColumn:
    """Reads an Arrow array of any type as a column."""

    def __init__(self, values: Any) -> None:
        if isinstance(values, pa.ChunkedArray) and values.num_chunks == 1:
            values = values.chunk(0)
        elif isinstance(values, pa.ChunkedArray):
            with _convertible(values):
                values = values.combine_chunks()
        self._is_uuid = isinstance(values, pa.UuidArray)
        self._values = values.storage if isinstance(values, pa.ExtensionArray) else values

    def cells(self) -> Cells | Floats:
        """Return the values' meanings. A list, a struct or a duration has none as a number."""
        if isinstance(self._values, pa.FloatingPointArray):
            return ArrayColumn(floats_of(self._values)).cells()
        with _convertible(self._values):
            return self._cells()

    def labels(self) -> Labels:
        """Return the values as labels."""
        with _convertible(self._values):
            return self._labels()

    def text(self, row: int) -> str:
        """Return one value as text."""
        with suppress(pa.ArrowException):
            return str(self._as_text(self._values.slice(row, 1))[0])
        return "…"

    def _cells(self) -> Cells | Floats:
        values, kind = self._values, self._values.type
        if _types.is_integer(kind) or _types.is_boolean(kind) or _types.is_null(kind):
            return floats_of(values)
        if _types.is_decimal(kind):
            # By way of its digits, which rounds once.
            return floats_of(values.cast(pa.string()))
        if _types.is_date(kind) or _types.is_timestamp(kind):
            return dates_of(values)
        if self._is_uuid:
            return self._all(Meaning.TEXT)
        if _types.is_nested(kind) or _types.is_duration(kind) or _types.is_interval(kind):
            return self._all(Meaning.OTHER)
        if is_iso(values) and (dates := iso_dates(values)) is not None:
            return dates
        codes, distinct = self._encoded()
        if _types.is_dictionary(kind):
            return spread_over(as_cells(ArrowColumn(distinct).cells()), codes)
        try:
            texts = distinct.cast(pa.large_string())
        except pa.ArrowInvalid:  # bytes that are no text
            return self._all(Meaning.OTHER)
        return spread_over(read_many(texts), codes)

    def _all(self, meaning: Meaning) -> Cells:
        return cells_meaning(meaning, self._values.is_valid().to_numpy(zero_copy_only=False))

    def _labels(self) -> Labels:
        if _types.is_floating(self._values.type) or _types.is_null(self._values.type):
            return ArrayColumn(floats_of(self._values)).labels()
        is_whole = _types.is_integer(self._values.type) and not self._values.null_count
        if is_whole and (labels := close_together(self._values.to_numpy())) is not None:
            return labels
        codes, distinct = self._encoded()
        if _types.is_floating(distinct.type):
            inner = ArrowColumn(distinct).labels()
            return Labels(np.append(inner.codes, -1)[codes], inner.levels)
        if _types.is_signed_integer(distinct.type) and not distinct.null_count:
            return Labels(codes, WholeLevels(distinct.to_numpy().astype(np.int64)))
        return Labels(codes, self._as_text(distinct).to_pylist())

    def _encoded(self) -> tuple[Ints, Any]:
        """Return a code for each row, and the values that occur."""
        values = self._values
        if _types.is_dictionary(values.type):
            used = values.indices.dictionary_encode()
            return codes_of(used), _without_views(values.dictionary).take(used.dictionary)
        used = _without_views(values).dictionary_encode()
        return codes_of(used), used.dictionary

    def _as_text(self, values: Any) -> Any:
        if _types.is_nested(values.type):
            raise pa.ArrowTypeError
        if self._is_uuid:
            return pa.array([str(UUID(bytes=v)) if v else "" for v in values.to_pylist()])
        try:
            return values.cast(pa.large_string()).fill_null("")
        except pa.ArrowInvalid:
            if not any(is_binary(values.type) for is_binary in _BINARY):
                raise
            return pa.array([repr(value)[2:-1] if value else "" for value in values.to_pylist()])


def _without_views(values: Any) -> Any:
    """Most of Arrow's functions do not take the views that polars writes."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    is_view = _types.is_string_view(values.type) or _types.is_binary_view(values.type)
    return values.cast(plain[values.type]) if is_view else values


@contextmanager
def _convertible(values: Any) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except pa.ArrowException:
        problem = (
            f"is of the Arrow type {str(values.type).partition('<')[0][:60]}, which cannot be "
            "read as a number, text, a boolean or a date. Convert the column, or use another"
        )
        raise CellError(0, problem, shape=True) from None
