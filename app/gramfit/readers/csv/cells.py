"""A chunk's columns, as Arrow arrays of text that lie where they are in the chunk.

Arrow's own CSV reader spends as long on finding the cells as on parsing them.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramfit.arrays import Floats, Ints, Mask
from gramfit.readers.arrow.columns import ArrowColumn
from gramfit.readers.byte_scan import QUOTE, SPACE, Bytes, characters_of
from gramfit.readers.cells.meanings import Cells, number_cells
from gramfit.readers.cells.spelling import MARKERS, read_text
from gramfit.readers.csv.chunks import Chunk, Text
from gramfit.readers.csv.spans import buffers_of, cell_spans, columns_of, packed_words
from gramfit.table import Labels

_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_IS_PLAIN = re.compile(r" *([-+]?[0-9.,]+([eE][-+]?[0-9]+)?)? *").fullmatch
# Markers as they are usually written. Any other spelling takes the slow way, to the same end.
_USUAL_MARKERS = sorted({*MARKERS, *map(str.upper, MARKERS), "NaN", "None"} - {"\\n"})
_EMPTY, _MISSING = packed_words(""), packed_words("", *_USUAL_MARKERS)


class _Plain(NamedTuple):
    values: Floats
    convention: int | None  # that they show


class ChunkCells:
    """Holds the wanted columns of a chunk, with those of plain numbers parsed already.

    `conventions` has an entry for each column that may hold numbers, by its position.
    """

    def __init__(
        self,
        text: Text,
        chunk: Chunk,
        separator: str,
        conventions: dict[int, int | None],
        others: Sequence[int],
    ) -> None:
        self._text, self._chunk, self._pads = text.content, chunk, separator != " "
        self._slots = {
            position: slot for slot, position in enumerate(sorted({*conventions, *others}))
        }
        positions = np.array(list(self._slots), np.int64)
        self._spans, self._escaped = cell_spans(
            characters_of(text.content), text.bounds, ord(separator), positions
        )
        self.plain: dict[int, _Plain] = {}
        found = {
            at: self._convention(at, known)
            for at, known in sorted(conventions.items())
            if self._may_be_plain(at)
        }
        for convention in dict.fromkeys(found.values()):
            # Together, so that the text is gone through once.
            alike = [position for position, own in found.items() if own == convention]
            if not self._parse(alike, convention) and len(alike) > 1:
                for position in alike:
                    self._parse([position], convention)

    def quoted(self, position: int) -> Mask:
        """Say which of a column's cells are in quotes."""
        text = characters_of(self._text)
        before = self._spans[:, self._slots[position], 0] - 1
        # A span leaves out the padding within the quotes.
        while (padded := (text[before] == SPACE) & (before > 0) & self._pads).any():
            before = before - padded
        return np.asarray(text[before] == QUOTE)

    def texts(self, position: int) -> Any:
        """Return a column as an Arrow array of text."""
        spaced, _ = self._spaced([position], self._text, _EMPTY)
        found = spaced.take(np.arange(0, len(spaced), 2))
        return (
            pc.replace_substring(found, '""', '"')
            if self._escaped[self._slots[position]]
            else found
        )

    def _spaced(self, positions: Sequence[int], text: bytes, nulls: Ints) -> tuple[Any, Bytes]:
        slots = np.array([self._slots[position] for position in positions])
        valid, offsets = buffers_of(characters_of(self._text), self._spans, slots, nulls)
        buffers = [pa.py_buffer(part) for part in (valid, offsets, text)]
        return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers), valid

    def _may_be_plain(self, position: int) -> bool:
        """Arrow is slow to fail."""
        cells = (row[position] for row in self._chunk.sample)
        return all(_IS_PLAIN(cell) or cell.strip().lower() in MARKERS for cell in cells)

    def _convention(self, position: int, known: int | None) -> int | None:
        for cells in self._chunk.sample if known is None else ():
            _, first, second, *_ = read_text(cells[position])
            if (first == first) != (second == second):
                return int(second == second)
        return known

    def _parse(self, positions: Sequence[int], convention: int | None) -> bool:
        """Note the columns' numbers, if none needs more than a float parser."""
        texts, valid = self._spaced(
            positions, self._swapped if convention else self._text, _MISSING
        )
        try:
            numbers = np.frombuffer(texts.cast(pa.float64()).buffers()[1])
            if convention is None:
                texts.cast(pa.int64())  # only whole numbers leave the convention open
        except pa.ArrowInvalid:
            return False
        numbers.flags.writeable = False
        columns, finite = columns_of(numbers, valid, len(self._spans), len(positions))
        for position, values, sound in zip(positions, columns, finite.tolist(), strict=True):
            # Words such as -nan and inf are for the one rule to judge.
            if sound:
                self.plain[position] = _Plain(values, convention)
        return True

    @cached_property
    def _swapped(self) -> bytes:
        return self._text.translate(_SWAP_MARKS)


class CsvColumn(NamedTuple):
    """Reads one column of a chunk."""

    chunk: ChunkCells
    position: int
    settled: int | None  # its convention, as far as the reader knows

    def cells(self) -> Cells | Floats:
        """Return the cells' meanings."""
        plain = self.chunk.plain.get(self.position)
        if plain is None:
            return self._spelled().cells()
        values, convention = plain
        return values if convention in (None, self.settled) else number_cells(values, convention)

    def labels(self) -> Labels:
        """Return the cells as they are spelled."""
        return self._spelled().labels()

    def text(self, row: int) -> str:
        """Return one cell."""
        return self._spelled().text(row)

    def _spelled(self) -> ArrowColumn:
        return ArrowColumn(self.chunk.texts(self.position))
