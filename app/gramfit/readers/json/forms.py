"""The shapes in which JSON holds a table, checked and turned into sources."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramfit.errors import GramfitError, quoted
from gramfit.readers.cells.columns import ArrayColumn, Column, ListColumn, TextColumn
from gramfit.readers.json.records import Records
from gramfit.readers.json.texts import Texts
from gramfit.readers.source import WholeSource
from gramfit.runtime.job import raise_if_cancelled


@dataclass(frozen=True)
class Prepared:
    """Wraps a flat list that a caller in this process holds in some other form than JSON's."""

    size: int
    column: Column

    def __len__(self) -> int:
        return self.size


VECTOR = (list, np.ndarray, Texts, Prepared)
# The members of a request that may hold its table.
BULKY = frozenset({"points", "x", "X", "y", "Y", "rows", "columns", "data", "index"})
_COLUMNS_SHAPE = (
    'columns must be an object of lists, such as {"x": [0, 1], "y": [1, 3]}, or a list of names '
    "beside rows that are lists of values."
)


class Grid(NamedTuple):
    """Holds columns that have no names."""

    size: int
    width: int
    nested: bool  # given as rows, not as a flat list
    values: Any

    def column(self, index: int) -> Column:
        """Return the column at a position."""
        values = self.values
        if isinstance(values, np.ndarray):
            return ArrayColumn(values[:, index] if self.nested else values)
        if isinstance(values, Texts):
            return TextColumn(values.labels)
        if isinstance(values, Prepared):
            return values.column
        return ListColumn([row[index] for row in values] if self.nested else values)


def _arrays(*grids: Grid) -> list[NDArray[Any]] | None:
    arrays: list[NDArray[Any]] = []
    for grid in grids:
        if type(grid.values) is not np.ndarray:
            return None
        arrays += list(grid.values.T) if grid.nested else [grid.values]
    return arrays


def _invalid(detail: str, **place: Any) -> GramfitError:
    return GramfitError("invalid_data", detail, **place)


def _require_list(value: Any, name: str, example: str) -> None:
    if not isinstance(value, VECTOR):
        raise _invalid(f"{name} must be a list such as {example}.")


def is_records(value: Any) -> bool:
    """Say whether a value is a list that begins with an object."""
    if isinstance(value, Records):
        return True
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def is_rows_of_values(value: Any) -> bool:
    """Say whether a value is a list that begins with a list."""
    is_list = isinstance(value, list | np.ndarray) and len(value) > 0
    return is_list and isinstance(value[0], list | np.ndarray)


def gaps(size: int) -> Column:
    """Return a column in which every value is missing."""
    return ArrayColumn(np.broadcast_to(np.nan, size))


def grid_of(value: Any, name: str, width: int | None = None) -> Grid:
    """Read a flat list, or rows of equal length. With `width`, only rows of that length do."""
    if width is None and type(value) is np.ndarray and value.ndim == 1:
        return Grid(len(value), 1, False, value)
    _require_list(value, name, "[[0, 1], [1, 3]]" if width else "[0, 1, 2]")
    if not len(value):
        return Grid(0, width or 1, bool(width), [])
    if isinstance(value, Texts | Prepared):
        if width is None:
            return Grid(len(value), 1, False, value)
        value = [""]
    first = value[0]
    if not isinstance(first, list | np.ndarray) and width is None:
        return Grid(len(value), 1, False, value)
    source = f"each needs {width}" if width else f"row 0 has {len(first)}"
    width = width or len(first)
    if isinstance(value, np.ndarray):
        regular = value.shape[1:] == (width,)
    else:
        regular = set(map(type, value)) == {list} and set(map(len, value)) == {width}
    if not regular:
        lengths = (len(row) if isinstance(row, list | np.ndarray) else None for row in value)
        row, length = next(pair for pair in enumerate(lengths) if pair[1] != width)
        found = (
            "is not a list of values"
            if length is None
            else f"has {length:,} value{'s' * (length != 1)}"
        )
        raise _invalid(
            f"Row {row} of {name} {found}, but {source}. Use null for a missing value.", row=row
        )
    return Grid(len(value), width, True, value)


def vector_of(value: Any, name: str) -> Grid:
    """Read a flat list. A list among its items is refused only if the column is used."""
    _require_list(value, name, "[1, 3, 5]")
    if isinstance(value, np.ndarray) and value.ndim > 1:
        value = [[]] * len(value)
    return Grid(len(value), 1, False, value)


def targets_of(value: Any) -> Grid:
    """Read y, which is a flat list or has one value in each row, as scikit-learn may hold it."""
    if type(value) is np.ndarray and value.ndim == 1:
        return Grid(len(value), 1, False, value)
    _require_list(value, "y", "[1, 3, 5]")
    first = value[0] if len(value) and not isinstance(value, Texts | Prepared) else None
    is_column = isinstance(first, list | np.ndarray) and len(first) == 1
    return grid_of(value, "y", 1) if is_column else vector_of(value, "y")


