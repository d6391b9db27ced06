"""Rows of nothing but plain numbers are a JSON array, once their separators are commas.

simdjson reads that in half the time that Arrow takes, and small texts twenty times as fast.
"""

import numpy as np

from app.arrays import Floats
from app.jit import kernel
from app.readers.json_numbers import array_in
from app.readers.marks import CLOSE_ARRAY, COMMA, NEWLINE, OPEN_ARRAY, Bytes, characters_of

_POINT, _INVALID, _LOWER_CASE_N = b".?n"


def plain_numbers(
    text: memoryview, rows: int, cells: int, separator: str, mark: str
) -> Floats | None:
    """(rows, cells), or None if any cell is anything else. Each row ends in a line end."""
    array = _as_array(characters_of(text), ord(separator), ord(mark))
    values = array_in(array.data, rows * cells)
    return None if values is None else values.reshape(rows, cells)


@kernel
def _as_array(text: Bytes, separator: int, mark: int) -> Bytes:
    array = np.empty(len(text) + 1, np.uint8)
    inner, between, point = array[1:], np.uint8(separator), np.uint8(mark)
    for i in range(len(text)):
        found = text[i]
        # The other decimal mark, or what would begin an array or a null.
        alien = (
            (found == _POINT) | (found == COMMA) | (found == OPEN_ARRAY) | (found == _LOWER_CASE_N)
        )
        kept = np.uint8(_POINT) if found == point else np.uint8(_INVALID) if alien else found
        inner[i] = np.uint8(COMMA) if (found == between) | (found == NEWLINE) else kept
    array[0], array[-1] = OPEN_ARRAY, CLOSE_ARRAY
    return array
