"""Python's tables and values in the forms that the readers take, copied only where need be."""

import math
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from gramfit.errors import GramfitError
from gramfit.readers.json.forms import Prepared
from gramfit.readers.source import Source
from gramfit.runtime.limits import Limits

_JSON_SCALARS = {str, float, int, bool, type(None)}
# A whole number beyond this is a label, and is kept as its digits.
_LARGEST_INTEGER = 2**63


def is_frame(value: Any) -> bool:
    """Say whether a value is a table that Arrow can take, and not just one column of one."""
    is_column = getattr(value, "dtype", None) is not None or hasattr(value, "num_chunks")
    return hasattr(value, "__arrow_c_stream__") and not is_column


def categoricals_in(table: Any) -> list[str]:
    """Return the columns that pandas or polars has as categories, even if they are of numbers."""
    if isinstance(table, Mapping):
        types = [(name, getattr(column, "dtype", None)) for name, column in table.items()]
    else:
        types = (
            list(zip(table.columns, table.dtypes, strict=True))
            if is_frame(table) and hasattr(table, "dtypes")
            else []
        )
    kinds = ("CategoricalDtype", "Categorical", "Enum")
    return [str(name) for name, kind in types if type(kind).__name__ in kinds]


def refuse_unaligned(parts: Iterable[Any]) -> None:
    """Refuse pandas objects whose rows go together by position, if their labels say otherwise."""
    inner = [p for part in parts for p in (part.values() if isinstance(part, Mapping) else [part])]
    indexes = [part.index for part in inner if hasattr(part, "iloc")]
    if not all(index.equals(indexes[0]) for index in indexes):
        detail = (
            "The pandas objects have different indexes, so it is unclear which rows go together. "
            "Put them in one data frame, or use .to_numpy() to match them by position."
        )
        raise GramfitError("invalid_data", detail)


def frame_source(frame: Any, limits: Limits, cleanup: ExitStack) -> Source | None:
    """Open a data frame by way of Arrow. Return None if one of its columns mixes types."""
    import pyarrow as pa

    from gramfit.readers.arrow.source import ArrowSource, Batches

    try:
        reader = cleanup.enter_context(pa.RecordBatchReader.from_stream(frame))
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        if hasattr(frame, "items"):
            return None
        raise GramfitError("invalid_data", f"The data is no table of columns: {error}") from None
    # A query's result or a reader has no length, and may be longer than the memory.
    found = Batches(reader.schema, reader, "Arrow table", in_memory=hasattr(frame, "__len__"))
    return ArrowSource(found, limits, cleanup)


def columns_of(table: Any) -> dict[str, Any]:
    """Return a mapping or a data frame as an object of columns."""
    if not hasattr(table, "items"):
        import pyarrow as pa

        table = pa.table(table)
        pairs = list(zip(table.column_names, table.columns, strict=True))
    else:
        pairs = list(table.items())
        # A named index is a column, as it is by way of Arrow.
        named = table.index.names if hasattr(table, "iloc") else ()
        pairs += [
            (n, table.index.get_level_values(n)) for n in named if n is not None and n not in table
        ]
    columns = {str(name): bulk(values) for name, values in pairs}
    if len(columns) < len(pairs):
        raise GramfitError("invalid_data", "Two columns have the same name. Rename one.")
    return columns


def bulk(value: Any) -> Any:
    """Return a column, rows or a table. An array of finite numbers is left where it is."""
    if isinstance(value, Mapping) or is_frame(value):
        return columns_of(value)
    if hasattr(value, "collect") and not hasattr(value, "iloc"):
        raise GramfitError("invalid_data", "The data frame is lazy. Call its .collect() first.")
    if isinstance(value, list | tuple | range) or not hasattr(value, "__array__"):
        return plain(value)
    if isinstance(value, np.ndarray) and value.dtype.names:
        return {name: bulk(value[name]) for name in value.dtype.names}
    if isinstance(getattr(value, "dtype", None), np.dtype) and not np.ma.isMaskedArray(value):
        array = np.asarray(value)
        if not array.ndim or array.ndim > 2 or not array.size:
            return plain(array.tolist())
        if array.dtype.kind in "fiu" and not (array.dtype.kind == "f" and np.isinf(array).any()):
            return array
    return _by_way_of_arrow(value) if np.ndim(value) == 1 else plain(np.asanyarray(value))


def plain(value: Any) -> Any:
    """Return a value as JSON would hold it. NaN stays, and means a missing number."""
    if type(value) in _JSON_SCALARS:
        return str(value) if type(value) is int and abs(value) >= _LARGEST_INTEGER else value
    if isinstance(value, Mapping):
        return {str(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value)
    if isinstance(value, np.generic):
        return plain(float(value) if isinstance(value, np.floating) else value.item())
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        if isinstance(value, np.ndarray) and value.dtype.kind != "M":
            value = value.tolist()
        if type(value) is list and set(map(type, value)) <= _JSON_SCALARS - {int}:
            return value
        return [plain(inner) for inner in value]
    return _scalar(value)


def _scalar(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"PT{value.total_seconds():f}S"
    if isinstance(value, Decimal) or hasattr(value, "__float__"):
        return float(value) if value == value else math.nan
    return str(value)


def _by_way_of_arrow(column: Any) -> Any:
    import pyarrow as pa

    from gramfit.readers.arrow.columns import ArrowColumn

    try:
        if isinstance(column, pa.Array | pa.ChunkedArray):
            values = column
        elif hasattr(column, "__arrow_c_stream__"):
            values = pa.chunked_array(column)
        else:
            values = pa.array(column, from_pandas=True)
    except pa.ArrowException, ValueError, TypeError, OverflowError:
        return plain(column)
    return Prepared(len(values), ArrowColumn(values))
