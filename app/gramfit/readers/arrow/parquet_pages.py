"""A Parquet file's encodings, and how large its pages are once decompressed.

The library can tell only what the footer claims, and aborts the process if that is damaged.
"""

import numpy as np

from gramfit.arrays import Ints
from gramfit.readers.byte_scan import Bytes, characters_of
from gramfit.runtime.jit import helper, kernel

# Types in Thrift's compact protocol. Those below _BYTE are booleans.
_BYTE, _INT16, _INT64, _DOUBLE, _BINARY, _LIST, _SET, _STRUCT = 3, 4, 6, 7, 8, 9, 10, 12
# A path has the numbers of the fields that lead to a struct, as digits.
_BASE = 64
# From parquet.thrift: row_groups, columns, meta_data; its fields; and those of a page's header.
_CHUNK = (4 * _BASE + 1) * _BASE + 3
_ENCODINGS, _LENGTH, _DATA_START, _DICTIONARY_START = 2, 7, 9, 11
_EXPANDED, _STORED = 2, 3
_FIELDS = 12
# A bit for each encoding, by its number there.
PREFIXED_TEXT = 1 << 7
DELTA_TEXT = 1 << 6 | PREFIXED_TEXT
_DEEPEST = 16
# What is known of each struct or list that is open. A struct has no items.
_PATH, _FIELD, _ITEMS, _ITEM_TYPE = range(4)


@helper
def _varint(data: Bytes, at: int) -> tuple[int, int]:
    """And where it ends, which is past the data if it never does."""
    value = 0
    for place in range(min(10, len(data) - at)):
        value |= (int(data[at + place]) & 127) << (7 * place)
        if data[at + place] < 128:
            return value, at + place + 1
    return 0, len(data) + 1


@helper
def _signed(data: Bytes, at: int) -> tuple[int, int]:
    value, at = _varint(data, at)
    return (value >> 1) ^ -(value & 1), at


@helper
def _walk(data: Bytes, at: int, wanted: int, found: Ints, stack: Ints) -> int:
    """Passes a struct, and notes the integers of each struct at the `wanted` path in `found`.

    Returns its end, or -1 if it is damaged or does not have one for each row.
    """
    depth = count = stack[0, _PATH] = stack[0, _FIELD] = 0
    stack[0, _ITEMS] = -1
    while 0 <= at < len(data) and 0 <= depth < _DEEPEST - 1:
        path, field, items = stack[depth, _PATH], stack[depth, _FIELD], stack[depth, _ITEMS]
        kind = stack[depth, _ITEM_TYPE]
        if items < 0:
            kind, step, at = data[at] & 15, data[at] >> 4, at + 1
            field, at = (field + step, at) if step or not kind else _signed(data, at)
        if not items or (items < 0 and not kind):
            count, depth = count + (items < 0 and path == wanted), depth - 1
            continue
        stack[depth, _FIELD], stack[depth, _ITEMS] = field, max(items - 1, -1)
        size = 0
        if _INT16 <= kind <= _INT64:
            value, at = _signed(data, at)
            if items < 0 and path == wanted and 0 <= field < _FIELDS and count < len(found):
                found[count, field] = value
            elif items > 0 and path == _CHUNK * _BASE + _ENCODINGS and count < len(found):
                found[count, _ENCODINGS] |= 1 << (value & 31)
        elif kind == _BINARY:
            size, at = _varint(data, at)
        elif kind <= _DOUBLE:
            size = 8 if kind == _DOUBLE else int(kind == _BYTE or items > 0)
        elif kind in (_LIST, _SET, _STRUCT) and at < len(data):
            depth, length = depth + 1, -1
            if kind != _STRUCT:
                length, stack[depth, _ITEM_TYPE], at = data[at] >> 4, data[at] & 15, at + 1
                length, at = _varint(data, at) if length == 15 else (length, at)
            stack[depth, _PATH] = path * _BASE + min(field, _BASE - 1) if items < 0 else path
            stack[depth, _FIELD], stack[depth, _ITEMS] = 0, length
        else:
            return -1
        at = at + size if 0 <= size <= len(data) else -1
    return at if depth < 0 and count == len(found) else -1


class Footer:
    """Knows where each column's chunks lie. Any method raises EOFError if the file is damaged."""

    def __init__(self, file: memoryview, groups: int, columns: int) -> None:
        self._start = len(file) - 8 - int.from_bytes(file[-8:-4], "little")
        if not 0 <= self._start <= len(file) - groups * columns:
            raise EOFError
        places = np.zeros((groups * columns, _FIELDS), np.int64)
        if not read_chunks(characters_of(file), self._start, places):
            raise EOFError
        self._places = places.reshape(groups, columns, _FIELDS)
        self.encodings: list[int] = np.bitwise_or.reduce(self._places[..., _ENCODINGS]).tolist()

    def page_sizes(
        self, file: memoryview, groups: list[int], columns: list[int]
    ) -> tuple[Ints, Ints]:
        """Return the sum of each chunk's pages, and the largest, both as (groups, columns)."""
        chosen = self._places[groups][:, columns]
        places = np.ascontiguousarray(chosen.reshape(-1, _FIELDS))
        sizes = read_page_sizes(characters_of(file), self._start, places)
        if len(sizes) < len(places):
            raise EOFError
        return sizes[:, 0].reshape(chosen.shape[:2]), sizes[:, 1].reshape(chosen.shape[:2])


@kernel
def read_chunks(file: Bytes, footer: int, places: Ints) -> bool:
    """Fill in the integers of each chunk's entry in the footer. Return whether that is sound."""
    return _walk(file, footer, _CHUNK, places, np.zeros((_DEEPEST, 4), np.int64)) >= 0


@kernel
def read_page_sizes(file: Bytes, footer: int, places: Ints) -> Ints:
    """Return (chunks, 2): the sum of each one's pages, and the largest. It is empty if damaged."""
    header, stack = np.zeros((1, _FIELDS), np.int64), np.zeros((_DEEPEST, 4), np.int64)
    sizes = np.zeros((len(places), 2), np.int64)
    unread = footer
    for index in range(len(places)):
        place = places[index]
        at = place[_DATA_START]
        at = place[_DICTIONARY_START] if 0 < place[_DICTIONARY_START] < at else at
        stop, unread = at + place[_LENGTH], unread - place[_LENGTH]
        # Chunks that overlapped could take any time.
        if not (at >= 0 and 0 <= place[_LENGTH] <= footer and unread >= 0):
            return sizes[:0]
        while at < stop:
            header[0, _EXPANDED] = header[0, _STORED] = -1
            at = _walk(file, at, 0, header, stack)
            size = max(header[0, _EXPANDED], header[0, _STORED])
            if min(at, header[0, _EXPANDED], header[0, _STORED]) < 0 or size >= 2**31:
                return sizes[:0]
            at += header[0, _STORED]
            sizes[index, 0], sizes[index, 1] = sizes[index, 0] + size, max(sizes[index, 1], size)
    return sizes
