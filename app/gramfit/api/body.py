"""Receives a request's body: whole, onto disk while it waits, or as a stream for another thread."""

import asyncio
import io
import tempfile
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from time import monotonic
from typing import IO, Any

import numpy as np
from starlette.types import Receive, Scope

from gramfit.api.admission import AbandonedError
from gramfit.errors import GramfitError

# A server may set this in a scope. It spares a small request its timer, a few percent of its time.
ALL_RECEIVED = "gramfit.all_received"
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


class _Lull:
    """The time for which a client has been awaited since it last sent `enough` bytes."""

    def __init__(self, size: int, enough: int) -> None:
        self._size, self._enough, self._seconds = size, enough, 0.0

    def seconds(self, size: int, waited: float) -> float:
        if size - self._size >= self._enough:
            self._size, self._seconds = size, 0.0
        self._seconds += waited
        return self._seconds


class RequestBody:
    """What has come of a body so far, and the way to the rest."""

    size, ended = 0, False
    spool: IO[bytes] | None = None
    _is_awaited = False

    def __init__(self, scope: Scope, receive: Receive, stall_seconds: float) -> None:
        self._scope, self.receive, self._stall_seconds = scope, receive, stall_seconds
        self.held: list[bytes | memoryview] = []  # what comes after the spool
        self._began = monotonic()

    @property
    def is_fast(self) -> bool:
        """Say whether the body is coming quickly enough to be worked on as it arrives."""
        return self.size >= _FAST_BYTES_PER_SECOND * (monotonic() - self._began)

    async def begin(self) -> None:
        """Receive a small body whole, or the start of any other."""
        if ALL_RECEIVED in self._scope:
            self.held.append(await self.next_piece())
            return
        async with self.watched():
            while not self.ended and self.size <= IN_MEMORY:
                self.held.append(await self.next_piece())

    async def next_piece(self) -> bytes:
        """Wait for more of the body, for as long as `watched` allows."""
        self._is_awaited = True
        message = await self.receive()
        self._is_awaited = False
        if message["type"] == "http.disconnect":
            self.ended = True
            raise AbandonedError
        piece: bytes = message.get("body", b"")
        self.size, self.ended = self.size + len(piece), not message.get("more_body", False)
        return piece

    @asynccontextmanager
    async def watched(self, others_wait: Callable[[], bool] = bool) -> AsyncIterator[None]:
        """Refuse a client that stalls, or that only trickles at a time when `others_wait`.

        Its progress is sampled, since a timer for each piece slows a large upload by a tenth.
        """
        loop, step = asyncio.get_running_loop(), min(self._stall_seconds, _PROGRESS_SECONDS) / 6
        problem, silent, slow = "", _Lull(self.size, 1), _Lull(self.size, _PROGRESS_BYTES)

        def check() -> None:
            nonlocal problem
            waited = step if self._is_awaited else 0.0
            if silent.seconds(self.size, waited) > self._stall_seconds:
                problem = (
                    f"Nothing came for {self._stall_seconds:g} seconds (GRAMFIT_STALL_SECONDS)"
                )
            elif slow.seconds(self.size, waited) > _PROGRESS_SECONDS and others_wait():
                problem = "The upload slowed to a trickle while others were waiting for its memory"
            if problem:
                limit.reschedule(loop.time())
            else:
                timers[0] = loop.call_later(step, check)

        timers = [loop.call_later(step, check)]
        try:
            async with asyncio.timeout(None) as limit:
                yield
        except TimeoutError:
            raise GramfitError(
                "timeout", f"{problem}. Send the body without long pauses."
            ) from None
        finally:
            timers.pop().cancel()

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
        seconds, self._stall_seconds = (
            self._stall_seconds,
            min(self._stall_seconds, _DRAIN_PAUSE_SECONDS),
        )
        with suppress(TimeoutError, GramfitError, AbandonedError):
            async with asyncio.timeout(seconds), self.watched():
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

    async def fill(self, others_wait: Callable[[], bool]) -> None:
        """Receive the rest, as fast as it is read."""
        try:
            async with self._body.watched(others_wait):
                while not self._ended:
                    self._add(await self._body.next_piece())
                    if self._full and not self._ended:
                        await self._room.wait()
        except BaseException as failure:
            with self._changed:
                self._failure = failure if isinstance(failure, Exception) else AbandonedError()
                # The failure's traceback leads back here, so only a collection would free them.
                self._pieces.clear()
                self._changed.notify()
            raise

    def _add(self, piece: bytes) -> None:
        with self._changed:
            self._pieces.append(memoryview(piece))
            self._waiting_bytes += len(piece)
            self._ended, self._full = self._body.ended, self._waiting_bytes > _AHEAD
            if self._ended or self._waiting_bytes >= _ENOUGH:
                self._changed.notify()
            self._room.clear()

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
