"""Delimited text as a source. The next chunks are parsed on other threads meanwhile."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain

from gramfit.readers.cells.columns import Column
from gramfit.readers.csv.cells import ChunkCells, CsvColumn
from gramfit.readers.csv.chunks import Chunk, Text, chunks_of, dumped, loaded
from gramfit.readers.csv.layout import layout_of
from gramfit.readers.replay_buffer import ReplayBuffer
from gramfit.readers.source import FileOptions, Frame, Point, Untyped, Wanted
from gramfit.readers.streams import CHUNK_BYTES, Stream, text_chunks, unreadable
from gramfit.runtime.limits import Limits
from gramfit.runtime.threads import Task

_AHEAD = 2


class CsvSource:
    """Reads a delimited text as it arrives."""

    rereadable = False

    def __init__(
        self, stream: Stream, options: FileOptions, limits: Limits, cleanup: ExitStack
    ) -> None:
        texts = _ended(text_chunks(stream, options.charset))
        head, last = next(texts)
        if head.startswith((b"\x1f", b"PAR1\x15")) or b"\0" in head[:4096].partition(b"\n")[0]:
            remedy = (
                "Name its real format with Content-Type, gzip with Content-Encoding, or UTF-16 "
                "with the type's charset."
            )
            raise unreadable("The file is not text", remedy)
        if not last and b"\n" not in head:
            raise unreadable(
                f"The file's first line is longer than {CHUNK_BYTES // 2**20} MiB",
                "Put the header and each row on a line of their own, or name the real format.",
            )
        self._layout = layout = layout_of(head, options)
        self._positions = {name: index for index, name in enumerate(layout.header.names)}
        self._may_total = options.skip_footer != 0
        self.names, self.hidden = list(self._positions), layout.header.hidden
        self.point: Point = "doubtful" if layout.separator == ";" else "customary"
        chunks = chunks_of(chain([(head[layout.start :], last)], texts), layout, options, limits)
        self._buffer = ReplayBuffer(chunks, cleanup, dumped, loaded)
        self._started: dict[int, tuple[set[str], Task[ChunkCells]]] = {}

    def frame(self, index: int, wanted: Wanted) -> Frame | None:
        """Return one chunk of rows."""
        part = self._buffer.get(index)
        if part is None:
            return None
        chunk, names, positions = part[1], {*wanted.numbers, *wanted.labels}, self._positions
        self._layout.header.refuse_repeated(sorted(names))
        columns, started = self._started.pop(index, (None, None))
        # The first frame is asked for more than once, as the columns are chosen.
        for later in range(index + 1, index + 1 + _AHEAD) if index else ():
            if later not in self._started and (ahead := self._buffer.get(later)):
                self._started[later] = names, Task(self._parser(*ahead, wanted))
        cells = started.result() if started and columns == names else self._parser(*part, wanted)()

        def column(name: str) -> Column:
            return CsvColumn(cells, positions[name], wanted.numbers.get(name))

        first_row, lines, _, last, summary_rows = chunk
        untyped = Untyped(
            not index, last, self._may_total, summary_rows, lambda n: cells.quoted(positions[n])
        )
        return Frame(first_row, len(lines), column, lambda row: {"line": int(lines[row])}, untyped)

    def release(self, index: int) -> None:
        """Let go of a chunk."""
        self._buffer.release(index)

    def _parser(self, text: Text, chunk: Chunk, wanted: Wanted) -> Callable[[], ChunkCells]:
        numbers = {self._positions[name]: known for name, known in wanted.numbers.items()}
        labels = [self._positions[name] for name in wanted.labels]
        return partial(ChunkCells, text, chunk, self._layout.separator, numbers, labels)


def _ended(texts: Iterator[tuple[bytes, bool]]) -> Iterator[tuple[bytes, bool]]:
    return ((text + b"\n" if last else text, last) for text, last in texts)
