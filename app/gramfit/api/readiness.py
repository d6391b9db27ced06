"""Warms the kernels up beside the running server, so that /healthz answers meanwhile."""

import asyncio
import gc
import logging
import threading
from contextlib import suppress

from gramfit.api.server.allocator import release_freed_memory
from gramfit.service.warm_up import compile_elsewhere, warm_up

_log = logging.getLogger("gramfit")


class Readiness:
    def __init__(self) -> None:
        self.ready = False
        self._finished = asyncio.Event()

    def start(self) -> None:
        # A daemon, so that a signal during compilation ends the process at once.
        threading.Thread(target=self._warm, args=[asyncio.get_running_loop()], daemon=True).start()

    async def wait(self) -> None:
        await self._finished.wait()

    def _warm(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            compile_elsewhere()
            warm_up()
            # What exists by now lives for good, and need not be walked by every collection.
            release_freed_memory()
            gc.freeze()
            # A large reply is many new objects and no cycles, so collecting often would be in vain.
            gc.set_threshold(50_000)
            self.ready = True
            _log.info("Ready to fit")
        except Exception:
            _log.exception("Warming up failed")
        finally:
            with suppress(RuntimeError):  # the server has stopped already
                loop.call_soon_threadsafe(self._finished.set)
