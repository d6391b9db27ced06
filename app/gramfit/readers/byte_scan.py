"""Finds characters in a text 64 bytes at a time, for the kernels that find its structure."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numpy.typing import NDArray

from gramfit.runtime.jit import helper, intrinsic

Bytes = NDArray[np.uint8]

SPAN = 64
QUOTE, BACKSLASH, COLON, COMMA, NEWLINE, SPACE = b'"\\:,\n '
OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT = b"[]{}"


def characters_of(text: bytes | memoryview) -> Bytes:
    """Return a text as an array of bytes, without copying it."""
    # Read-only either way, so that a kernel is compiled once.
    return np.frombuffer(text.toreadonly() if type(text) is memoryview else text, np.uint8)


@intrinsic
def matches(_: Any, text: Any, offset: Any, character: Any) -> Any:
    """Return a bit for each of the next 64 bytes that is the character.

    `offset` must be within the text.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), SPAN)
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        start, left = (
            builder.gep(array.data, [arguments[1]]),
            builder.sub(array.nitems, arguments[1]),
        )
        room, short = (
            cgutils.alloca_once(builder, vector),
            builder.icmp_signed("<", left, left.type(SPAN)),
        )
        with builder.if_then(short, likely=False):
            builder.store(vector(None), room)
            cgutils.raw_memcpy(builder, room, start, left, 1)
        span = builder.load(builder.select(short, room, builder.bitcast(start, room.type)), align=1)
        one = builder.insert_element(vector(ir.Undefined), arguments[2], ir.IntType(32)(0))
        every = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), SPAN)([0] * SPAN))
        return builder.bitcast(builder.icmp_unsigned("==", span, every), ir.IntType(SPAN))

    return types.int64(text, types.intp, types.uint8), emit


@intrinsic
def ones(_: Any, bits: Any) -> Any:
    """Count the bits that are set."""
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


@helper
def occurrences(text: Bytes, character: int) -> int:
    """Count how often a character occurs in a text."""
    count = 0
    for offset in range(0, len(text), SPAN):
        count += ones(matches(text, offset, character))
    return count
