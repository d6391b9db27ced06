"""Several files as one source. Each is open only from when it is reached until it is done with."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from gramfit.errors import GramfitError, Place, listed, unknown_column
from gramfit.readers.cells.columns import Column
from gramfit.readers.formats import File
from gramfit.readers.names import respelled
from gramfit.readers.source import Frame, Source, Wanted


@contextmanager
def in_file(name: str) -> Iterator[None]:
    """Make any refusal that is raised inside name the file."""
    try:
        yield
    except GramfitError as error:
        if "file" not in error.place:
            error.detail = f"In {name}: {error.detail}"
        raise error.at(file=name) from None


class Chain:
    """Reads several files as one source.

    With `same_columns`, all must have the same ones. Otherwise each needs only those wanted.
    """

    rereadable = False

    def __init__(
        self,
        files: Sequence[File],
        open_one: Callable[[File, ExitStack], Source],
        same_columns: bool,
        cleanup: ExitStack,
    ) -> None:
        self._files, self._open_one, self._same_columns = files, open_one, same_columns
        self._open: dict[int, tuple[Source, ExitStack]] = {}
        cleanup.callback(self._close, len(files))
        # Where each file that has been reached begins, and how many rows the last has shown.
        self._first_frames, self._first_rows, self._rows = [0], [0], 0
        self.names: Sequence[str] = ()
        first = self._source(0)
        self.names, self.hidden, self.point = first.names, first.hidden, first.point

    def frame(self, index: int, wanted: Wanted) -> Frame | None:
        """Return a frame of whichever file it falls in."""
        while (at := bisect_right(self._first_frames, index) - 1) < len(self._files):
            source, name = self._source(at), self._files[at].name
            with in_file(name):
                self._check_columns(source, wanted)
                foreign = source.point != self.point
                asked = (
                    wanted._replace(numbers=dict.fromkeys(wanted.numbers)) if foreign else wanted
                )
                frame = source.frame(index - self._first_frames[at], asked)
            if frame is not None:
                if at + 1 == len(self._first_rows):
                    self._rows = max(self._rows, frame.first_row + frame.size)
                return _moved(frame, self._first_rows[at], name)._replace(file=at, foreign=foreign)
            self._first_frames.append(index)
            self._first_rows.append(self._first_rows[at] + self._rows)
            self._rows = 0
        return None

    def release(self, index: int) -> None:
        """Let go of a frame, and close the files before its own."""
        at = bisect_right(self._first_frames, index) - 1
        self._source(at).release(index - self._first_frames[at])
        self._close(at)

    def _source(self, at: int) -> Source:
        if at not in self._open:
            with ExitStack() as cleanup, in_file(self._files[at].name):
                source = respelled(self._open_one(self._files[at], cleanup), self.names)
                self._open[at] = source, cleanup.pop_all()
        return self._open[at][0]

    def _close(self, before: int) -> None:
        for at in [at for at in self._open if at < before]:
            self._open.pop(at)[1].close()

    def _check_columns(self, source: Source, wanted: Wanted) -> None:
        own = set(source.names)
        for name in (*wanted.numbers, *wanted.labels):
            if name not in own:
                raise unknown_column(name, source.names)
        if self._same_columns:
            refuse_more_columns(source.names, source.hidden, self.names)


def refuse_more_columns(names: Sequence[str], hidden: Sequence[str], first: Sequence[str]) -> None:
    """Refuse a later file's extra columns, which would silently be no features."""
    if extra := sorted(set(names).difference(first, hidden)):
        detail = (
            f"The columns {listed(extra)} are not in the first file. Say which to use with "
            "features or a formula."
        )
        raise GramfitError("invalid_data", detail, column=extra[0], option="features")


def _moved(frame: Frame, rows_before: int, name: str) -> Frame:
    def column(column_name: str) -> Column:
        with in_file(name):
            return frame.column(column_name)

    def locate(row: int) -> Place:
        line = frame.locate(row) if frame.locate else {}
        return {"row": frame.first_row + row, "file": name, **line}

    return Frame(rows_before + frame.first_row, frame.size, column, locate, frame.untyped)
