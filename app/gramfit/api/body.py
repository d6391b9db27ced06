"""Receives a request's body: whole, or as a stream that another thread reads."""

import asyncio
import io
import threading
from collections import deque
from typing import Any

import numpy as np
from starlette.types import Receive

from gramfit.api.admission import AbandonedError
from gramfit.api.stalls import Stalls
from gramfit.readers.json.document import Body
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits

# This much may wait for the reader before the client has to.
_AHEAD = 2**23
# The reader is woken for this much at a time.
_ENOUGH = 2**20


async def next_piece(receive: Receive, stalls: Stalls) -> tuple[bytes, bool]:
    """And whether more follows."""
    message = await stalls.bounded(receive())
    if message["type"] == "http.disconnect":
        raise AbandonedError
    return message.get("body", b""), message.get("more_body", False)


async def whole_body(receive: Receive, stalls: Stalls, declared: int, limits: Limits) -> Body:
    reserve("body", declared)
    piece, more = await next_piece(receive, stalls)
    if not more and len(piece) <= limits.max_body_bytes:
        return piece
    # Filled in place, since joining the pieces would cost as much as fitting them. Memory that is
    # never written to is never really taken.
    buffer, size = np.empty(declared or limits.max_body_bytes, np.uint8).data, 0
    while True:
        limits.check_size("max_body_bytes", size + len(piece))
        reserve("body", size + len(piece))
        buffer[size : size + len(piece)] = piece
        size += len(piece)
        if not more:
            return buffer[:size]
        piece, more = await next_piece(receive, stalls)


class Upload(io.RawIOBase):
    """It ends only when the client ends it, so a cut-off upload never looks like a short one."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._pieces: deque[memoryview] = deque()
        self._waiting_bytes = 0
        self._changed = threading.Condition()
        self._room = asyncio.Event()
        self._ended = self._full = False
        self._failure: BaseException | None = None

    async def fill(self, receive: Receive, stalls: Stalls) -> None:
        try:
            while not self._ended:
                piece, more = await next_piece(receive, stalls)
                with self._changed:
                    self._pieces.append(memoryview(piece))
                    self._waiting_bytes += len(piece)
                    self._ended, self._full = not more, self._waiting_bytes > _AHEAD
                    if self._ended or self._waiting_bytes >= _ENOUGH:
                        self._changed.notify()
                    self._room.clear()
                if self._full and more:
                    await self._room.wait()
        except BaseException as failure:
            with self._changed:
                self._failure = failure if isinstance(failure, Exception) else AbandonedError()
                # The failure's traceback leads back here, so only a collection would free them.
                self._pieces.clear()
                self._changed.notify()
            raise

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting_bytes or self._ended or self._failure)
            if self._failure is not None:
                raise self._failure
            count = 0
            while self._pieces and count < len(buffer):
                piece = self._pieces.popleft()
                size = min(len(piece), len(buffer) - count)
                buffer[count : count + size] = piece[:size]
                count += size
                if size < len(piece):
                    self._pieces.appendleft(piece[size:])
            self._waiting_bytes -= count
            if self._full and self._waiting_bytes <= _AHEAD // 2:
                self._full = False
                self._loop.call_soon_threadsafe(self._room.set)
        return count
