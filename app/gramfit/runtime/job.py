"""The request on whose behalf the code runs: the memory that it may take, and whether to go on.

With no job, as on the command line, both questions are answered yes.
"""

from contextvars import ContextVar
from typing import Protocol


class Job(Protocol):
    """The request that is being worked on, as the code below HTTP sees it."""

    def reserve(self, purpose: str, size: int) -> None:
        """Set memory aside for a purpose before it is taken, or raise."""

    def raise_if_cancelled(self) -> None:
        """Raise if nobody is waiting for the result any more."""


CURRENT: ContextVar[Job | None] = ContextVar("job", default=None)


def reserve(purpose: str, size: int) -> None:
    """Call before taking about `size` bytes. A purpose holds the most that it has asked for."""
    if (job := CURRENT.get()) is not None:
        job.reserve(purpose, size)


def raise_if_cancelled() -> None:
    """Call between steps. Raises if nobody is waiting for the result any more."""
    if (job := CURRENT.get()) is not None:
        job.raise_if_cancelled()
