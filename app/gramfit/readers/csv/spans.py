"""Where each cell of a tidy record begins and ends, and those spans as an Arrow array's buffers.

Such an array has two entries for each cell: the cell, and a null for the text up to the next.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gramfit.arrays import Floats, Ints, Mask
from gramfit.readers.byte_scan import QUOTE, SPACE, SPAN, Bytes, matches, ones
from gramfit.runtime.jit import helper, inlined, kernel

Spans = NDArray[np.int32]

_LONGEST_WORD = 4
_ZERO, _NINE = b"09"


@kernel
def cell_spans(text: Bytes, bounds: Ints, separator: int, positions: Ints) -> tuple[Spans, Mask]:
    """Find the cells of the columns at `positions`, which ascend, in the records at `bounds`.

    `bounds` is (rows, 2). The result is the spans, (rows, columns, 2) without padding or quotes,
    and a mask of the columns that have a doubled quote.
    """
    spans = np.empty((len(bounds), len(positions), 2), np.int32)
    escaped = np.zeros(len(positions), np.bool_)
    for row in range(len(bounds)):
        start, end = bounds[row, 0], bounds[row, 1]
        offset, marks, cell, slot, quotes = start - SPAN, 0, 0, 0, 0
        while slot < len(positions):
            while not marks and offset + SPAN < end:
                offset += SPAN
                marks = matches(text, offset, separator) | matches(text, offset, QUOTE)
            at = min(offset + ones((marks - 1) & ~marks), end)
            marks &= marks - 1
            if text[np.uint64(at)] == QUOTE:
                quotes += text[np.uint64(start)] == QUOTE
            elif at == end or not quotes & 1:
                own = np.uint64(slot)
                if cell == positions[own]:
                    first, stop = start + (quotes > 0), at - (quotes > 0)
                    while text[np.uint64(first)] == SPACE and first < stop:
                        first += 1
                    while first < stop and text[np.uint64(stop - 1)] == SPACE:
                        stop -= 1
                    spans[row, own, 0], spans[row, own, 1] = first, max(stop, first)
                    if quotes > 2:
                        escaped[own] = True
                    slot += 1
                start, cell, quotes = at + 1, cell + 1, 0
    return spans, escaped


def packed_words(*words: str) -> Ints:
    """Return the short ones among some words as `buffers_of` takes them."""
    return np.array([int.from_bytes(word.encode()) for word in words if len(word) <= _LONGEST_WORD])


@inlined
def _ends_in_digit(text: Bytes, first: int, stop: int) -> bool:
    return stop > first and bool(_ZERO <= text[np.uint64(stop - 1)] <= _NINE)


@helper
def _is_among(text: Bytes, first: int, stop: int, words: Ints) -> bool:
    packed, found = 0, False
    for at in range(first, stop):
        packed = packed << 8 | np.int64(text[at])  # type: ignore[assignment]
    for i in range(len(words)):
        found |= words[i] == packed
    return found


@kernel
def buffers_of(text: Bytes, spans: Spans, slots: Ints, nulls: Ints) -> tuple[Bytes, Spans]:
    """Return the validity bits and offsets of some columns' cells, row by row.

    `nulls` are the packed words that stand for a missing value.
    """
    count = len(spans) * len(slots)
    valid, offsets = (
        np.full(count // 4 + 1, 0b01010101, np.uint8),
        np.empty(2 * count + 1, np.int32),
    )
    for row in range(len(spans)):
        for i in range(len(slots)):
            slot, cell = np.uint64(slots[i]), row * len(slots) + i
            first, stop = spans[row, slot, 0], spans[row, slot, 1]
            offsets[np.uint64(2 * cell)], offsets[np.uint64(2 * cell + 1)] = first, stop
            short = stop - first <= _LONGEST_WORD
            if (
                short
                and not _ends_in_digit(text, first, stop)
                and _is_among(text, first, stop, nulls)
            ):
                valid[cell >> 2] &= ~(1 << 2 * (cell & 3))
    offsets[-1] = offsets[-2]
    return valid, offsets


@kernel
def columns_of(values: Floats, valid: Bytes, rows: int, columns: int) -> tuple[Floats, Mask]:
    """Transpose the cells of `buffers_of`, once they are cast to floats.

    The result is (columns, rows) with NaN for null, and a mask of the columns that are finite.
    """
    result, finite = np.empty((columns, rows)), np.ones(columns, np.bool_)
    for row in range(rows):
        for column in range(columns):
            cell = row * columns + column
            value = values[np.uint64(2 * cell)]
            if not valid[np.uint64(cell >> 2)] >> 2 * (cell & 3) & 1:
                value = math.nan
            elif not math.isfinite(value):
                finite[column] = False
            result[column, row] = value
    return result, finite
