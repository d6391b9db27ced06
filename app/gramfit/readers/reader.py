"""Reads any source as a table, judging its cells under one rule.

Where a frame leaves something open, the frames after it are consulted, so that it makes no
difference in which row the deciding cell stands.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count, islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gramfit.arrays import Floats
from gramfit.errors import GramfitError, Place, described, quoted
from gramfit.readers.cells.column_types import (
    AmbiguousError,
    ColumnType,
    Conventions,
    has_marker,
    kind_of_labels,
    tidied,
)
from gramfit.readers.cells.columns import CellError, Cells, Column, blanked
from gramfit.readers.cells.totals import RunningTotals
from gramfit.readers.source import Frame, Source, Wanted, WholeSource
from gramfit.runtime.job import raise_if_cancelled, reserve
from gramfit.table import Block, Fault, Kind, Labels, Numbers, Table, TimeUnit

Result = TypeVar("Result")

_PATIENCE = 2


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


class Reader:
    """If `lenient`, cells that can be refused one by one are left blank and listed as faults."""

    def __init__(self, source: Source, conventions: Conventions, lenient: bool = False) -> None:
        self._lenient = lenient
        self.names = source.names
        self._source = source
        self._conventions = conventions
        self._judges: dict[str, ColumnType] = {}
        self._labelled: dict[str, Kind | None] = {}
        self._first: _Page | None = None
        self._seen_all = False

    def kinds(self, names: Sequence[str]) -> list[Kind]:
        """These columns stay under watch in every block, whether or not they are then read."""
        judges = self._watch(names)
        self._look_ahead(0, lambda: all(judge.kind for judge in judges))
        return [judge.final_kind for judge in judges]

    def continues(self, name: str, kind: Kind) -> None:
        self._labelled[name] = kind

    def blocks(
        self,
        numbers: Sequence[str],
        labels: Sequence[str],
        time_unit: TimeUnit,
        again: bool = False,
    ) -> Iterator[Block]:
        self._watch(numbers)
        for name in labels:
            self._labelled.setdefault(name, None)
        totals = RunningTotals()
        for index in count():
            page = self._page(index)
            if page is None:
                return
            frame = page.frame
            read = {name: self._numbers(page, index, name, time_unit) for name in numbers}
            spelled = {name: self._labels(page, index, name) for name in labels}
            if not again:
                self._first = None
                self._source.release(index)
            block = Block(frame.first_row, frame.size, read, spelled, frame.locate, page.faults)
            if frame.ends_sheet is not None:
                totals.add(read, frame.size)
            if frame.ends_sheet:
                totals.end(block)
            yield block

    def conventions(self) -> dict[str, int]:
        """Of each column that has turned out to follow one."""
        return {
            n: judge.convention for n, judge in self._judges.items() if judge.convention is not None
        }

    def _watch(self, names: Sequence[str]) -> list[ColumnType]:
        for name in names:
            if name not in self._judges:
                self._judges[name] = ColumnType(self._conventions)
                self._seen_all = False
        return [self._judges[name] for name in names]

    def _page(self, index: int) -> _Page | None:
        raise_if_cancelled()
        page, columns = self._first if index == 0 else None, len(self._judges) + len(self._labelled)
        if page is None or page.wanted < columns:
            conventions = {name: judge.convention for name, judge in self._judges.items()}
            frame = self._source.frame(index, Wanted(conventions, list(self._labelled)))
            if frame is None:
                return None
            reserve("cells", 24 * frame.size * columns)
            page = page or _Page(frame)
            page.frame, page.wanted = frame, columns
            if index == 0:
                self._first = page
        for name, judge in self._judges.items():
            if name not in page.cells:
                self._judged(page, name, judge.observe)
        return page

    def _judged(self, page: _Page, name: str, step: Callable[[Cells | Floats], Result]) -> Result:
        while True:
            try:
                if name not in page.cells:
                    page.cells[name] = page.column(name).cells()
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
        judge = self._judges[name]

        def read(cells: Cells | Floats) -> Numbers:
            if page.frame.foreign:
                judge.refuse_unproven(cells)
            # Custom or another column may decide after a few frames. Otherwise all are consulted.
            for last_word, frames in ((False, _PATIENCE), (True, None)):
                with suppress(AmbiguousError):
                    return judge.numbers(cells, time_unit, last_word)
                self._look_ahead(index + 1, lambda: judge.convention is not None, frames)
            return judge.numbers(cells, time_unit, last_word=True)

        return self._judged(page, name, read)

    def _labels(self, page: _Page, index: int, name: str) -> Labels:
        """NA is a level among text, and missing among numbers."""
        spelled = self._spelled(page, name)
        kind = self._judges[name].kind if name in self._judges else self._labelled[name]
        if kind is None and has_marker(spelled):
            ahead: _Page | None = page
            while (
                ahead is not None
                and (kind := kind_of_labels(self._spelled(ahead, name).levels)) is None
            ):
                index += 1
                ahead = self._page(index)
            self._labelled[name] = kind = kind or Kind.TEXT
        return tidied(spelled, missing_markers=kind not in (Kind.TEXT, None))

    def _spelled(self, page: _Page, name: str) -> Labels:
        try:
            return page.column(name).labels()
        except CellError as error:
            raise page.refusal(name, error) from None


class NumberReader:
    """For a table of nothing but finite numbers and gaps, where there is nothing to judge."""

    def __init__(self, source: WholeSource, arrays: Sequence[NDArray[Any]]) -> None:
        self.names = source.names
        self._source = source
        self._arrays = dict(zip(source.names, arrays, strict=True))

    def kinds(self, names: Sequence[str]) -> list[Kind]:
        arrays = self._arrays
        return [
            Kind.NUMBER if (first := arrays[name].item(0)) == first else _kind_of(arrays[name])
            for name in names
        ]

    def continues(self, name: str, kind: Kind) -> None:
        pass

    def blocks(
        self,
        numbers: Sequence[str],
        labels: Sequence[str],
        time_unit: TimeUnit,
        again: bool = False,
    ) -> Iterator[Block]:
        if labels:
            return Reader(self._source, Conventions()).blocks(numbers, labels, time_unit)
        read = {name: Numbers(np.asarray(self._arrays[name], np.float64)) for name in numbers}
        return iter([Block(0, self._source.size, read, {})])


def _kind_of(values: Floats) -> Kind:
    return Kind.EMPTY if np.isnan(values).all() else Kind.NUMBER


def table_of(
    source: Source, decimal: str | None, date_order: str | None, lenient: bool = False
) -> Table:
    if type(source) is WholeSource and source.arrays is not None:
        return NumberReader(source, source.arrays)
    return Reader(source, Conventions(decimal, date_order, source.point), lenient)
