"""Builds the ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI

from gramfit.api import cors, openapi, pages, problems, reference, routes
from gramfit.api.gateway import Gateway, Noted
from gramfit.settings import Settings
from gramfit.version import __version__

_DESCRIPTION = """
Linear regression, with a rank and conditioning check. The normal equations are summed and solved
to about 30 digits, so timestamps, mixed units and nearly dependent columns come out right.

The service keeps no state. Every error is an RFC 9457 problem document with a stable `code`.
"""


def built(options: dict[str, Any]) -> FastAPI:
    """Return the application. `options` are FastAPI's own."""
    settings = Settings()
    gateway = Gateway(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        gateway.readiness.start()
        yield
        gateway.request_log.flush()

    own: dict[str, Any] = {"title": "gramfit", "version": __version__, "description": _DESCRIPTION}
    # FastAPI's own pages load their scripts from the internet.
    own |= {"lifespan": lifespan, "docs_url": None, "redoc_url": None, "redirect_slashes": False}
    app = FastAPI(**own | options)
    app.state.gateway = gateway
    routes.add_calls(app, gateway)
    routes.add_probes(app, gateway)
    reference.add_reference(app)
    pages.add_pages(app)
    problems.install(app)
    openapi.install(app, routes.CALLS_BY_PATH, bool(settings.api_keys))
    cors.install(app, settings.cors_origins)
    app.add_middleware(Noted, gateway=gateway)
    return app
