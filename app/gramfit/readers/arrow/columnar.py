"""What Arrow and Parquet have in common: a schema, and what pandas notes beside it."""

import re
import struct
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from gramfit.errors import GramfitError, quoted
from gramfit.readers.arrow.columns import ArrowColumn
from gramfit.readers.cells.columns import ArrayColumn, Column
from gramfit.readers.source import Frame, Point
from gramfit.readers.streams import unreadable

FRAME_VALUES = 2**21
FEWEST_ROWS = 4096
_FLOAT64 = pa.float64()
# What pandas and Dask call an index that has no name.
_UNNAMED = re.compile(r"|__index_level_\d+__|__null_dask_index__|Unnamed: 0")
# What fastparquet calls one. A column that is no index may have such a name too.
_UNNAMED_IF_AN_INDEX = re.compile(r"index|level_\d+")


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn whatever the library raises on a damaged file into a refusal."""
    try:
        yield
    except (pa.ArrowException, struct.error, EOFError, ValueError, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # not the library's: the disk's
            raise
        raise unreadable(f"The body is not a valid {what}, or is cut off") from None


def rows_per_frame(columns: int) -> int:
    """Return how many rows of a table so wide are taken at a time."""
    return max(FRAME_VALUES // max(columns, 8), FEWEST_ROWS)


class Columnar:
    """Names the columns of a schema. `count_rows` is called only if a range index needs it."""

    point: Point = "customary"

    def __init__(self, schema: Any, count_rows: Callable[[], int]) -> None:
        indices, ranges = _indices(schema)
        # A tool that filters the rows copies the note as it is, and then the range is not theirs.
        self._ranges = {
            name: found for name, found in ranges.items() if _length(found) == count_rows()
        }
        self.names = list(dict.fromkeys([*self._ranges, *schema.names]))
        self._periods = {field.name for field in schema if _is_period(field)}
        self.hidden = tuple(
            name
            for name in self.names
            if _UNNAMED.fullmatch(name)
            or (name in indices and _UNNAMED_IF_AN_INDEX.fullmatch(name))
        )
        self._repeated = {name for name, count in Counter(schema.names).items() if count > 1}

    def _frame(self, table: Any, first_row: int) -> Frame:
        def column(name: str) -> Column:
            self._refuse_repeated([name])
            if name in self._ranges:
                found, rows = self._ranges[name], np.arange(first_row, first_row + table.num_rows)
                return ArrayColumn(found.start + found.step * rows)
            if name in self._periods:
                detail = (
                    f"Column {quoted(name)} holds pandas periods. Convert them with to_timestamp()."
                )
                raise GramfitError("invalid_data", detail, column=name)
            with reading("table"):
                values = table.column(name)
                # The library trusts the offsets in what it reads, of which numbers have none.
                values.validate(full=values.type != _FLOAT64)
                return ArrowColumn(values)

        return Frame(first_row, table.num_rows, column)

    def _refuse_repeated(self, names: Iterable[str]) -> None:
        for name in self._repeated.intersection(names):
            detail = (
                f"Two columns are called {quoted(name)}. Rename one, or choose other columns with "
                "features."
            )
            raise GramfitError("invalid_data", detail, column=name, option="features")


def _indices(schema: Any) -> tuple[set[str], dict[str, range]]:
    """The names of pandas' indices, and those that it writes as a start and a step alone."""
    try:
        indices = orjson.loads((schema.metadata or {})[b"pandas"])["index_columns"]
        ranges = {
            index["name"]: range(*(int(np.int64(index[end])) for end in ("start", "stop", "step")))
            for index in indices
            if isinstance(index, dict)
            and isinstance(index["name"], str)
            and index["name"] not in schema.names
        }
        return {*ranges, *(index for index in indices if isinstance(index, str))}, ranges
    except KeyError, TypeError, ValueError, OverflowError:
        return set(), {}


def _length(found: range) -> int:
    # Unlike len(), this cannot overflow.
    return max(-((found.start - found.stop) // found.step), 0)


def _is_period(field: Any) -> bool:
    name = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    return "pandas.period" in (name, getattr(field.type, "extension_name", ""))
