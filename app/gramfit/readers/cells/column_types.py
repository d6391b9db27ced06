"""Decides what a column holds, from all of its cells so far, and gives their values."""

import re

import numpy as np
import orjson

from gramfit.arrays import Floats, Mask
from gramfit.readers.cells import digit_dates
from gramfit.readers.cells.columns import Column
from gramfit.readers.cells.conventions import (
    CHOICES,
    AmbiguousError,
    ColumnConvention,
    TableConventions,
)
from gramfit.readers.cells.meanings import CellError, Cells
from gramfit.readers.cells.na_values import ListedAsMissing
from gramfit.readers.cells.rules import CellRules
from gramfit.readers.cells.spelling import Custom, Meaning
from gramfit.readers.source import Frame
from gramfit.runtime.jit import kernel
from gramfit.solver import double_double as dd
from gramfit.table import SECONDS_IN, Kind, Numbers, TimeUnit

_KINDS = {
    Meaning.NUMBER: Kind.NUMBER,
    Meaning.DATE: Kind.DATE,
    Meaning.TEXT: Kind.TEXT,
    Meaning.OTHER: Kind.OTHER,
}
# One such cell, and a column of them.
_NOUNS = {
    Kind.NUMBER: ("a number", "numbers"),
    Kind.DATE: ("a date", "dates"),
    Kind.TEXT: ("text", "text"),
    Kind.OTHER: ("a list, an object, bytes or a duration", "lists, objects, bytes or durations"),
}
# Up to this many rows of text under a header may be units or descriptions.
_MOST_UNIT_ROWS = 10
_ONLY_DIGITS = re.compile(r" *[0-9]+([.,]0*)? *").fullmatch


class ColumnType:
    """Keeps one column's state across frames.

    `expected` is what it held in a saved model, which settles doubts but overrules no cell.
    """

    def __init__(
        self, name: str, rules: CellRules, table: TableConventions, expected: Kind | None = None
    ) -> None:
        self._name, self._table, self._is_target = name, table, name in rules.targets
        listed = rules.missing_in(name)
        self._listed = ListedAsMissing(listed) if listed else None
        self._declared = rules.column_types.get(name)
        self.kind: Kind | None = self._declared  # once something has settled it
        self._convention: ColumnConvention | None = None
        self._words = Kind.EMPTY  # what it is if it has nothing but true, false and the like
        is_date = self._declared is Kind.DATE
        self._date_widths: tuple[int, ...] = digit_dates.ALL_WIDTHS if is_date else ()
        self._may_be_digit_dates = self._declared is None and expected is not Kind.NUMBER
        self._digits: int | None = None  # their number, while all are such dates
        self._may_be_seasons = self._declared is None and expected is None

    @property
    def final_kind(self) -> Kind:
        """Return what the column holds, if no more cells are to come."""
        return self.kind or self._words

    @property
    def convention(self) -> int | None:
        """Return the convention that the column has turned out to follow, if any."""
        return None if self._convention is None else self._convention.settled

    @property
    def looks_like_digit_dates(self) -> bool:
        """Say whether all its cells so far are dates such as 20240115, yet count as numbers."""
        return self._may_be_digit_dates and self._digits is not None

    def settle_digit_dates(self) -> None:
        """Take such a column for dates from now on, and any other for what it is."""
        if self._may_be_digit_dates and self._digits is not None:
            self.kind, self._date_widths, self._convention = Kind.DATE, (self._digits,), None
        self._may_be_digit_dates = False

    def cells_of(self, column: Column) -> Cells | Floats:
        """Return a frame's cells, with those that `na_values` lists left blank."""
        cells = column.cells()
        return self._listed.without(cells, column) if self._listed else cells

    def observe(self, cells: Cells | Floats, frame: Frame) -> None:
        """Learn from a frame, and refuse a cell that goes against the rest."""
        if self._declared is Kind.TEXT:
            return
        if self._date_widths:
            cells = digit_dates.with_digits_as_dates(cells, self._date_widths)
        if isinstance(cells, Cells):
            self._observe_meanings(cells, frame)
        elif self.kind is not Kind.NUMBER and not _all_missing(cells):
            if self.kind is not None:
                raise self._mixed(~np.isnan(cells), Kind.NUMBER)
            self.kind = Kind.NUMBER
        if self._may_be_digit_dates and self.kind is not None:
            self._may_be_digit_dates = self._all_digit_dates(cells, frame)

    def numbers(self, cells: Cells | Floats, time_unit: TimeUnit, last_word: bool) -> Numbers:
        """Return the cells' values, or raise AmbiguousError if more cells are needed to tell.

        `last_word` says that no more are to be consulted.
        """
        kind = self.final_kind
        if self._declared is Kind.TEXT:
            problem = "is text by column_types, and the model needs a number there. Drop that entry"
            raise CellError(0, problem, option="column_types")
        if self._date_widths:
            cells = digit_dates.with_digits_as_dates(cells, self._date_widths)
        if not isinstance(cells, Cells):
            return Numbers(cells)
        if kind not in (Kind.NUMBER, Kind.DATE, Kind.EMPTY):
            raise _not_numeric(cells, kind)
        if kind is Kind.DATE and self._may_be_seasons:
            raise self._season(int((cells.meanings == Meaning.DATE).argmax()))
        values = cells.under(self._convention.chosen(cells, last_word) if self._convention else 0)
        _refuse(
            np.isinf(values) | (cells.meanings == Meaning.INFINITY),
            "is infinite, or too large for float64. Correct it, or leave it empty",
        )
        if kind is not Kind.DATE:
            return Numbers(self._listed.without_numbers(values) if self._listed else values)
        _refuse(
            cells.meanings == Meaning.BOOLEAN, "is not a date, as the other cells are. Correct it"
        )
        return Numbers(*_in_unit(np.array([values, cells.fractions]), SECONDS_IN[time_unit]))

    def refuse_unproven(self, cells: Cells | Floats) -> None:
        """Refuse ambiguous cells that cannot lean on what other files have shown."""
        if isinstance(cells, Cells) and self._convention is not None:
            self._convention.refuse_unproven(cells)

    def _observe_meanings(self, cells: Cells, frame: Frame) -> None:
        counts = np.bincount(cells.meanings, minlength=len(Meaning)).tolist()
        present = sorted((m for m in _KINDS if counts[m]), key=lambda m: -counts[m])
        if self.kind is None and present:
            self.kind = _KINDS[present[0]]
        for meaning in present:
            if _KINDS[meaning] is not self.kind:
                raise _units(cells, frame) or self._mixed(
                    cells.meanings == meaning, _KINDS[meaning]
                )
        if counts[Meaning.BOOLEAN] or counts[Meaning.INFINITY]:
            self._words = Kind.NUMBER
        elif counts[Meaning.MARKER] and self.kind is None and self._words is Kind.EMPTY:
            # Markers are missing among numbers. With none, *, ** and *** are a rating.
            self._words = Kind.TEXT if _is_rating(frame.column(self._name)) else Kind.EMPTY
        if counts[Meaning.DATE] and self._may_be_seasons:
            seasons = np.count_nonzero(cells.customs == Custom.SEASON)
            self._may_be_seasons = bool(seasons == counts[Meaning.DATE])
        if present and self.kind in CHOICES:
            self._convention = self._convention or ColumnConvention(self.kind, self._table)
            self._convention.observe(cells)

    def _all_digit_dates(self, cells: Cells | Floats, frame: Frame) -> bool:
        if frame.untyped is None or self.kind is not Kind.NUMBER:
            return False
        values = np.fmax(cells.first, cells.second) if isinstance(cells, Cells) else cells
        if _all_missing(values):
            return True
        row = 0 if values[0] == values[0] else int(np.isnan(values).argmin())
        self._digits = self._digits or digit_dates.width_of(values.item(row))
        if self._digits is None or not _ONLY_DIGITS(frame.column(self._name).text(row)):
            return False
        self._may_be_seasons = False
        return bool(
            (np.isnan(digit_dates.seconds_of(values, self._digits)) == np.isnan(values)).all()
        )

    def _setting(self, kind: Kind) -> str:
        return f"set column_types to {orjson.dumps({self._name[:60]: kind}).decode()}"

    def _mixed(self, rows: Mask, found: Kind) -> CellError:
        assert self.kind is not None
        source = "column_types says that the column holds" if self._declared else "the column holds"
        problem = f"is {_NOUNS[found][0]}, but {source} {_NOUNS[self.kind][1]}. Correct the cell. "
        if self._date_widths and not self._declared:
            problem += f"If they are plain numbers, {self._setting(Kind.NUMBER)}. "
        subject = "the text stands" if self.kind is Kind.TEXT else "it stands"
        problem += f"If {subject} for a missing value, list it in na_values"
        if not (self._is_target or self._declared):
            problem += f". If the cells are labels, {self._setting(Kind.TEXT)}"
        return CellError.in_rows(rows, problem)

    def _season(self, row: int) -> AmbiguousError:
        problem = (
            "can be a month or a season of two years, and so can every other cell. For seasons, "
            f"{self._setting(Kind.TEXT)}. For months, {self._setting(Kind.DATE)}"
        )
        return AmbiguousError(row, problem, option="column_types")


