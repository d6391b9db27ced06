"""Turns JSON records into JSON columns, which decode without a Python object for each number."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from gramfit.arrays import Ints
from gramfit.readers import byte_scan
from gramfit.readers.byte_scan import COLON, COMMA, QUOTE, Bytes
from gramfit.readers.json.numbers import numbers_in
from gramfit.readers.json.texts import texts_in
from gramfit.readers.json.tokens import after_space, after_value, character_at, same
from gramfit.runtime.jit import inlined, kernel
from gramfit.runtime.job import reserve

_MOST_KEYS = 2048
# Records with more absent keys than this for each byte of text are not worth a full table.
_CELLS_PER_BYTE = 0.5
_NULL = np.frombuffer(b"null", np.uint8)


@dataclass(frozen=True)
class Records:
    """Holds a list of JSON objects as one column for each key."""

    size: int
    columns: dict[str, Any]  # arrays, `Texts`, or lists of JSON values


def records_in(text: memoryview, separator: int) -> Records | None:
    """Decode objects of single values, with a comma or line ends between them.

    Return None for any other text. The kernel checks what lies between the keys and values, and
    the decoders check those.
    """
    characters = byte_scan.characters_of(text)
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
            found: Any = numbers_in(column, rows, 0) if column[1] != QUOTE else None
            found = texts_in(column, rows) if found is None else found
            if found is None:
                reserve(f"column {len(columns)}", 80 * rows + len(column))
            columns[name] = orjson.loads(column) if found is None else found
    except orjson.JSONDecodeError:
        return None
    # Escapes can spell one name in two ways.
    return Records(rows, columns) if len(columns) == len(names) else None


@kernel
def _members(text: Bytes, separator: int) -> tuple[Ints, Any, int]:
    """Each key's span, each member's row, key and value's span, and the rows: 0 if it gave up."""
    keys, last_rows = np.empty((_MOST_KEYS, 2), np.int64), np.full(_MOST_KEYS, -1)
    members = np.empty((byte_scan.occurrences(text, COLON), 4), np.uint32)
    failure = keys[:0], members[:0], 0
    inside, known, count, rows, key, searched = separator == COMMA, 0, 0, 0, -1, 0
    at = after_space(text, 0, True)
    while character_at(text, at) == byte_scan.OPEN_OBJECT:
        at = after_space(text, at + 1, inside)
        more = character_at(text, at) != byte_scan.CLOSE_OBJECT
        while more:
            # Keys mostly come in the order in which they were first seen.
            found = False
            for _ in range(known):
                key, searched = key + 1 if key + 1 < known else 0, searched + 1
                found = same(text, at, keys[key, 0], keys[key, 1])
                if found:
                    break
            if not found:
                if known == _MOST_KEYS or character_at(text, at) != QUOTE:
                    return failure
                key, known = known, known + 1
                keys[key, 0], keys[key, 1] = at, min(after_value(text, at), len(text))
            at = after_space(text, at + keys[key, 1] - keys[key, 0], inside)
            start = after_space(text, at + 1, inside)
            stop = after_value(text, start)
            if (
                character_at(text, at) != COLON
                or not start < stop <= len(text)
                or last_rows[key] == rows
            ):
                return failure
            last_rows[key] = rows
            members[count, 0], members[count, 1] = rows, key
            members[count, 2], members[count, 3] = start, stop
            at, count = after_space(text, stop, inside), count + 1
            more = character_at(text, at) == COMMA
            if more:
                at = after_space(text, at + 1, inside)
        if character_at(text, at) != byte_scan.CLOSE_OBJECT or searched > 4 * len(text):
            return failure
        at, rows = after_space(text, at + 1, inside), rows + 1
        if at < len(text) and character_at(text, at) != separator:
            return failure
        ended, at = at == len(text), after_space(text, at + 1, True)
        if ended or (at == len(text) and not inside):
            return keys[:known], members[:count], rows
    return failure


@inlined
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
        joined[ends[key]] = byte_scan.OPEN_ARRAY
        ends[key] += 1
    for i in range(len(members)):
        key, start, stop = members[i, 1], np.int64(members[i, 2]), np.int64(members[i, 3])
        for _ in range(filled[key], members[i, 0]):
            ends[key] = _append(joined, ends[key], _NULL, 0, len(_NULL))
        ends[key], filled[key] = _append(joined, ends[key], text, start, stop), members[i, 0] + 1
    for key in range(keys):
        for _ in range(filled[key], rows):
            ends[key] = _append(joined, ends[key], _NULL, 0, len(_NULL))
        joined[ends[key] - 1] = byte_scan.CLOSE_ARRAY
    return joined, bounds
