"""Bounds the requests in flight, and the memory that they hold between them."""

import threading
from collections.abc import Callable

from gramfit.errors import GramfitError

# On the event loop a request may take this much for any one purpose. That bounds its time as well.
_SMALL = 2**21


class NotSmallError(Exception):
    pass


class AbandonedError(Exception):
    pass


class SmallJob:
    """For a request that is tried on the event loop, since a thread hop costs more than its fit."""

    def reserve(self, purpose: str, size: int) -> None:
        if size > _SMALL:
            raise NotSmallError

    def raise_if_cancelled(self) -> None:
        pass


def overloaded(what: str) -> GramfitError:
    return GramfitError("overloaded", f"The service has {what}. Try again shortly.")


class Admission:
    def __init__(self, memory: int, most_requests: int) -> None:
        self.memory, self.most_requests = memory, most_requests
        self.reserved = self.in_flight = 0
        self.lock = threading.Lock()
        self.on_admit: Callable[[], None] = lambda: None

    def admit(self) -> "AdmittedJob":
        """On the event loop."""
        if self.in_flight >= self.most_requests:
            raise overloaded("as many large requests as it takes (GRAMFIT_MAX_IN_FLIGHT)")
        self.in_flight += 1
        self.on_admit()
        return AdmittedJob(self)


class AdmittedJob:
    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self._held: dict[str, int] = {}
        self._total = 0
        self.abandoned = False

    def reserve(self, purpose: str, size: int) -> None:
        admission = self._admission
        with admission.lock:
            more = size - self._held.get(purpose, 0)
            if more <= 0:
                return
            if self._total + more > admission.memory:
                detail = (
                    f"The request needs about {self._total + more:,} bytes of memory, which is "
                    f"more than the limit of {admission.memory:,} (GRAMFIT_MAX_MEMORY_BYTES) "
                    "allows. Send less, or send it as CSV, Arrow or Parquet."
                )
                raise GramfitError("too_large", detail)
            if admission.reserved + more > admission.memory:
                raise overloaded("no memory to spare (GRAMFIT_MAX_MEMORY_BYTES)")
            admission.reserved += more
            self._held[purpose], self._total = size, self._total + more

    def raise_if_cancelled(self) -> None:
        if self.abandoned:
            raise AbandonedError

    def keep_only(self, size: int) -> None:
        """The work is done, and this much of a reply is left."""
        with self._admission.lock:
            self._admission.reserved += size - self._total
            self._held, self._total = {}, size

    def end(self) -> None:
        self.keep_only(0)
        self._admission.in_flight -= 1
