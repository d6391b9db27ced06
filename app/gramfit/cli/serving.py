"""Runs the service."""

import os
import tempfile
from contextlib import ExitStack

import uvicorn

from gramfit.runtime import logs, resources
from gramfit.settings import Settings


def serve(settings: Settings) -> None:
    workers = settings.processes
    # Each worker reads its settings afresh.
    os.environ["GRAMFIT_PORT"] = str(settings.port)
    os.environ["GRAMFIT_WORKERS"] = str(workers)
    os.environ["GRAMFIT_THREADS"] = str(settings.threads or resources.threads_each(workers))
    with ExitStack() as cleanup:
        if workers > 1:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gramfit-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        uvicorn.run(
            "gramfit.api.factory:create_app",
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
            timeout_worker_healthcheck=60,
        )
