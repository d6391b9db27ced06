"""Delimited text as a source. The next chunks are parsed on other threads meanwhile."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from itertools import chain

from gramfit.errors import GramfitError, quoted
from gramfit.readers.cells.columns import Column
from gramfit.readers.csv.cells import ChunkCells, CsvColumn
from gramfit.readers.csv.chunks import Chunk, Text, chunks_of, dumped, loaded
from gramfit.readers.csv.layout import layout_of
from gramfit.readers.replay_buffer import ReplayBuffer
from gramfit.readers.source import FileOptions, Frame, Point, Wanted
from gramfit.readers.streams import Stream, text_chunks, unreadable
from gramfit.runtime.limits import Limits
from gramfit.runtime.threads import in_background

_AHEAD = 2


class CsvSource:
    def __init__(
        self,
        stream: Stream,
        options: FileOptions,
        limits: Limits,
        cleanup: ExitStack,
        workbook: bool = False,
    ) -> None:
        texts = _ended(text_chunks(stream, options.charset))
        head, last = next(texts)
        if head.startswith((b"\x1f", b"PAR1\x15")) or b"\0" in head[:4096].partition(b"\n")[0]:
            remedy = (
                "Name its real format with Content-Type, gzip with Content-Encoding, or UTF-16 "
                "with the type's charset."
            )
            raise unreadable("The file is not text", remedy)
        self._layout = layout = layout_of(head, options)._replace(workbook=workbook)
        self._positions = {name: index for index, name in enumerate(layout.names)}
        self._repeated = {name for name, count in Counter(layout.names).items() if count > 1}
        self._may_total = options.skip_footer != 0
        self.names, self.hidden = list(self._positions), layout.hidden
        self.point: Point = "doubtful" if layout.separator == ";" else "customary"
        chunks = chunks_of(chain([(head, last)], texts), layout, options.skip_footer, limits)
        self._buffer = ReplayBuffer(chunks, cleanup, dumped, loaded)
        self._started: dict[int, tuple[set[str], Future[ChunkCells]]] = {}

    def frame(self, index: int, wanted: Wanted) -> Frame | None:
        part = self._buffer.get(index)
        if part is None:
            return None
        chunk, names = part[1], {*wanted.numbers, *wanted.labels}
        for name in self._repeated & names:
            raise _repeated(name, self._layout.header_line)
        columns, started = self._started.pop(index, (None, None))
        # The first frame is asked for more than once, as the columns are chosen.
        for later in range(index + 1, index + 1 + _AHEAD) if index else ():
            if later not in self._started and (ahead := self._buffer.get(later)):
                self._started[later] = names, in_background(self._parser(*ahead, wanted))
        cells = started.result() if started and columns == names else self._parser(*part, wanted)()

        def column(name: str) -> Column:
            return CsvColumn(
                cells, self._positions[name], wanted.numbers.get(name), self._layout.workbook
            )

        lines, ends = chunk.lines, chunk.last if self._may_total else None
        return Frame(
            chunk.first_row, len(lines), column, lambda row: {"line": int(lines[row])}, ends
        )

    def release(self, index: int) -> None:
        self._buffer.release(index)

    def _parser(self, text: Text, chunk: Chunk, wanted: Wanted) -> Callable[[], ChunkCells]:
        numbers = {self._positions[name]: known for name, known in wanted.numbers.items()}
        labels = [self._positions[name] for name in wanted.labels]
        return partial(ChunkCells, text, chunk, self._layout.separator, numbers, labels)


def _ended(texts: Iterator[tuple[bytes, bool]]) -> Iterator[tuple[bytes, bool]]:
    return ((text + b"\n" if last else text, last) for text, last in texts)


def _repeated(name: str, line: int) -> GramfitError:
    detail = (
        f"The header in line {line} has the name {quoted(name)} more than once. Rename one, or "
        "choose other columns with features."
    )
    return GramfitError("invalid_data", detail, column=name, line=line, option="features")
