"""Warms the kernels up beside the running server, so that /healthz answers meanwhile."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future

from gramfit.service.warm_up import compile_elsewhere, warm_up

_log = logging.getLogger("gramfit")


class Readiness:
    """Whether a fit can be answered without waiting. `on_ready` is called just before it can."""

    def __init__(self) -> None:
        self.ready = False
        self.on_ready: Callable[[], None] = lambda: None
        self._finished: Future[None] = Future()

    def start(self) -> None:
        """Begin, unless that has been done. A mounted application begins at its first request."""
        if not self._finished.running() and not self._finished.done():
            self._finished.set_running_or_notify_cancel()
            # A daemon, so that a signal during compilation ends the process at once.
            threading.Thread(target=self._warm, daemon=True).start()

    async def wait(self) -> None:
        """Wait until warming up has ended, for better or worse."""
        self.start()
        await asyncio.wrap_future(self._finished)

    def _warm(self) -> None:
        try:
            compile_elsewhere()
            warm_up()
            self.on_ready()
            self.ready = True
            _log.info("Ready to fit")
        except Exception:
            _log.exception("Warming up failed")
        finally:
            self._finished.set_result(None)
