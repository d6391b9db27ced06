"""Builds the ASGI application."""

import logging
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from app import __version__
from app.api import openapi, problems, routes
from app.api.allocator import keep_freed_memory
from app.api.answering import Answerer
from app.api.cors import with_cors
from app.api.exchange import Gateway
from app.api.journal import Journal
from app.api.keys import Keys
from app.api.readiness import Readiness
from app.settings import Settings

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
    answerer = Answerer(settings, readiness)
    journal = Journal(answerer.admission, settings.log_level)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        readiness.start()
        yield
        journal.flush()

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
    routes.add_probes(app, readiness, journal)
    routes.add_playground(app)
    problems.install(app)
    openapi.install(app, bool(settings.api_keys))
    gateway = Gateway(
        app, answerer, Keys(settings.api_keys) if settings.api_keys else None, journal
    )
    return with_cors(app, gateway, settings.cors_origins) if settings.cors_origins else gateway
