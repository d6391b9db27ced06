"""Arrays of JSON numbers as NumPy arrays, with no Python object for each."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import simdjson
from numpy.typing import NDArray

from gramfit.arrays import EXACT_LIMIT, Floats

# simdjson holds the GIL, and needs eight times a text's size. A piece this long stays in the cache.
# It must take longer than the server's switch interval: the GIL is let go for an instant after
# each, which restarts the wait of any thread that wants it.
_PIECE = 2**19
_BETWEEN_ITEMS = re.compile(rb"(),")
_BETWEEN_ROWS = re.compile(rb"\][ \t\r\n]*(),")
# simdjson takes no null among numbers, so one is spelled as this. A count shows if any real one is.
_NULL = -1.2345678987654321e-307
_NULL_TEXT = b" %r " % _NULL
# Making a parser takes longer than a short array does.
_SPARE_PARSERS: deque[simdjson.Parser] = deque(maxlen=2)


def numbers_in(text: memoryview, items: int, width: int) -> NDArray[Any] | None:
    """Decode `items` numbers or nulls, flat or in rows of `width`. Return None for other text."""
    try:
        values = _parsed(text, items, width, "d")
        if width:
            return values
        first = values.item(0)
        if first % 1 > 0 or not np.fmax.reduce(np.abs(values)) >= EXACT_LIMIT:
            return values
        # Whole numbers stay whole, for they may be identifiers of 19 digits.
        return _parsed(text, items, 0, "i")
    except ValueError, TypeError, RuntimeError:
        return None


def _parsed(text: memoryview, items: int, width: int, kind: str) -> NDArray[Any]:
    if len(text) <= _PIECE:
        try:
            parser = _SPARE_PARSERS.pop()
        except IndexError:
            parser = simdjson.Parser()
        values = _flat(parser, text, kind)
        # Not after a failure, whose traceback still holds its document.
        _SPARE_PARSERS.append(parser)
        return values.reshape((items // width, width) if width else items)
    parser = simdjson.Parser()
    # Column by column, which is how they will be read.
    columns = np.empty((width or 1, items // (width or 1)), np.float64 if kind == "d" else np.int64)
    filled = 0
    for piece in _pieces(text, _BETWEEN_ROWS if width else _BETWEEN_ITEMS):
        rows = _flat(parser, piece, kind).reshape(-1, len(columns))
        if filled + len(rows) > columns.shape[1]:
            raise ValueError
        columns[:, filled : filled + len(rows)] = rows.T
        filled += len(rows)
    if filled < columns.shape[1]:
        raise ValueError
    return columns.T if width else columns[0]


def _pieces(text: memoryview, between: re.Pattern[bytes]) -> Iterator[bytes]:
    start = 1
    while start < len(text):
        found = between.search(text, start + _PIECE)
        stop = found.start(1) if found else len(text) - 1
        yield b"".join((b"[", text[start:stop], b"]"))
        start = stop + 1


def _flat(parser: Any, text: bytes | memoryview, kind: str) -> NDArray[Any]:
    if kind == "i":
        return np.frombuffer(parser.parse(text).as_buffer(of_type="i"), np.int64)
    try:
        return np.frombuffer(parser.parse(text).as_buffer(of_type="d"))
    except TypeError, ValueError:
        pass
    # Python's json module writes NaN for a missing number.
    return _with_nulls(parser, bytes(text).replace(b"NaN", b"null"))


def _with_nulls(parser: Any, text: bytes) -> Floats:
    spelled = text.replace(b"null", _NULL_TEXT)
    values = np.frombuffer(parser.parse(spelled).as_buffer(of_type="d"))
    nulls = values == _NULL
    if np.count_nonzero(nulls) * (len(_NULL_TEXT) - 4) != len(spelled) - len(text):
        raise ValueError
    return np.where(nulls, np.nan, values)
