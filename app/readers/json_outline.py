"""The structure of a JSON text, found 64 bytes at a time and without decoding anything.

simdjson flattens whatever array it is given, so the shape of an array has to come from here.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numpy.typing import NDArray

from app.arrays import Ints
from app.jit import helper, intrinsic, kernel

Bytes = NDArray[np.uint8]

DEEPEST = 32
# What is known of an array that holds no text and no object. WIDTH is 0 for a flat one.
START, STOP, ITEMS, WIDTH = range(4)
IRREGULAR = -1

_SPAN = 64
_MOST_ARRAYS = 10_000
QUOTE, BACKSLASH, COLON, COMMA = b'"\\:,'
OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT = b"[]{}"


@intrinsic
def _matches(_: Any, text: Any, offset: Any, character: Any) -> Any:
    """A bit for each of 64 bytes that is the character. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), _SPAN)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        one = builder.insert_element(vector(ir.Undefined), arguments[2], ir.IntType(32)(0))
        every = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), _SPAN)([0] * _SPAN))
        equal = builder.icmp_unsigned("==", builder.load(address, align=1), every)
        return builder.bitcast(equal, ir.IntType(_SPAN))

    return types.int64(text, types.intp, types.uint8), emit


@intrinsic
def _ones(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


@helper
def _marks(text: Bytes, offset: int) -> tuple[int, int]:
    """The commas, and the other characters that matter."""
    others = _matches(text, offset, QUOTE) | _matches(text, offset, BACKSLASH)
    others |= _matches(text, offset, OPEN_ARRAY) | _matches(text, offset, CLOSE_ARRAY)
    others |= _matches(text, offset, OPEN_OBJECT) | _matches(text, offset, CLOSE_OBJECT)
    return _matches(text, offset, COMMA), others | _matches(text, offset, COLON)


def characters_of(text: bytes | memoryview) -> Bytes:
    # Read-only either way, so that a kernel is compiled once.
    return np.frombuffer(text.toreadonly() if type(text) is memoryview else text, np.uint8)


@kernel
def outline(text: Bytes) -> tuple[Ints, int, bool]:
    """The plain arrays, the number of object members, and whether the nesting is too deep.

    A plain array is the whole text, or a member of an object at most two objects down. None are
    given if there are very many. Nothing here says that the text is valid.
    """
    found = np.empty((min(len(text) // 2 + 1, _MOST_ARRAYS), 4), np.int64)
    count = members = depth = arrays_open = commas_before = 0
    start = commas_at_start = commas_at_row = width = rows = 0
    in_string = plain = False
    escaped = -1
    last = np.zeros(_SPAN, np.uint8)
    for offset in range(0, len(text), _SPAN):
        if offset + _SPAN <= len(text):
            commas, marks = _marks(text, offset)
        else:
            for i in range(len(text) - offset):
                last[i] = text[offset + i]
            commas, marks = _marks(last, 0)
        while marks:
            below = (marks - 1) & ~marks
            marks &= marks - 1
            at, seen = offset + _ones(below), commas_before + _ones(commas & below)
            character = text[at]
            if in_string:
                if at != escaped:
                    in_string = character != QUOTE
                    escaped = at + 1 if character == BACKSLASH else -1
            elif character == OPEN_ARRAY:
                if not arrays_open:
                    plain, start, commas_at_start, width, rows = depth <= 2, at, seen, 0, 0
                commas_at_row, arrays_open, depth = seen, arrays_open + 1, depth + 1
            elif character == CLOSE_ARRAY:
                arrays_open, depth = arrays_open - 1, depth - 1
                if arrays_open:
                    cells = seen - commas_at_row + 1
                    width = cells if arrays_open == 1 and width in (0, cells) else IRREGULAR
                    rows += 1
                elif plain:
                    items = seen - commas_at_start + 1
                    if count < len(found):
                        found[count, START], found[count, STOP] = start, at + 1
                        found[count, ITEMS] = items
                        found[count, WIDTH] = IRREGULAR if rows and rows * width != items else width
                    count, plain = count + 1, False
            else:
                in_string, plain = character == QUOTE, False
                members += character == COLON
                depth += int(character == OPEN_OBJECT) - int(character == CLOSE_OBJECT)
            if depth > DEEPEST:
                return found[:0], members, True
        commas_before += _ones(commas)
    return found[: count if count <= len(found) else 0], members, False
