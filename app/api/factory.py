"""Builds the ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from app import __version__
from app.api import openapi, problems
from app.api.allocator import keep_freed_memory
from app.api.exchange import Gateway
from app.api.readiness import Readiness
from app.api.routes import add_routes
from app.settings import Settings

_DESCRIPTION = """
Linear regression, with a rank and conditioning check. The normal equations are summed and solved
to about 30 digits, so timestamps, mixed units and nearly dependent columns come out right.

The service keeps no state. Every error is an RFC 9457 problem document with a stable `code`.
"""


def create_app() -> Gateway:
    keep_freed_memory()
    readiness = Readiness()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        readiness.start()
        yield

    app = FastAPIOffline(
        title="gramfit",
        version=__version__,
        description=_DESCRIPTION,
        lifespan=lifespan,
        # ReDoc loads a logo from the internet, and Swagger UI's validator would be sent the schema.
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    add_routes(app, Settings().limits, readiness)
    problems.install(app)
    openapi.install(app)
    return Gateway(app)
