"""The request on whose behalf the code runs: the memory that it may take, and whether to go on.

With no job, as on the command line, both questions are answered yes.
"""

from contextvars import ContextVar
from typing import Protocol


class Job(Protocol):
    def reserve(self, purpose: str, size: int) -> None: ...

    def raise_if_cancelled(self) -> None: ...


CURRENT: ContextVar[Job | None] = ContextVar("job", default=None)


def reserve(purpose: str, size: int) -> None:
    """Call before taking about `size` bytes. A purpose holds the most that it has asked for."""
    if (job := CURRENT.get()) is not None:
        job.reserve(purpose, size)


def raise_if_cancelled() -> None:
    """Call between steps. Raises if nobody is waiting for the result any more."""
    if (job := CURRENT.get()) is not None:
        job.raise_if_cancelled()
