"""A chunk's columns, as Arrow arrays of text that lie where they are in the chunk.

Arrow's own CSV reader spends as long on finding the cells as on parsing them. Here an array has
two entries for each row: its cell, and a null that spans the text up to the next row's cell.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Floats
from app.readers.arrow_columns import ArrowColumn
from app.readers.cells import Cells, number_cells
from app.readers.csv_chunks import Chunk, Text
from app.readers.csv_spans import cell_spans, every_other
from app.readers.marks import characters_of
from app.readers.spelling import MARKERS, read_text
from app.table import Labels

_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_MAY_BE_PLAIN = re.compile(rf"\s*([-+.,0-9eE]*[0-9.,]|{'|'.join(MARKERS)})?\s*")
_ISO_DATE = re.compile(r"\s*[0-9]+-")


class _Plain(NamedTuple):
    values: Floats
    convention: int | None  # that they show


class ChunkCells:
    """`conventions` has an entry for each column that may hold numbers, by its position."""

    def __init__(
        self,
        text: Text,
        chunk: Chunk,
        separator: str,
        conventions: dict[int, int | None],
        others: Sequence[int],
    ) -> None:
        self._text, self._chunk = text.content, chunk
        self._slots = {
            position: slot for slot, position in enumerate(sorted({*conventions, *others}))
        }
        positions = np.array(list(self._slots), np.int64)
        self._spans, self._valid, self._escaped = cell_spans(
            characters_of(text.content), text.bounds, ord(separator), positions
        )
        self.plain = {
            position: self._plain(position, known) for position, known in conventions.items()
        }

    def texts(self, position: int) -> Any:
        found = self._compact(position, self._text)
        return (
            pc.replace_substring(found, '""', '"')
            if self._escaped[self._slots[position]]
            else found
        )

    @cached_property
    def _swapped(self) -> bytes:
        return self._text.translate(_SWAP_MARKS)

    def _spaced(self, position: int, text: bytes) -> Any:
        slot = self._slots[position]
        buffers = [pa.py_buffer(part) for part in (self._valid[slot], self._spans[slot], text)]
        return pa.Array.from_buffers(pa.large_string(), 2 * len(self._chunk.lines), buffers)

    def _compact(self, position: int, text: bytes) -> Any:
        return self._spaced(position, text).take(np.arange(0, 2 * len(self._chunk.lines), 2))

    def _plain(self, position: int, convention: int | None) -> _Plain | None:
        """The column's numbers, if none needs more than a float parser."""
        for cells in self._chunk.sample:
            if not _MAY_BE_PLAIN.fullmatch(cells[position]) or _ISO_DATE.match(cells[position]):
                return None
            if convention is None:
                _, first, second, _, _ = read_text(cells[position])
                convention = (
                    int(second == second) if (first == first) != (second == second) else None
                )
        text, rows = self._swapped if convention == 1 else self._text, len(self._chunk.lines)
        for step in (2, 1):
            texts = (
                self._spaced(position, text)
                if step == 2
                else _unmarked(self._compact(position, text))
            )
            with suppress(pa.ArrowInvalid):
                numbers = texts.cast(pa.float64())
                if convention is None:
                    texts.cast(pa.int64())  # only whole numbers leave the convention open
                valid, data = numbers.buffers()
                flags = (
                    np.full(rows, 255, np.uint8)
                    if valid is None
                    else np.frombuffer(valid, np.uint8)
                )
                values, finite = every_other(
                    _frozen(np.frombuffer(data)), _frozen(flags), rows, step
                )
                # Words such as -nan and inf are for the one rule to judge.
                return _Plain(values, convention) if finite else None
        return None


def _frozen(array: Any) -> Any:
    array.flags.writeable = False
    return array


def _unmarked(texts: Any) -> Any:
    return pc.if_else(pc.is_in(texts, pa.array(MARKERS, texts.type)), None, texts)


class CsvColumn(NamedTuple):
    chunk: ChunkCells
    position: int
    settled: int | None  # its convention, as far as its judge knows

    def cells(self) -> Cells | Floats:
        plain = self.chunk.plain.get(self.position)
        if plain is None:
            return self._spelled().cells()
        values, convention = plain
        return values if convention in (None, self.settled) else number_cells(values, convention)

    def labels(self) -> Labels:
        return self._spelled().labels()

    def text(self, row: int) -> str:
        return self._spelled().text(row)

    def _spelled(self) -> ArrowColumn:
        return ArrowColumn(self.chunk.texts(self.position))
