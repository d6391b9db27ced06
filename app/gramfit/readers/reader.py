"""Reads any source as a table, giving its cells their meaning under one rule.

Where a frame leaves something open, the frames after it are consulted, so that it makes no
difference in which row the deciding cell stands.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramfit.arrays import Floats
from gramfit.errors import GramfitError, Place, described, quoted, unknown_column
from gramfit.readers.cells import totals
from gramfit.readers.cells.column_types import ColumnType
from gramfit.readers.cells.columns import Column
from gramfit.readers.cells.conventions import AmbiguousError, TableConventions
from gramfit.readers.cells.extent import Extent
from gramfit.readers.cells.labels import LabelColumn
from gramfit.readers.cells.meanings import CellError, Cells, blanked
from gramfit.readers.cells.rules import CellRules
from gramfit.readers.source import Frame, Source, Untyped, Wanted, WholeSource
from gramfit.runtime.job import raise_if_cancelled, reserve
from gramfit.table import Block, Fault, Kind, Labels, Numbers, Table, TimeUnit

# After this many more frames, custom decides what no cell has. A stream need not be kept whole.
_PATIENCE = 2
_MOST_NAMED = 8
NO_RULES = CellRules()


class _Page:
    """A frame, with each column fetched and read at most once."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.wanted = 0  # how many columns the frame was asked for
        self._columns: dict[str, Column] = {}
        self.cells: dict[str, Cells | Floats] = {}
        self.faults: list[Fault] = []

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self.frame.column(name)
        return self._columns[name]

    def refusal(self, name: str, error: CellError, row: int | None = None) -> GramfitError:
        frame, row = self.frame, error.row if row is None else row
        place: Place = Block(frame.first_row, frame.size, {}, {}, frame.locate).place(row)
        place["column"] = name
        if error.option:
            place["option"] = error.option
        cell = quoted(self.column(name).text(row))
        detail = f"In column {quoted(name)}, {described(place)}: {cell} {error.problem}."
        return GramfitError("invalid_data" if error.shape else "invalid_value", detail, **place)

    def spelled(self, name: str) -> Labels:
        try:
            return self.column(name).labels()
        except CellError as error:
            raise self.refusal(name, error) from None


class Reader:
    """Reads a source as a `Table`.

    If `lenient`, cells that can be refused one by one are left blank and listed as faults.
    """

    def __init__(self, source: Source, rules: CellRules, lenient: bool = False) -> None:
        for name, option in rules.columns().items():
            if name not in source.names:
                raise unknown_column(name, source.names, option=option)
        self.names, self.rereadable = source.names, source.rereadable
        self._source, self._rules, self._lenient = source, rules, lenient
        self._conventions = TableConventions(rules, source.point)
        self._expected: dict[str, Kind] = {}
        self._levels: dict[str, Sequence[str]] = {}
        self._types: dict[str, ColumnType] = {}
        self._labelled: dict[str, None] = {}
        self._first: _Page | None = None
        self._seen_all = False

    def kinds(self, names: Sequence[str]) -> list[Kind]:
        """Say what the columns hold. They stay under watch, whether or not they are then read."""
        types = self._watch(names)
        self._look_ahead(0, lambda: all(found.kind for found in types))
        self._look_ahead(1, lambda: not any(t.looks_like_digit_dates for t in types), _PATIENCE)
        for found in types:
            found.settle_digit_dates()
        return [found.final_kind for found in types]

    def expect(self, name: str, kind: Kind, levels: Sequence[str] = ()) -> None:
        """Note what a column held in a saved model, before it is read."""
        self._expected[name], self._levels[name] = kind, levels

    def blocks(
        self,
        numbers: Sequence[str],
        labels: Sequence[str],
        time_unit: TimeUnit,
    ) -> Iterator[Block]:
        """Yield the rows, a frame at a time."""
        self._labelled.update(dict.fromkeys(labels))
        kinds = dict(zip(numbers, self.kinds(numbers), strict=True))
        self._watch([name for name in labels if name in self._rules.column_types])
        columns = {n: LabelColumn(n, self._rules, self._levels.get(n, ())) for n in labels}
        coded = [n for n in kinds if kinds[n] is Kind.NUMBER and self._rules.na_values is None]
        checks = _FileChecks(coded)
        for index in count():
            page = self._page(index)
            if page is None:
                return
            frame = page.frame
            read = {name: self._numbers(page, index, name, time_unit) for name in numbers}
            spelled = {name: self._labels(page, index, name, columns[name]) for name in columns}
            self._first = None
            self._source.release(index)
            block = Block(frame.first_row, frame.size, read, spelled, frame.locate, page.faults)
            if frame.untyped is not None:
                checks.add(block, frame.untyped)
            yield block

    def conventions(self) -> dict[str, int]:
        """Return the convention of each column that has turned out to follow one."""
        return {n: t.convention for n, t in self._types.items() if t.convention is not None}

    def _watch(self, names: Sequence[str]) -> list[ColumnType]:
        for name in names:
            if name not in self._types:
                expected = self._expected.get(name)
                self._types[name] = ColumnType(name, self._rules, self._conventions, expected)
                self._seen_all = False
        return [self._types[name] for name in names]

    def _page(self, index: int) -> _Page | None:
        raise_if_cancelled()
        page, columns = self._first if index == 0 else None, len(self._types) + len(self._labelled)
        if page is None or page.wanted < columns:
            conventions = {name: found.convention for name, found in self._types.items()}
            frame = self._source.frame(index, Wanted(conventions, list(self._labelled)))
            if frame is None:
                return None
            reserve("cells", 24 * frame.size * columns)
            page = page or _Page(frame)
            page.frame, page.wanted = frame, columns
            if index == 0:
                self._first = page
        for name, found in self._types.items():
            if name not in page.cells:
                self._with_cells(page, name, partial(found.observe, frame=page.frame))
        return page

    def _with_cells[Result](
        self, page: _Page, name: str, step: Callable[[Cells | Floats], Result]
    ) -> Result:
        """Take a step on a column's cells, and say where any cell is that it refuses."""
        while True:
            try:
                if name not in page.cells:
                    page.cells[name] = self._types[name].cells_of(page.column(name))
                return step(page.cells[name])
            except CellError as error:
                if not self._lenient or error.rows is None:
                    raise page.refusal(name, error) from None
                page.faults.append(Fault(error.rows, partial(page.refusal, name, error)))
                page.cells[name] = blanked(page.cells[name], error.rows)

    def _look_ahead(self, start: int, settled: Callable[[], bool], most: int | None = None) -> None:
        for index in islice(count(start), most):
            if self._seen_all or settled():
                return
            self._seen_all = self._page(index) is None

    def _numbers(self, page: _Page, index: int, name: str, time_unit: TimeUnit) -> Numbers:
        found = self._types[name]

        def read(cells: Cells | Floats) -> Numbers:
            if page.frame.foreign:
                found.refuse_unproven(cells)
            ahead = index
            while True:
                try:
                    last_word = self._seen_all or ahead >= index + _PATIENCE
                    return found.numbers(cells, time_unit, last_word)
                except AmbiguousError:
                    if self._seen_all:
                        raise
                ahead += 1
                self._seen_all = self._page(ahead) is None

        return self._with_cells(page, name, read)

    def _labels(self, page: _Page, index: int, name: str, column: LabelColumn) -> Labels:
        spelled = page.spelled(name)

        def ahead() -> Iterator[tuple[Frame, Labels]]:
            yield page.frame, spelled
            for later in map(self._page, count(index + 1)):
                if later is None:
                    return
                yield later.frame, later.spelled(name)

        try:
            return column.labels(page.frame, spelled, ahead)
        except CellError as error:
            raise page.refusal(name, error) from None


