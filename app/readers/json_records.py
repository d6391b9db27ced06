"""Turns JSON records into JSON columns, which decode without a Python object for each number."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from app.arrays import Ints
from app.jit import helper, kernel
from app.job import reserve
from app.readers import marks
from app.readers.json_numbers import numbers_in
from app.readers.marks import BACKSLASH, COLON, COMMA, NEWLINE, QUOTE, SPACE, Bytes

_MOST_KEYS = 2048
# Records with more absent keys than this for each byte of text are not worth a full table.
_CELLS_PER_BYTE = 0.5
_TAB, _RETURN = b"\t\r"
_IN_BARE_VALUE = np.isin(np.arange(256), list(b"0123456789+-.eEtruefalsenull"))
_NULL = np.frombuffer(b"null", np.uint8)


@dataclass(frozen=True)
class Records:
    size: int
    columns: dict[str, Any]  # arrays, or lists of JSON values


def records_in(text: memoryview, separator: int) -> Records | None:
    """Objects of single values, with a comma or line ends between them. None for any other text.

    The kernel checks what lies between the keys and values, and the decoders check those.
    """
    characters = marks.characters_of(text)
    reserve("records", 5 * len(text))
    keys, members, rows = _members(characters, separator)
    if not rows or rows * len(keys) > _CELLS_PER_BYTE * len(text):
        return None
    joined, bounds = _transposed(characters, members, len(keys), rows)
    try:
        names = [orjson.loads(text[start:stop]) for start, stop in keys.tolist()]
        columns: dict[str, Any] = {}
        for name, start, stop in zip(names, bounds[:-1].tolist(), bounds[1:].tolist(), strict=True):
            column = joined.data[start:stop]
            numbers = numbers_in(column, rows, 0) if column[1] != QUOTE else None
            if numbers is None:
                reserve(f"column {len(columns)}", 80 * rows + len(column))
            columns[name] = orjson.loads(column) if numbers is None else numbers
    except orjson.JSONDecodeError:
        return None
    # Escapes can spell one name in two ways.
    return Records(rows, columns) if len(columns) == len(names) else None


@helper
def _at(text: Bytes, position: int) -> Any:
    return np.int64(text[np.uint64(position)]) if position < len(text) else np.int64(0)


@helper
def _after_space(text: Bytes, position: int, newlines: bool) -> int:
    found = _at(text, position)
    while found in (SPACE, _TAB, _RETURN) or (newlines and found == NEWLINE):
        position += 1
        found = _at(text, position)
    return position


@helper
def _after_value(text: Bytes, position: int) -> int:
    if _at(text, position) == QUOTE:
        position += 1
        while position < len(text) and _at(text, position) != QUOTE:
            position += 2 if _at(text, position) == BACKSLASH else 1
        return position + 1
    while _IN_BARE_VALUE[_at(text, position)]:
        position += 1
    return position


@helper
def _same(text: Bytes, position: int, start: int, stop: int) -> bool:
    different = 0
    for i in range(stop - start):
        different |= _at(text, position + i) ^ _at(text, start + i)
    return not different


@kernel
def _members(text: Bytes, separator: int) -> tuple[Ints, Any, int]:
    """Each key's span, each member's row, key and value's span, and the rows: 0 if it gave up."""
    keys, last_rows = np.empty((_MOST_KEYS, 2), np.int64), np.full(_MOST_KEYS, -1)
    members = np.empty((marks.occurrences(text, COLON), 4), np.uint32)
    failure = keys[:0], members[:0], 0
    inside, known, count, rows, key, searched = separator == COMMA, 0, 0, 0, -1, 0
    at = _after_space(text, 0, True)
    while _at(text, at) == marks.OPEN_OBJECT:
        at = _after_space(text, at + 1, inside)
        more = _at(text, at) != marks.CLOSE_OBJECT
        while more:
            # Keys mostly come in the order in which they were first seen.
            found = False
            for _ in range(known):
                key, searched = key + 1 if key + 1 < known else 0, searched + 1
                found = _same(text, at, keys[key, 0], keys[key, 1])
                if found:
                    break
            if not found:
                if known == _MOST_KEYS or _at(text, at) != QUOTE:
                    return failure
                key, known = known, known + 1
                keys[key, 0], keys[key, 1] = at, min(_after_value(text, at), len(text))
            at = _after_space(text, at + keys[key, 1] - keys[key, 0], inside)
            start = _after_space(text, at + 1, inside)
            stop = _after_value(text, start)
            if _at(text, at) != COLON or not start < stop <= len(text) or last_rows[key] == rows:
                return failure
            last_rows[key] = rows
            members[count, 0], members[count, 1] = rows, key
            members[count, 2], members[count, 3] = start, stop
            at, count = _after_space(text, stop, inside), count + 1
            more = _at(text, at) == COMMA
            if more:
                at = _after_space(text, at + 1, inside)
        if _at(text, at) != marks.CLOSE_OBJECT or searched > 4 * len(text):
            return failure
        at, rows = _after_space(text, at + 1, inside), rows + 1
        if at < len(text) and _at(text, at) != separator:
            return failure
        ended, at = at == len(text), _after_space(text, at + 1, True)
        if ended or (at == len(text) and not inside):
            return keys[:known], members[:count], rows
    return failure


@helper
def _append(target: Bytes, at: int, source: Bytes, start: Any, stop: Any) -> Any:
    for i in range(np.uint64(stop - start)):
        target[np.uint64(at) + i] = source[np.uint64(start) + i]
    target[at + stop - start] = COMMA
    return at + stop - start + 1


@kernel
def _transposed(text: Bytes, members: Any, keys: int, rows: int) -> tuple[Bytes, Ints]:
    """A JSON array for each key, one after another, and where each begins."""
    bounds, filled = np.zeros(keys + 1, np.int64), np.zeros(keys, np.int64)
    for i in range(len(members)):
        bounds[members[i, 1] + 1] += np.int64(members[i, 3]) - np.int64(members[i, 2]) - len(_NULL)
    for key in range(keys):
        bounds[key + 1] += bounds[key] + 1 + rows * (len(_NULL) + 1)
    joined, ends = np.empty(bounds[-1], np.uint8), bounds[:-1].copy()
    for key in range(keys):
        joined[ends[key]] = marks.OPEN_ARRAY
        ends[key] += 1
    for i in range(len(members)):
        key, start, stop = members[i, 1], np.int64(members[i, 2]), np.int64(members[i, 3])
        for _ in range(filled[key], members[i, 0]):
            ends[key] = _append(joined, ends[key], _NULL, 0, len(_NULL))
        ends[key], filled[key] = _append(joined, ends[key], text, start, stop), members[i, 0] + 1
    for key in range(keys):
        for _ in range(filled[key], rows):
            ends[key] = _append(joined, ends[key], _NULL, 0, len(_NULL))
        joined[ends[key] - 1] = marks.CLOSE_ARRAY
    return joined, bounds
