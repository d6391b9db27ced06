"""What a format has to provide: named columns, in consecutive frames."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from app.readers.cells import Column


class Frame(NamedTuple):
    first_row: int
    size: int
    column: Callable[[str], Column]
    line_of: Callable[[int], int] | None = None


class Source(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    def frame(self, index: int, wanted: Mapping[str, int | None]) -> Frame | None:
        """A frame with at least the wanted columns, or None past the end.

        A column that is known to hold numbers comes with its decimal convention, which lets a
        format parse it directly. Any frame not yet released may be asked for, again if need be.
        """

    def release(self, index: int) -> None: ...


class WholeSource:
    """A table that is in memory already. `arrays` has its columns, if all are plain numbers."""

    def __init__(
        self,
        names: Sequence[str],
        size: int,
        column: Callable[[str], Column],
        arrays: Sequence[NDArray[Any]] | None = None,
    ) -> None:
        self.names, self.size, self.column, self.arrays = names, size, column, arrays

    def frame(self, index: int, wanted: Mapping[str, int | None]) -> Frame | None:
        return None if index else Frame(0, self.size, self.column)

    def release(self, index: int) -> None:
        pass
