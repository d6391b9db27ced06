"""Bounds the requests being worked on and the memory that they hold, and queues the others.

A request is admitted with an allowance, and takes more as it goes if there is more. One that can
start again gives way when there is not. One that cannot, a stream, waits while the others finish.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

from gramfit.errors import GramfitError

# On the event loop a request may take this much for any one purpose. That bounds its time as well.
_SMALL = 2**21
_LONGEST_QUEUE = 1024
# Others may overtake the first in the queue only until it has waited for this share of its time.
_OVERTAKEN_FOR = 1 / 3
_POLL_SECONDS = 0.25


class NotSmallError(Exception):
    """The request is too much work for the event loop."""


class AbandonedError(Exception):
    """Nobody is waiting for the reply any more."""


class ShortageError(Exception):
    """The request needs `size` bytes, which others hold for now."""

    def __init__(self, size: int) -> None:
        self.size = size


class SmallJob:
    """For a request that is tried on the event loop, since a thread hop costs more than its fit."""

    def reserve(self, purpose: str, size: int) -> None:
        """Allow only a little."""
        if size > _SMALL:
            raise NotSmallError

    def raise_if_cancelled(self) -> None:
        """Do nothing, since the work is over before a client could leave."""


def overloaded(what: str) -> GramfitError:
    """Return the refusal of a request that would be welcome at another time."""
    return GramfitError("overloaded", f"The service has {what}. Try again shortly.")


class _Waiter(NamedTuple):
    allowance: int
    since: float
    turn: asyncio.Future[AdmittedJob]


class Admission:
    """One worker's budget. Only `AdmittedJob.reserve` is called from other threads."""

    def __init__(self, memory: int, most_requests: int, queue_seconds: float) -> None:
        self.memory, self.most_requests, self.queue_seconds = memory, most_requests, queue_seconds
        self.reserved = self.in_flight = 0
        self.queue: deque[_Waiter] = deque()
        self.freed = threading.Condition()
        self.growing: list[AdmittedJob] = []  # the streams that are waiting for more memory
        self.on_admit: Callable[[], None] = lambda: None
        self.on_growth: Callable[[int], None] = lambda size: None  # before a job takes more

    def is_contended(self) -> bool:
        """Say whether some request is waiting for what others hold."""
        return bool(self.queue or self.growing)

    def has_room(self, allowance: int) -> bool:
        """Say whether a request would be admitted at once."""
        return self._fits(allowance) and (not self.queue or self._may_overtake())

    async def admit(self, allowance: int, again: bool = False) -> AdmittedJob:
        """Wait for a turn. A request that has given way comes `again`, and goes first."""
        if self.has_room(allowance):
            return self._start(allowance)
        if len(self.queue) >= _LONGEST_QUEUE:
            raise overloaded("as many requests waiting as it takes")
        waiter = _Waiter(allowance, monotonic(), asyncio.get_running_loop().create_future())
        (self.queue.appendleft if again else self.queue.append)(waiter)
        self.on_admit()
        try:
            self.call_next()
            await asyncio.wait([waiter.turn], timeout=self.queue_seconds)
        except asyncio.CancelledError:
            if waiter.turn.done():
                waiter.turn.result().end()
            raise
        finally:
            if not waiter.turn.done():
                self.queue.remove(waiter)
                self.call_next()
        if not waiter.turn.done():
            seconds = f"{self.queue_seconds:g} seconds (GRAMFIT_QUEUE_SECONDS)"
            raise overloaded(f"had no room for this request in {seconds}")
        return waiter.turn.result()

    def call_next(self) -> None:
        """Admit whoever in the queue there is room for."""
        for waiter in list(self.queue):
            if self._fits(waiter.allowance):
                self.queue.remove(waiter)
                waiter.turn.set_result(self._start(waiter.allowance))
            elif not self._may_overtake():
                return

    def _fits(self, allowance: int) -> bool:
        has_memory = self.reserved + min(allowance, self.memory) <= self.memory
        return has_memory and self.in_flight < self.most_requests and not self.growing

    def _may_overtake(self) -> bool:
        return monotonic() - self.queue[0].since < _OVERTAKEN_FOR * self.queue_seconds

    def _start(self, allowance: int) -> AdmittedJob:
        with self.freed:
            # A running job may have grown since there was found to be room.
            allowance = min(allowance, self.memory - self.reserved)
            self.reserved += allowance
        self.in_flight += 1
        self.on_admit()
        return AdmittedJob(self, allowance)


class AdmittedJob:
    """A request's share of the budget."""

    def __init__(self, admission: Admission, allowance: int) -> None:
        self._admission, self._taken = admission, allowance
        self._purposes: dict[str, int] = {}
        self._needed = 0
        self._ended = False
        self.can_restart = self.abandoned = False

    def reserve(self, purpose: str, size: int) -> None:
        """Count `size` bytes for a purpose, which holds the most that it has asked for."""
        admission = self._admission
        with admission.freed:
            held = self._purposes.get(purpose, 0)
            # What another of its threads has asked for may not have been granted.
            if size <= held and self._needed <= self._taken:
                return
            self.raise_if_cancelled()
            self._purposes[purpose] = max(size, held)
            self._needed += max(size - held, 0)
            if self._needed > admission.memory:
                detail = (
                    f"The request needs about {self._needed:,} bytes of memory, which is more than "
                    f"the limit of {admission.memory:,} (GRAMFIT_MAX_MEMORY_BYTES) allows. Send "
                    "less or ask for less, or send a large table as CSV, Arrow or Parquet."
                )
                raise GramfitError("too_large", detail)
            if not self._has_room():
                self._wait_for_room()
            admission.reserved += max(self._needed - self._taken, 0)
            self._taken = max(self._taken, self._needed)
        admission.on_growth(size - held)

    def raise_if_cancelled(self) -> None:
        """Raise if the client has gone."""
        if self.abandoned:
            raise AbandonedError

    def keep_only(self, size: int) -> None:
        """Note that the work is done, and that this much of a reply is left."""
        admission = self._admission
        with admission.freed:
            admission.reserved += size - self._taken
            self._taken, self.abandoned = size, True
            admission.freed.notify_all()
        admission.call_next()

    def end(self) -> None:
        """Give everything back."""
        if not self._ended:
            self._ended = True
            self._admission.in_flight -= 1
            self.keep_only(0)

    def _has_room(self) -> bool:
        return self._admission.reserved + self._needed - self._taken <= self._admission.memory

    def _wait_for_room(self) -> None:
        admission = self._admission
        if self.can_restart:
            raise ShortageError(self._needed)
        deadline = monotonic() + admission.queue_seconds
        admission.growing.append(self)
        try:
            while not admission.freed.wait_for(self._has_room, _POLL_SECONDS):
                self.raise_if_cancelled()
                # If all are waiting for each other, the last to begin makes room for the rest.
                is_stuck = len(set(admission.growing)) >= admission.in_flight and not any(
                    job._has_room() for job in admission.growing
                )
                if monotonic() > deadline or (is_stuck and admission.growing[-1] is self):
                    raise overloaded("no memory to spare (GRAMFIT_MAX_MEMORY_BYTES)")
        finally:
            admission.growing.remove(self)
