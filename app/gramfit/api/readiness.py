"""Warms the kernels up beside the running server, so that /healthz answers meanwhile."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future

from gramfit.runtime.kernel_cache import FILLED
from gramfit.service.compiling import compile_elsewhere, is_cold
from gramfit.service.warm_up import warm_up, warm_up_plain

_log = logging.getLogger("gramfit")


class Readiness:
    """It is `ready` when a plain fit need not wait, and `warm` when no request need.

    The two differ only at a first start. `on_warm` is called just before the second.
    """

    def __init__(self) -> None:
        self.ready = self.warm = False
        self.on_warm: Callable[[], None] = lambda: None
        self._finished: Future[None] = Future()

    def start(self) -> None:
        """Begin, unless that has been done. A mounted application begins at its first request."""
        if not self._finished.running() and not self._finished.done():
            self._finished.set_running_or_notify_cancel()
            # A daemon, so that a signal during compilation ends the process at once.
            threading.Thread(target=self._warm, daemon=True).start()

    async def wait(self) -> None:
        """Wait until it is ready, or has failed to be."""
        self.start()
        await asyncio.wrap_future(self._finished)

    def _warm(self) -> None:
        try:
            if is_cold():
                _log.info(
                    "Compiling the kernels for this processor, which takes about half a minute"
                )
                compile_elsewhere()
                warm_up_plain()
                self._become_ready()
                FILLED.wait()
            warm_up()
            self.on_warm()
            self.warm = True
        except Exception:
            _log.exception("Warming up failed")
        finally:
            if self.warm:
                self._become_ready()
            elif not self._finished.done():
                self._finished.set_result(None)

    def _become_ready(self) -> None:
        if not self.ready:
            self.ready = True
            _log.info("Ready to fit")
            self._finished.set_result(None)
