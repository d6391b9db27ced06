"""Finds characters in a text 64 bytes at a time, for the kernels that find its structure."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numpy.typing import NDArray

from app.jit import helper, intrinsic

Bytes = NDArray[np.uint8]

SPAN = 64
QUOTE, BACKSLASH, COLON, COMMA, NEWLINE, SPACE = b'"\\:,\n '
OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT = b"[]{}"


def characters_of(text: bytes | memoryview) -> Bytes:
    # Read-only either way, so that a kernel is compiled once.
    return np.frombuffer(text.toreadonly() if type(text) is memoryview else text, np.uint8)


@intrinsic
def _whole_span(_: Any, text: Any, offset: Any, character: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), SPAN)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        one = builder.insert_element(vector(ir.Undefined), arguments[2], ir.IntType(32)(0))
        every = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), SPAN)([0] * SPAN))
        equal = builder.icmp_unsigned("==", builder.load(address, align=1), every)
        return builder.bitcast(equal, ir.IntType(SPAN))

    return types.int64(text, types.intp, types.uint8), emit


@intrinsic
def ones(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


@helper
def matches(text: Bytes, offset: int, character: int) -> int:
    """A bit for each of the next 64 bytes that is the character."""
    if offset + SPAN <= len(text):
        bits: int = _whole_span(text, offset, character)
        return bits
    bits = 0
    for i in range(len(text) - offset):
        bits |= int(text[offset + i] == character) << i
    return bits


@helper
def occurrences(text: Bytes, character: int) -> int:
    count = 0
    for offset in range(0, len(text), SPAN):
        count += ones(matches(text, offset, character))
    return count
