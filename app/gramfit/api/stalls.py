"""Ends waits on a client that has stopped sending or reading."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

from gramfit.errors import GramfitError

Result = TypeVar("Result")

_CHECKS = 4


class Stalls:
    """One timer for all waits, since a timer for each would be a tenth of a small fit."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._waiting: dict[Any, int] = {}  # the checks that each task has sat through
        self._timer: asyncio.TimerHandle | None = None

    async def bounded(self, wait: Awaitable[Result]) -> Result:
        task: Any = asyncio.current_task()
        self._waiting[task] = 0
        if self._timer is None:
            self._check_later()
        try:
            return await wait
        except asyncio.CancelledError:
            if self._waiting[task] <= _CHECKS or task.uncancel():
                raise
            detail = (
                f"Nothing came for {self._seconds:g} seconds (GRAMFIT_STALL_SECONDS). Send the "
                "body without long pauses."
            )
            raise GramfitError("timeout", detail) from None
        finally:
            # A cancelled task keeps this frame, which must not keep the task in turn.
            del self._waiting[task], task

    def _check_later(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(self._seconds / _CHECKS, self._check)

    def _check(self) -> None:
        self._timer = None
        for task in self._waiting:
            self._waiting[task] += 1
            if self._waiting[task] == _CHECKS + 1:
                task.cancel()
        if self._waiting:
            self._check_later()
