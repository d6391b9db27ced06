"""Receives a request's body: whole, onto disk while it waits, or as a stream for another thread."""

import asyncio
import io
import tempfile
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import IO, Any

import numpy as np
from starlette.types import Message, Receive

from gramfit.api.admission import AbandonedError
from gramfit.errors import GramfitError

# Until its turn, a request holds this much in memory, and then up to this much on disk.
IN_MEMORY, _ON_DISK = 2**18, 2**28
# A slower upload would hold its memory for long, and gains little from being read as it arrives.
_FAST_BYTES_PER_SECOND = 10**7
# While others wait for its memory, an upload must bring this much in this many seconds.
_PROGRESS_BYTES, _PROGRESS_SECONDS = 2**20, 3.0
# A refused upload is read to its end, unless it pauses for this long.
_DRAIN_PAUSE_SECONDS = 2.0
# This much may wait for the reader before the client has to.
_AHEAD = 2**23
# The reader is woken for this much at a time.
_ENOUGH = 2**20


class RequestBody:
    """What has come of a body so far, and the way to the rest."""

    def __init__(self, receive: Receive, stall_seconds: float) -> None:
        self.receive, self._stall_seconds = receive, stall_seconds
        self.size, self.ended = 0, False
        self.held: list[bytes | memoryview] = []  # what comes after the spool
        self.spool: IO[bytes] | None = None
        self._began = monotonic()
        self._others_wait: Callable[[], bool] | None = None
        # Its size when it last made progress, and how long it may yet take to make more.
        self._progress, self._patience, self._trickles = 0, _PROGRESS_SECONDS, False

    @property
    def is_fast(self) -> bool:
        """Say whether the body is coming quickly enough to be worked on as it arrives."""
        return self.size >= _FAST_BYTES_PER_SECOND * (monotonic() - self._began)

    def hurry_when(self, others_wait: Callable[[], bool]) -> None:
        """From now on, refuse an upload that only trickles at a time when `others_wait`."""
        self._others_wait = others_wait

    async def next_piece(self) -> bytes:
        """Wait for more of the body. A client that has gone or has stalled is an error."""
        try:
            async with asyncio.timeout(self._stall_seconds) as limit:
                message = await (
                    self.receive() if self._others_wait is None else self._hurried(limit)
                )
        except TimeoutError:
            problem = f"Nothing came for {self._stall_seconds:g} seconds (GRAMFIT_STALL_SECONDS)"
            if self._trickles:
                problem = "The upload slowed to a trickle while others were waiting for its memory"
            raise GramfitError(
                "timeout", f"{problem}. Send the body without long pauses."
            ) from None
        if message["type"] == "http.disconnect":
            self.ended = True
            raise AbandonedError
        piece: bytes = message.get("body", b"")
        self.size, self.ended = self.size + len(piece), not message.get("more_body", False)
        return piece

    async def _hurried(self, limit: asyncio.Timeout) -> Message:
        """Only the time spent waiting for the client counts against it."""
        loop, start = asyncio.get_running_loop(), monotonic()
        if self.size - self._progress >= _PROGRESS_BYTES:
            self._progress, self._patience = self.size, _PROGRESS_SECONDS

        def check() -> None:
            self._trickles = self._others_wait is not None and self._others_wait()
            if not self._trickles:
                timers.append(loop.call_later(_PROGRESS_SECONDS / 3, check))
            elif not limit.expired():
                limit.reschedule(loop.time())

        timers = [loop.call_later(max(self._patience, 0), check)]
        try:
            return await self.receive()
        finally:
            timers[-1].cancel()
            self._patience -= monotonic() - start

    def to_disk(self) -> bool:
        """Move what is held to the spool, and say whether there is room there for more."""
        try:
            # Unbuffered, so that a full disk is known at once, with nothing lost.
            self.spool = self.spool or tempfile.TemporaryFile(prefix="gramfit-", buffering=0)  # noqa: SIM115
            self.spool.seek(0, io.SEEK_END)
            while self.held:
                self.held[0] = self.held[0][self.spool.write(self.held[0]) :]
                if not len(self.held[0]):
                    del self.held[0]
        except OSError:
            return False
        return self.size < _ON_DISK

    async def gather(self, length: int) -> None:
        """Receive all of a body of known length, none of which is on disk, as one piece."""
        # Filled in place, since joining the pieces would cost as much as fitting them.
        buffer, filled = np.empty(length, np.uint8).data, 0
        while self.held or not self.ended:
            piece = self.held.pop(0) if self.held else await self.next_piece()
            if filled + len(piece) > length:
                raise GramfitError("malformed_body", "The body is longer than its Content-Length.")
            buffer[filled : filled + len(piece)] = piece
            filled += len(piece)
        self.held = [buffer[:filled]]

    async def drain(self) -> None:
        """Read and forget the rest. A client that is still sending would not see its refusal."""
        self.close()
        self._others_wait, seconds = None, self._stall_seconds
        self._stall_seconds = min(seconds, _DRAIN_PAUSE_SECONDS)
        with suppress(TimeoutError, GramfitError, AbandonedError):
            async with asyncio.timeout(seconds):
                while not self.ended:
                    await self.next_piece()

    def close(self) -> None:
        """Let go of what has come."""
        self.held = []
        if self.spool is not None:
            self.spool.close()


class Upload(io.RawIOBase):
    """A body from its start, for another thread to read while the rest of it arrives.

    It ends only when the client ends it, so a cut-off upload never looks like a short one.
    """

    def __init__(self, body: RequestBody) -> None:
        self._body, self._spool, self._loop = body, body.spool, asyncio.get_running_loop()
        if self._spool is not None:
            self._spool.seek(0)
        self._pieces = deque(memoryview(piece) for piece in body.held)
        self._waiting_bytes = sum(map(len, self._pieces))
        self._changed = threading.Condition()
        self._room = asyncio.Event()
        self._ended, self._full = body.ended, False
        self._failure: BaseException | None = None

    async def fill(self) -> None:
        """Receive the rest, as fast as it is read."""
        try:
            while not self._ended:
                piece = await self._body.next_piece()
                with self._changed:
                    self._pieces.append(memoryview(piece))
                    self._waiting_bytes += len(piece)
                    self._ended, self._full = self._body.ended, self._waiting_bytes > _AHEAD
                    if self._ended or self._waiting_bytes >= _ENOUGH:
                        self._changed.notify()
                    self._room.clear()
                if self._full and not self._ended:
                    await self._room.wait()
        except BaseException as failure:
            with self._changed:
                self._failure = failure if isinstance(failure, Exception) else AbandonedError()
                # The failure's traceback leads back here, so only a collection would free them.
                self._pieces.clear()
                self._changed.notify()
            raise

    def readable(self) -> bool:
        """Say that it can be read."""
        return True

    def readinto(self, buffer: Any) -> int:
        """Wait for some of the body, and copy it."""
        if self._spool is not None:
            if count := self._spool.readinto(buffer):  # type: ignore[attr-defined]
                return int(count)
            self._spool = None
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
        return int(count)
