"""What a format has to provide: named columns, in consecutive frames of rows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from numpy.typing import NDArray

from gramfit.arrays import Mask
from gramfit.errors import Place
from gramfit.readers.cells.columns import Column

# Whether 1.137 has a decimal point if no cell says. Beside semicolons it is as likely a thousand.
Point = Literal["doubtful", "customary"]


class ColumnsNamed(NamedTuple):
    """Holds what a request says of its table's columns, before the table is opened."""

    sought: Sequence[str] = ("y",)  # a header has one of these
    named: frozenset[str] = frozenset()  # every column that the request names
    takes_all: bool = False  # it also uses the columns that it does not name


class FileOptions(NamedTuple):
    """Holds what a request says of how its file is laid out."""

    columns: ColumnsNamed = ColumnsNamed()
    separator: str | None = None
    header_row: int | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    sheet: str | None = None
    charset: str | None = None


class Wanted(NamedTuple):
    """Lists the columns that a frame is asked for."""

    # Each with its convention, once that is known, which lets a format parse it directly.
    numbers: Mapping[str, int | None]
    labels: Sequence[str]


class Untyped(NamedTuple):
    """Describes a frame of a text file or a sheet, which has no null or type of its own."""

    first: bool  # of its file
    last: bool
    may_total: bool  # the caller has not said that a row like totals is data
    summary_rows: Sequence[int] = ()  # those with a label such as "Q1 total"
    quoted: Callable[[str], Mask] | None = None  # which cells of a column are in quotes


class Frame(NamedTuple):
    """Holds consecutive rows of a source."""

    first_row: int
    size: int
    column: Callable[[str], Column]
    locate: Callable[[int], Place] | None = None  # from one of its rows to a place in a file
    untyped: Untyped | None = None
    file: int | None = None  # its file's number, if there are several
    foreign: bool = False  # its file is written unlike the first, whose conventions need not hold


class Source(Protocol):
    """Gives a table in some format, whose cells have not been given a meaning yet."""

    @property
    def names(self) -> Sequence[str]:
        """Return the columns' names, in order."""

    @property
    def hidden(self) -> tuple[str, ...]:
        """Return the columns that count only when they are named, such as a row index."""

    @property
    def point(self) -> Point:
        """Say whether the format makes a decimal point likely."""

    @property
    def rereadable(self) -> bool:
        """Say whether a frame can be had again after its release."""

    def frame(self, index: int, wanted: Wanted) -> Frame | None:
        """Return a frame with the wanted columns, or None past the end.

        Any frame not yet released may be asked for, again if need be.
        """

    def release(self, index: int) -> None:
        """Let go of a frame, which will not be asked for again."""


class WholeSource:
    """Gives a table that is in memory. `arrays` has its columns, if all are plain numbers."""

    hidden = ()
    rereadable = True
    point: Point = "customary"

    def __init__(
        self,
        names: Sequence[str],
        size: int,
        column: Callable[[str], Column],
        arrays: Sequence[NDArray[Any]] | None = None,
    ) -> None:
        self.names, self.size, self.column, self.arrays = names, size, column, arrays

    def frame(self, index: int, wanted: Wanted) -> Frame | None:
        """Return the whole table as its one frame."""
        return None if index else Frame(0, self.size, self.column)

    def release(self, index: int) -> None:
        """Do nothing, since the table is the caller's."""
