"""Runs the service in processes of its own, which it is therefore free to tune."""

import gc
import logging
import os
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

import uvicorn

from gramfit.api.server import allocator
from gramfit.runtime import logs, resources
from gramfit.settings import Settings

if TYPE_CHECKING:
    from starlette.types import ASGIApp

# A small request gives the GIL up a few times, and may wait this long for it each time.
_SWITCH_SECONDS = 0.0001
_LIBRARY_BYTES = 2**28


def serve(settings: Settings) -> None:
    """Serve until a signal says to stop."""
    workers = settings.processes
    threads = str(settings.threads or resources.threads_each(workers))
    # Each worker reads its settings afresh. Arrow takes its number of threads from the last.
    os.environ.update(GRAMFIT_PORT=str(settings.port), GRAMFIT_WORKERS=str(workers))
    os.environ.update(GRAMFIT_THREADS=threads, OMP_NUM_THREADS=threads)
    with ExitStack() as cleanup:
        if workers > 1:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gramfit-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        uvicorn.run(
            f"{__name__}:tuned_app",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=workers,
            log_config=logs.configuration(settings.log_level),
            # Its access log would hold the query string, and with it the caller's data.
            access_log=False,
            server_header=False,
            proxy_headers=False,
            http="gramfit.api.server.protocol:Protocol",
            ws="none",
            # Longer than a proxy's or a client's own, so that they are the ones to close.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=settings.shutdown_seconds,
            timeout_worker_healthcheck=60,
        )


def tuned_app() -> ASGIApp:
    """Return one worker's application. Only a worker imports it, so the supervisor stays small."""
    from gramfit.api import create_app
    from gramfit.api.server.shortcut import Shortcut

    allocator.keep_freed_memory()
    logging.captureWarnings(True)
    sys.setswitchinterval(_SWITCH_SECONDS)
    app = create_app()
    dispatcher = app.state.gateway.dispatcher
    # The other half is left for reservations that have been made and not yet used.
    most = dispatcher.admission.memory // 2 + _LIBRARY_BYTES
    dispatcher.after_work = partial(allocator.release_when_idle, most)
    dispatcher.admission.on_growth = partial(allocator.make_room, most)
    app.state.gateway.readiness.on_warm = _settle
    return Shortcut(app)


def _settle() -> None:
    # What exists by now lives for good, and need not be walked by every collection.
    allocator.release_freed_memory()
    gc.freeze()
    # A large reply is many new objects and no cycles, so collecting often would be in vain.
    gc.set_threshold(50_000)
