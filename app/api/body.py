"""Receives a request's body, within its limit."""

import numpy as np

from app.api.exchange import Incoming
from app.errors import GramfitError
from app.limits import Limits
from app.readers.json_document import Body


async def whole_body(request: Incoming, limits: Limits) -> Body:
    declared = int(request.headers.get(b"content-length", 0))
    if declared > limits.max_body_bytes:
        raise _too_large(f"The body has {declared:,} bytes", limits)
    piece, more = await _receive(request)
    if not more and len(piece) <= limits.max_body_bytes:
        return piece
    # Filled in place, since joining the pieces would cost as much as fitting them. Memory that is
    # never written to is never really taken.
    buffer, size = np.empty(declared or limits.max_body_bytes, np.uint8).data, 0
    while size + len(piece) <= len(buffer):
        buffer[size : size + len(piece)] = piece
        size += len(piece)
        if not more:
            return buffer[:size]
        piece, more = await _receive(request)
    raise _too_large("The body is long", limits)


async def _receive(request: Incoming) -> tuple[bytes, bool]:
    message = await request.receive()
    if message["type"] == "http.disconnect":
        raise GramfitError("malformed_body", "The upload was cut off. Send it again.")
    return message.get("body", b""), message.get("more_body", False)


def _too_large(what: str, limits: Limits) -> GramfitError:
    return limits.exceeded("max_body_bytes", what, "Send fewer rows or columns.")
