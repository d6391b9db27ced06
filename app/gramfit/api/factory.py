"""Builds the ASGI application."""

import logging
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from gramfit import __version__
from gramfit.api import openapi, problems, routes
from gramfit.api.cors import with_cors
from gramfit.api.dispatch import Dispatcher
from gramfit.api.gateway import Gateway
from gramfit.api.keys import Keys
from gramfit.api.readiness import Readiness
from gramfit.api.request_log import RequestLog
from gramfit.api.server.allocator import keep_freed_memory
from gramfit.settings import Settings

_DESCRIPTION = """
Linear regression, with a rank and conditioning check. The normal equations are summed and solved
to about 30 digits, so timestamps, mixed units and nearly dependent columns come out right.

The service keeps no state. Every error is an RFC 9457 problem document with a stable `code`.
"""


# A small request gives the GIL up a few times, and may wait this long for it each time.
_SWITCH_SECONDS = 0.0001


def create_app() -> ASGIApp:
    keep_freed_memory()
    logging.captureWarnings(True)
    sys.setswitchinterval(_SWITCH_SECONDS)
    settings, readiness = Settings(), Readiness()
    dispatcher = Dispatcher(settings, readiness)
    request_log = RequestLog(dispatcher.admission, settings.log_level)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        readiness.start()
        yield
        request_log.flush()

    app = FastAPIOffline(
        title="gramfit",
        version=__version__,
        description=_DESCRIPTION,
        lifespan=lifespan,
        # ReDoc loads a logo from the internet, and Swagger UI's validator would be sent the schema.
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
    )
    routes.add_calls(app)
    routes.add_probes(app, readiness, request_log)
    routes.add_playground(app)
    problems.install(app)
    openapi.install(app, bool(settings.api_keys))
    gateway = Gateway(
        app, dispatcher, Keys(settings.api_keys) if settings.api_keys else None, request_log
    )
    return with_cors(app, gateway, settings.cors_origins) if settings.cors_origins else gateway