def names_of(value: Any) -> list[str]:
    """Read `columns` given as a list of names. pandas numbers the columns that have none."""
    if isinstance(value, Records):
        raise _invalid(_COLUMNS_SHAPE)
    if isinstance(value, Texts | np.ndarray) or not set(map(type, value)) <= {str}:
        if isinstance(value, list) and not set(map(type, value)) <= {str, int}:
            raise _invalid(_COLUMNS_SHAPE)
        codes, levels = vector_of(value, "columns").column(0).labels()
        value = [levels[code] if code >= 0 else "" for code in codes.tolist()]
    for name in (name for name, count in Counter(value).items() if count > 1):
        raise _invalid(f"columns has the name {quoted(name)} twice. Rename one.", column=name)
    return list(value)


def from_names_and_rows(names: list[str], rows: Any) -> WholeSource:
    """Join the names that `columns` gives to rows of values."""
    if not isinstance(rows, Grid):
        raise _invalid(_COLUMNS_SHAPE)
    if rows.width != len(names):
        raise _invalid(
            f"Each row has {rows.width:,} values, but columns has {len(names):,} names. Give one "
            "name for each value."
        )
    return named(rows, names)


def named(grid: Grid, names: Sequence[str]) -> WholeSource:
    """Return a grid as a source, with a name for each of its columns."""
    positions = {name: index for index, name in enumerate(names)}
    return WholeSource(names, grid.size, lambda name: grid.column(positions[name]), _arrays(grid))


def from_x_and_y(x: Grid, y: Grid) -> WholeSource:
    """Join predictors and a target. Rows of x give the columns x1, x2 and so on."""
    if x.size != y.size:
        raise _invalid(f"x has {x.size:,} rows and y has {y.size:,}. Give one y for each row of x.")
    names = [f"x{index + 1}" for index in range(x.width)] if x.nested else ["x"]

    def column(name: str) -> Column:
        return y.column(0) if name == "y" else x.column(int(name[1:] or 1) - 1)

    return WholeSource([*names, "y"], x.size, column, _arrays(x, y))


def from_points(value: Any) -> WholeSource:
    """Read a list of pairs [x, y], or a list of records."""
    return (
        from_records(value, "points")
        if is_records(value)
        else named(grid_of(value, "points", 2), ("x", "y"))
    )


def from_columns(value: Any) -> WholeSource:
    """Read an object that has a list for each column."""
    if not isinstance(value, dict):
        raise _invalid(_COLUMNS_SHAPE)
    columns = {key: vector_of(cells, f"Column {quoted(key)}") for key, cells in value.items()}
    first = next(iter(columns), None)
    size = 0 if first is None else columns[first].size
    for key, grid in columns.items():
        if grid.size != size:
            detail = (
                f"Column {quoted(key)} has {grid.size:,} values and {quoted(first or '')} has "
                f"{size:,}. Give all the same length, with null for a missing value."
            )
            raise _invalid(detail, column=key)
    return WholeSource(
        list(columns), size, lambda key: columns[key].column(0), _arrays(*columns.values())
    )


def from_records(value: Any, name: str = "rows") -> WholeSource:
    """Read a list of objects, in which an absent key is a missing value."""
    if isinstance(value, Records):
        source = from_columns(value.columns)
        source.size = value.size
        return source
    _require_list(value, name, '[{"x": 0, "y": 1}]')
    value = [""] if isinstance(value, Texts | Prepared) else value
    if set(map(type, value)) - {dict}:
        row = next(index for index, record in enumerate(value) if type(record) is not dict)
        raise _invalid(f'Row {row} of {name} is not an object such as {{"x": 0, "y": 1}}.', row=row)
    keys = list(chain.from_iterable(value))
    names = list(value[0]) if len(value) else []
    if keys == names * len(value) and set(map(len, value)) <= {len(names)}:
        # Every record has the same keys in the same order, so a column is every nth value.
        cells = list(chain.from_iterable(map(dict.values, value)))
        positions = {key: index for index, key in enumerate(names)}
        return WholeSource(
            names, len(value), lambda key: ListColumn(cells[positions[key] :: len(names)])
        )
    return WholeSource(list(dict.fromkeys(keys)), len(value), partial(_sparse_column, value))


def _sparse_column(records: Sequence[dict[str, Any]], key: str) -> Column:
    raise_if_cancelled()
    return ListColumn([record.get(key) for record in records])


def is_list(value: Any) -> bool:
    """Say whether a value is a JSON list, in whichever form it was decoded."""
    return isinstance(value, (*VECTOR, Records))


def from_any(document: Any) -> WholeSource:
    """Read a JSON file that is one of several, and so holds a table and no options."""
    if is_list(document):
        return from_points(document)
    for form, read in (("rows", from_records), ("columns", from_columns), ("points", from_points)):
        if isinstance(document, dict) and list(document) == [form]:
            return read(document[form])
    if isinstance(document, dict) and is_list(names := document.get("columns")):
        for form in {"rows", "data"}.intersection(document):
            if document.keys() <= {form, "columns", "index"}:
                return from_names_and_rows(names_of(names), grid_of(document[form], form))
    raise _invalid("Here a JSON file must be a list of rows, or have only rows, columns or points.")