def _all_missing(values: Floats) -> bool:
    return not len(values) or (values[0] != values[0] and bool(np.isnan(values).all()))


def _is_rating(column: Column) -> bool:
    return len({level.strip().lower() for level in column.labels().levels} - {""}) > 1


def _units(cells: Cells, frame: Frame) -> CellError | None:
    """Return the refusal of a file's column that has text in its first rows alone."""
    texts = cells.meanings == Meaning.TEXT
    above = int(np.isin(cells.meanings, (Meaning.NUMBER, Meaning.DATE)).argmax())
    at_the_top = frame.untyped is not None and frame.untyped.first and above <= _MOST_UNIT_ROWS
    if not at_the_top or not texts[0] or texts[above:].any():
        return None
    problem = (
        "is text, but the rows below it hold values. If it is a unit or a description, set "
        f"skip_rows to the number of such rows under the header ({above} more). If it stands for "
        "a missing value, list it in na_values. Otherwise correct the cell"
    )
    return CellError.in_rows(texts, problem, "skip_rows")


def _not_numeric(cells: Cells, kind: Kind) -> CellError:
    row = int(np.isin(cells.meanings, (Meaning.BLANK, Meaning.MARKER)).argmin())
    if kind is Kind.OTHER:
        problem = f"is {_NOUNS[kind][0]}, and the model needs a number. Convert the column"
        return CellError(row, problem, shape=True)
    problem = (
        "is not a number or a date, and the model needs one there. Correct it, or use another "
        "column"
    )
    return CellError(row, problem)


def _refuse(faulty: Mask, problem: str) -> None:
    if faulty.any():
        raise CellError.in_rows(faulty, problem)


@kernel
def _in_unit(times: Floats, unit: int) -> Floats:
    """Whole seconds and their fractions, in double-double, since days are no binary fraction."""
    result = np.empty(times.shape)
    for row in range(times.shape[1]):
        seconds = dd.two_sum(times[0, row], times[1, row])
        result[0, row], result[1, row] = dd.divide(seconds, (float(unit), 0.0))
    return result