class _FileChecks:
    """Refuses what only a whole text file or sheet shows: totals, and codes for a missing value."""

    def __init__(self, coded: Sequence[str]) -> None:
        self._coded, self._rows = coded, 0
        self._extents: dict[str, Extent] = defaultdict(Extent)

    def add(self, block: Block, untyped: Untyped) -> None:
        for row in untyped.summary_rows:
            totals.refuse_subtotal(block, row, self._sums())
        place = Block(block.first_row, block.size, {}, {}, block.locate).place
        for name, (values, _) in block.numbers.items():
            self._extents[name].add(values, place)
        self._rows += block.size
        if untyped.last:
            if untyped.may_total:
                totals.refuse_grand_total(block, self._sums(), self._rows)
            self._refuse_codes()
            self._extents, self._rows = defaultdict(Extent), 0

    def _refuse_codes(self) -> None:
        """Name every column at once, since `na_values` for one would make data of the others."""
        found: dict[str, tuple[str, Place]] = {}
        for name in self._coded:
            try:
                self._extents[name].refuse_code(name)
            except GramfitError as error:
                found[name] = error.detail, error.place
        if not found:
            return
        detail, place = found.pop(next(iter(found)))
        if others := [f"{quoted(name)} ({described(at)})" for name, (_, at) in found.items()]:
            named = ", ".join(others[:_MOST_NAMED]) + " and more" * (len(others) > _MOST_NAMED)
            detail += (
                f" There are likely codes in {named} too. List them all at once, since a value "
                "that na_values does not list is data."
            )
        raise GramfitError("invalid_value", detail, **place)

    def _sums(self) -> dict[str, float]:
        return {name: extent.total for name, extent in self._extents.items()}


class NumberReader:
    """Reads a `Table` of nothing but finite numbers and gaps, where there is nothing to decide."""

    rereadable = True

    def __init__(self, source: WholeSource, arrays: Sequence[NDArray[Any]]) -> None:
        self.names = source.names
        self._source = source
        self._arrays = dict(zip(source.names, arrays, strict=True))
        self._levels: dict[str, Sequence[str]] = {}

    def kinds(self, names: Sequence[str]) -> list[Kind]:
        """Say which of the columns hold numbers, and which are empty."""
        arrays = self._arrays
        return [
            Kind.NUMBER if (first := arrays[name].item(0)) == first else _kind_of(arrays[name])
            for name in names
        ]

    def expect(self, name: str, kind: Kind, levels: Sequence[str] = ()) -> None:
        """Note a column's levels in a saved model."""
        self._levels[name] = levels

    def blocks(
        self,
        numbers: Sequence[str],
        labels: Sequence[str],
        time_unit: TimeUnit,
    ) -> Iterator[Block]:
        """Yield the whole table as one block."""
        if labels:
            reader = Reader(self._source, NO_RULES)
            for name, levels in self._levels.items():
                reader.expect(name, Kind.NUMBER, levels)
            return reader.blocks(numbers, labels, time_unit)
        read = {name: Numbers(np.asarray(self._arrays[name], np.float64)) for name in numbers}
        return iter([Block(0, self._source.size, read, {})])


def _kind_of(values: Floats) -> Kind:
    return Kind.EMPTY if np.isnan(values).all() else Kind.NUMBER


def table_of(source: Source, rules: CellRules = NO_RULES, lenient: bool = False) -> Table:
    """Return a source as a table, read under the caller's rules."""
    plain = not rules.na_values and not rules.column_types
    if plain and type(source) is WholeSource and source.arrays is not None:
        return NumberReader(source, source.arrays)
    return Reader(source, rules, lenient)
