"""The structure of a JSON text, found 64 bytes at a time and without decoding anything.

simdjson flattens whatever array it is given, so the shape of an array has to come from here.
"""

import numpy as np

from gramfit.arrays import Ints
from gramfit.readers.byte_scan import (
    BACKSLASH,
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    COLON,
    COMMA,
    OPEN_ARRAY,
    OPEN_OBJECT,
    QUOTE,
    SPAN,
    Bytes,
    characters_of,
    matches,
    ones,
)
from gramfit.runtime.jit import kernel

DEEPEST = 32
# What is known of an array. WIDTH is that of its rows, or one of the values below.
START, STOP, ITEMS, WIDTH = range(4)
FLAT, IRREGULAR, RECORDS, TEXTS = 0, -1, -2, -3

_MOST_ARRAYS = 10_000
# Records or texts in fewer bytes are quicker to decode as they are.
_SHORT = 8192


def outline(text: bytes | memoryview) -> tuple[list[list[int]], int, int]:
    """Return the bulky arrays, the object members outside them, and the values (-1 if too deep).

    A bulky array holds no text and no object, or else many of them. It is the whole text, or a
    member of an object at most two objects down. None are given if there are very many. Nothing
    here says that the text is valid.
    """
    # Made here, since handing an array back from a kernel takes longer than a small body does.
    found = np.empty((min(len(text) // 2 + 1, _MOST_ARRAYS), 4), np.int64)
    count, members, values = _scan(characters_of(text), found)
    return found[:count].tolist(), members, values


@kernel
def _scan(text: Bytes, found: Ints) -> tuple[int, int, int]:
    count = members = depth = arrays_open = commas_before = containers = 0
    start = commas_at_start = commas_at_row = members_at_start = members_inside = width = rows = 0
    in_string = plain = objects = False
    escaped = -1
    for offset in range(0, len(text), SPAN):
        commas, marks = matches(text, offset, COMMA), matches(text, offset, COLON)
        marks |= matches(text, offset, QUOTE) | matches(text, offset, BACKSLASH)
        marks |= matches(text, offset, OPEN_ARRAY) | matches(text, offset, CLOSE_ARRAY)
        marks |= matches(text, offset, OPEN_OBJECT) | matches(text, offset, CLOSE_OBJECT)
        while marks:
            below = (marks - 1) & ~marks
            marks &= marks - 1
            at, seen = offset + ones(below), commas_before + ones(commas & below)
            character = text[at]
            if in_string:
                if at != escaped:
                    in_string = character != QUOTE
                    escaped = at + 1 if character == BACKSLASH else -1
            elif character == OPEN_ARRAY:
                if not arrays_open:
                    plain, objects, width, rows = True, False, FLAT, 0
                    start, commas_at_start, members_at_start = at, seen, members
                commas_at_row, arrays_open, depth = seen, arrays_open + 1, depth + 1
                containers += 1
            elif character == CLOSE_ARRAY:
                arrays_open, depth = arrays_open - 1, depth - 1
                if arrays_open:
                    cells = seen - commas_at_row + 1
                    width = cells if arrays_open == 1 and width in (FLAT, cells) else IRREGULAR
                    rows += 1
                elif depth <= 2 and (plain or (not rows and at - start > _SHORT)):
                    items = seen - commas_at_start + 1
                    width = IRREGULAR if rows and rows * width != items else width
                    if count < len(found):
                        found[count, START], found[count, STOP] = start, at + 1
                        found[count, ITEMS] = items
                        found[count, WIDTH] = width if plain else RECORDS if objects else TEXTS
                    count, members_inside = count + 1, members_inside + members - members_at_start
                    plain = objects = False
            else:
                in_string, plain = character == QUOTE, False
                members += character == COLON
                objects |= character == OPEN_OBJECT and arrays_open > 0
                containers += character == OPEN_OBJECT
                depth += int(character == OPEN_OBJECT) - int(character == CLOSE_OBJECT)
            if depth > DEEPEST:
                return 0, members, -1
        commas_before += ones(commas)
    values = commas_before + containers
    if count > len(found):
        return 0, members, values
    return count, members - members_inside, values
