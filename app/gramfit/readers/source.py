"""What a format has to provide: named columns, in consecutive frames."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from numpy.typing import NDArray

from gramfit.errors import Place
from gramfit.readers.cells.columns import Column

# Whether 1.137 has a decimal point if no cell says. Beside semicolons it is as likely a thousand.
Point = Literal["doubtful", "customary"]


class FileOptions(NamedTuple):
    """What a request says of how its file is to be read."""

    sought: Sequence[str] = ("y",)  # a header has one of these
    named: frozenset[str] = frozenset()  # every column that the request names
    takes_all: bool = False  # it also uses the columns that it does not name
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    skip_footer: int | None = None
    sheet: str | None = None
    charset: str | None = None


class Wanted(NamedTuple):
    # Each with its convention, once that is known, which lets a format parse it directly.
    numbers: Mapping[str, int | None]
    labels: Sequence[str]


class Frame(NamedTuple):
    first_row: int
    size: int
    column: Callable[[str], Column]
    locate: Callable[[int], Place] | None = None  # from one of its rows to a place in a file
    ends_sheet: bool | None = None  # None unless its table may end in a row of totals
    foreign: bool = False  # its file is written unlike the first, whose conventions need not hold


class Source(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    @property
    def hidden(self) -> tuple[str, ...]:
        """Columns that count only when they are named."""

    @property
    def point(self) -> Point: ...

    def frame(self, index: int, wanted: Wanted) -> Frame | None:
        """A frame with the wanted columns, or None past the end.

        Any frame not yet released may be asked for, again if need be.
        """

    def release(self, index: int) -> None: ...


class WholeSource:
    """A table that is in memory already. `arrays` has its columns, if all are plain numbers."""

    hidden = ()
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
        return None if index else Frame(0, self.size, self.column)

    def release(self, index: int) -> None:
        pass
