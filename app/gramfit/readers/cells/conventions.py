"""Decides a column's decimal mark, or its order of day, month and year, from its cells."""

from typing import NamedTuple

import numpy as np

from gramfit.arrays import Mask
from gramfit.readers.cells.meanings import CellError, Cells
from gramfit.readers.cells.rules import CellRules
from gramfit.readers.cells.spelling import Custom, Meaning
from gramfit.readers.source import Point
from gramfit.table import Kind


class Choice(NamedTuple):
    """Describes some conventions, and the option that chooses among them."""

    option: str
    meaning: Meaning  # of the cells that they bear on
    values: tuple[str, ...]
    readings: tuple[str, ...]


CHOICES = {
    Kind.NUMBER: Choice(
        "decimal", Meaning.NUMBER, (".", ","), ("a decimal point", "a decimal comma")
    ),
    Kind.DATE: Choice(
        "date_order",
        Meaning.DATE,
        ("dmy", "mdy", "ymd"),
        ("the day first", "the month first", "the year first"),
    ),
}
_YEAR_FIRST = 2


class AmbiguousError(CellError):
    """Nothing seen so far says which way to read a cell."""


class TableConventions:
    """Keeps what the caller has set for a table, and what its columns have shown."""

    def __init__(self, rules: CellRules, point: Point) -> None:
        given = {Kind.NUMBER: rules.decimal, Kind.DATE: rules.date_order}
        self.given = {k: CHOICES[k].values.index(v) for k, v in given.items() if v is not None}
        self.shown: dict[Kind, set[int]] = {Kind.NUMBER: set(), Kind.DATE: set()}
        self.assumed: set[Kind] = set()  # some column follows the first, merely by custom
        self.point = point


class ColumnConvention:
    """Keeps the conventions that one column of numbers or dates may still follow."""

    def __init__(self, kind: Kind, table: TableConventions) -> None:
        self._kind, self._table, self._choice = kind, table, CHOICES[kind]
        every = range(len(self._choice.values))
        self._possible = [table.given[kind]] if kind in table.given else list(every)

    @property
    def settled(self) -> int | None:
        """Return the one convention that is left, if it has come to that."""
        return self._possible[0] if len(self._possible) == 1 else None

    def observe(self, cells: Cells) -> None:
        """Rule out the conventions that some cell cannot be read by. Refuse if none is left."""
        misses = self._misses(cells)
        counts = [int(np.count_nonzero(rows)) for rows in misses]
        best = min(self._possible, key=counts.__getitem__)
        if counts[best]:
            raise self._contradiction(cells, int(misses[best].argmax()), best)
        self._possible = [convention for convention in self._possible if not counts[convention]]
        if self._has_year_last(cells, ties_count=False):
            self._possible.remove(_YEAR_FIRST)
        if self.settled is None or not any(counts[:_YEAR_FIRST]):
            return
        shown, readings = self._table.shown[self._kind], self._choice.readings
        shown.add(self.settled)
        if self._kind in self._table.assumed and shown == {1}:
            problem = (
                f"has {readings[1]}, but the rows before it were read with {readings[0]}. Set "
                f"{self._choice.option}"
            )
            raise CellError(int(misses[0].argmax()), problem, option=self._choice.option)

    def chosen(self, cells: Cells, last_word: bool) -> int:
        """Return the convention to read the cells by, or raise AmbiguousError.

        With `last_word` no more cells are to be consulted, so custom or another column decides.
        """
        if last_word and self._has_year_last(cells, ties_count=True):
            self._possible.remove(_YEAR_FIRST)
        if self.settled is not None or not (differing := cells.differing(self._possible)).any():
            return self._possible[0]
        shown = self._table.shown[self._kind]
        customary = (
            (cells.customs[differing] == Custom.FIRST).all()
            and self._possible == [0, 1]
            and (self._kind is Kind.DATE or self._table.point != "doubtful")
        )
        # Another column may settle what custom leaves open, but not overturn it.
        settles = len(shown) == 1 and shown <= set(self._possible)
        if last_word and settles and not (customary and 1 in shown):
            self._possible = list(shown)
        elif last_word and customary and not shown:
            self._possible = [0]
            self._table.assumed.add(self._kind)
        else:
            raise self._ambiguous(int(differing.argmax()), self._possible)
        return self._possible[0]

    def refuse_unproven(self, cells: Cells) -> None:
        """Refuse cells that need a convention and prove none, where no other's proof holds."""
        differing = cells.differing()
        proven = (np.isnan(cells.first) != np.isnan(cells.second)).any()
        if self._kind not in self._table.given and differing.any() and not proven:
            raise self._ambiguous(int(differing.argmax()), [0, 1])

    def _misses(self, cells: Cells) -> list[Mask]:
        concerned = cells.meanings == self._choice.meaning
        return [concerned & np.isnan(cells.under(c)) for c in range(len(self._choice.values))]

    def _has_year_last(self, cells: Cells, ties_count: bool) -> bool:
        """By custom 15/01/24 has, unless the dates would lie closer with the year first."""
        if _YEAR_FIRST not in self._possible or self.settled is not None:
            return False
        rows = cells.differing(self._possible)
        if not rows.any() or (cells.customs[rows] == Custom.NONE).any():
            return False
        dated = cells.meanings == Meaning.DATE
        *others, year_first = (np.ptp(cells.under(c)[dated]) for c in self._possible)
        return bool(year_first > min(others) or (ties_count and year_first == min(others)))

    def _contradiction(self, cells: Cells, row: int, followed: int) -> CellError:
        option, _, values, readings = self._choice
        own = next(c for c in range(len(values)) if not np.isnan(cells.under(c)[row]))
        source = f"{option} asks for" if self._kind in self._table.given else "the other cells have"
        problem = (
            f"has {readings[own]}, but {source} {readings[followed]}. Write them all one way, and "
            f"set {option} to match"
        )
        return CellError(row, problem, option=option)

    def _ambiguous(self, row: int, conventions: list[int]) -> AmbiguousError:
        option, _, values, readings = self._choice
        ways = " or with ".join(readings[c] for c in conventions)
        settings = " or ".join(f'"{values[c]}"' for c in conventions)
        problem = (
            f"can be read with {ways}, and no other cell says which. Set {option} to {settings}"
        )
        return AmbiguousError(row, problem, option=option)
