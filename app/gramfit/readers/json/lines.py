"""One JSON record on each line, as a source."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial

import numpy as np

from gramfit.errors import GramfitError, Place, quoted
from gramfit.readers.byte_scan import NEWLINE, characters_of
from gramfit.readers.cells.meanings import as_cells
from gramfit.readers.cells.spelling import Meaning
from gramfit.readers.json import forms as json_forms
from gramfit.readers.json.document import decode
from gramfit.readers.json.records import Records, records_in
from gramfit.readers.names import folded
from gramfit.readers.reader import table_of
from gramfit.readers.replay_buffer import ReplayBuffer
from gramfit.readers.source import FileOptions, Frame, Point, Wanted, WholeSource
from gramfit.readers.streams import Stream, text_chunks
from gramfit.runtime.limits import Limits
from gramfit.runtime.threads import Task
from gramfit.table import Kind

_IF_ONE_DOCUMENT = (
    " If the whole file is one JSON value, name it .json, or set Content-Type to application/json."
)


class NdjsonSource:
    """The columns are the keys of the first records, down to where every named one has appeared."""

    hidden = ()
    rereadable = False
    point: Point = "customary"

    def __init__(
        self, stream: Stream, options: FileOptions, limits: Limits, cleanup: ExitStack
    ) -> None:
        self._buffer = ReplayBuffer(_chunks(stream, options.charset, limits), cleanup, bytes, bytes)
        self._first_rows, self._takes_all = [0], options.columns.takes_all
        self._latest: tuple[int, WholeSource, Callable[[int], Place]] | None = None
        self._started: dict[int, Task[Records | None]] = {}
        known: dict[str, None] = {}
        index, awaited = 0, set(map(folded, options.columns.named))
        while (not known or awaited) and (part := self._parsed(index)):
            known.update(dict.fromkeys(part[0].names))
            awaited.difference_update(map(folded, part[0].names))
            index += 1
        if not self._first_rows[-1]:
            raise GramfitError("no_rows", "The file is empty. Send at least one record.")
        self.names = list(known)

    def frame(self, index: int, wanted: Wanted) -> Frame | None:
        """Return the records of one chunk of text."""
        part = self._parsed(index)
        if part is None:
            return None
        records, locate = part
        present = set(records.names)
        if self._takes_all:
            for name in present.difference(self.names):
                _refuse_late(name, records, locate)
        absent = json_forms.gaps(records.size)
        return Frame(
            self._first_rows[index],
            records.size,
            lambda name: records.column(name) if name in present else absent,
            locate,
        )

    def release(self, index: int) -> None:
        """Let go of a chunk."""
        self._buffer.release(index)

    def _parsed(self, index: int) -> tuple[WholeSource, Callable[[int], Place]] | None:
        if self._latest is None or self._latest[0] != index:
            part = self._buffer.get(index)
            if part is None:
                return None
            text, first_line = part

            @cache
            def lines() -> list[int]:
                return [n for n, line in enumerate(text.split(b"\n"), first_line) if line.strip()]

            started = self._started.pop(index, None)
            if index and (ahead := self._buffer.get(index + 1)):
                self._started = {index + 1: Task(partial(_records, ahead[0]))}
            found = started.result() if started else _records(text)
            records = found or list(_each(text, first_line))
            self._latest = (
                index,
                json_forms.from_records(records),
                lambda row: {"line": lines()[row]},
            )
            if index + 1 == len(self._first_rows):
                self._first_rows.append(self._first_rows[-1] + self._latest[1].size)
        return self._latest[1:]


def _records(text: bytes) -> Records | None:
    return records_in(memoryview(text), NEWLINE)


def _chunks(stream: Stream, charset: str | None, limits: Limits) -> Iterator[tuple[bytes, int]]:
    rest, line = b"", 1
    for piece, last in text_chunks(stream, charset):
        text = rest + piece
        end = len(text) if last else text.rfind(b"\n") + 1
        text, rest = text[:end], text[end:]
        if len(rest) > limits.max_body_bytes:
            what, remedy = f"Line {line} is very long", "Put each record on a line of its own."
            raise limits.exceeded("max_body_bytes", what, remedy, line=line)
        if text and not text.isspace():
            yield text, line
        line += int(np.count_nonzero(characters_of(text) == NEWLINE))


def _each(text: bytes, first_line: int) -> Iterator[object]:
    for number, line in enumerate(text.split(b"\n"), first_line):
        if line.strip():
            try:
                record = decode(line, ())
                if type(record) is not dict:
                    raise GramfitError(
                        "invalid_data", 'It is not an object such as {"x": 0, "y": 1}.'
                    )
            except GramfitError as error:
                problem = error.detail.replace("The body", "It").replace("line 1, ", "")
                if line.lstrip().startswith(b"[") or line.strip() == b"{":
                    problem += _IF_ONE_DOCUMENT
                error.detail = f"Line {number} must be one whole record. {problem}"
                raise error.at(line=number) from None
            yield record


def _refuse_late(name: str, records: WholeSource, locate: Callable[[int], Place]) -> None:
    """Text would be left out anyway. Numbers would have been a feature, missing until now."""
    try:
        [kind] = table_of(records).kinds([name])
    except GramfitError:
        return
    if kind in (Kind.NUMBER, Kind.DATE):
        cells = as_cells(records.column(name).cells())
        place = locate(int((cells.meanings != Meaning.BLANK).argmax()))
        detail = (
            f"The key {quoted(name)} first appears in line {place['line']}, so all the rows "
            "before lack it. Say which columns to use with features or a formula."
        )
        raise GramfitError("invalid_data", detail, column=name, option="features").at(**place)
