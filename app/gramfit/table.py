"""A table, as every reader presents it to a fit."""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import Literal, NamedTuple, Protocol

from gramfit.arrays import Floats, Ints, Mask
from gramfit.errors import GramfitError, Place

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


class Fault(NamedTuple):
    """Cells that were left blank rather than refused, and the refusal of any one of them."""

    rows: Mask
    refusal: Callable[[int], GramfitError]


class Block(NamedTuple):
    """Consecutive rows of the columns that were asked for."""

    first_row: int
    size: int
    numbers: dict[str, Numbers]
    labels: dict[str, Labels]
    locate: Callable[[int], Place] | None = None  # from one of its rows to a place in a file
    faults: Sequence[Fault] = ()

    def place(self, row: int) -> Place:
        return {"row": self.first_row + row, **(self.locate(row) if self.locate else {})}


class Blocks(Protocol):
    def blocks(
        self,
        numbers: Sequence[str],
        labels: Sequence[str],
        time_unit: TimeUnit,
        again: bool = False,
    ) -> Iterator[Block]:
        """The rows. A stream keeps them only if they will be asked for `again`."""


class Table(Blocks, Protocol):
    """Cells are judged only in the columns that are asked for."""

    @property
    def names(self) -> Sequence[str]: ...

    def kinds(self, names: Sequence[str]) -> list[Kind]: ...

    def continues(self, name: str, kind: Kind) -> None:
        """What a column of labels has held before, which settles whether NA is one of them."""
