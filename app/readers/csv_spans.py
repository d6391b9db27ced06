"""Where each cell of a tidy record begins and ends."""

import math

import numpy as np

from app.arrays import Floats, Ints, Mask
from app.jit import kernel
from app.readers.marks import QUOTE, SPACE, SPAN, Bytes, matches, ones


@kernel
def cell_spans(
    text: Bytes, bounds: Ints, separator: int, positions: Ints
) -> tuple[Ints, Bytes, Mask]:
    """For the columns at `positions`, which ascend, in the records at `bounds` (rows, 2).

    Gives the starts and stops by turns, without padding or quotes; Arrow's validity bits for them;
    and which columns have a quote that is written twice.
    """
    rows = len(bounds)
    spans = np.empty((len(positions), 2 * rows + 1), np.int64)
    valid = np.full((len(positions), rows // 4 + 1), 0b01010101, np.uint8)
    escaped = np.zeros(len(positions), np.bool_)
    for row in range(rows):
        start, end = bounds[row, 0], bounds[row, 1]
        offset, marks, cell, slot, quotes = start - SPAN, 0, 0, 0, 0
        while slot < len(positions):
            while not marks and offset + SPAN < end:
                offset += SPAN
                marks = matches(text, offset, separator) | matches(text, offset, QUOTE)
            at = min(offset + ones((marks - 1) & ~marks), end) if marks else end
            marks &= marks - 1
            if at < end and text[np.uint64(at)] == QUOTE:
                quotes += text[np.uint64(start)] == QUOTE
            elif at == end or not quotes & 1:
                if cell == positions[slot]:
                    first, stop = min(start + (quotes > 0), at), at - (quotes > 0)
                    while first < stop and text[np.uint64(first)] == SPACE:
                        first += 1
                    while first < stop and text[np.uint64(stop - 1)] == SPACE:
                        stop -= 1
                    spans[slot, 2 * row], spans[slot, 2 * row + 1] = first, max(stop, first)
                    if stop <= first:
                        valid[slot, row >> 2] &= ~(1 << 2 * (row & 3))
                    if quotes > 2:
                        escaped[slot] = True
                    slot += 1
                start, cell, quotes = at + 1, cell + 1, 0
    for slot in range(len(positions)):
        spans[slot, -1] = spans[slot, -2]
    return spans, valid, escaped


@kernel
def every_other(values: Floats, valid: Bytes, rows: int, step: int) -> tuple[Floats, bool]:
    """Each `step`th entry of an Arrow array, NaN for null, and whether the rest are finite."""
    result, finite = np.empty(rows), True
    for row in range(rows):
        at = np.uint64(row * step)
        present = (valid[at >> np.uint64(3)] >> (at & np.uint64(7))) & np.uint64(1)
        finite &= not present or math.isfinite(values[at])
        result[row] = values[at] if present else math.nan
    return result, finite
