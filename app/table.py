"""A table, as every reader presents it to a fit."""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import Literal, NamedTuple, Protocol

from app.arrays import Floats, Ints
from app.errors import Place

TimeUnit = Literal["second", "minute", "hour", "day"]
SECONDS_IN: dict[TimeUnit, int] = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}


class Kind(StrEnum):
    NUMBER = "number"
    DATE = "date"
    TEXT = "text"
    EMPTY = "empty"


class Numbers(NamedTuple):
    values: Floats  # NaN where missing, never infinite
    lows: Floats | None = None  # for dates alone: what rounding to `values` left over


class Labels(NamedTuple):
    codes: Ints  # into `levels`; -1 where missing
    levels: Sequence[str]


class Block(NamedTuple):
    """Consecutive rows of the columns that were asked for."""

    first_row: int
    size: int
    numbers: dict[str, Numbers]
    labels: dict[str, Labels]
    line_of: Callable[[int], int] | None = None  # from a row of this block to its line in a file

    def place(self, row: int) -> Place:
        if self.line_of is None:
            return {"row": self.first_row + row}
        return {"row": self.first_row + row, "line": self.line_of(row)}


def described(place: Place) -> str:
    """A cell's row for a message."""
    return f"line {place['line']}" if "line" in place else f"row {place['row']}"


class Table(Protocol):
    """Cells are judged only in the columns that are asked for."""

    @property
    def names(self) -> Sequence[str]: ...

    def kinds(self, names: Sequence[str]) -> list[Kind]: ...

    def blocks(
        self,
        numbers: Sequence[str],
        labels: Sequence[str],
        time_unit: TimeUnit,
        again: bool = False,
    ) -> Iterator[Block]:
        """The rows. A stream keeps them only if they will be asked for `again`."""
