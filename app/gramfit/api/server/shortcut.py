"""Takes POST requests straight to their handler, while the application has nothing more to add.

FastAPI's middleware, routing and dependencies take as long as a whole small fit.
"""

from collections.abc import Collection, Iterable
from time import perf_counter

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from gramfit.api.gateway import Gateway
from gramfit.api.routes import CALLS_BY_PATH


class Shortcut:
    """An application, just as `create_app` returned it, with a short way to its calls."""

    def __init__(self, app: FastAPI) -> None:
        self._app, self._as_built = app, _parts(app)
        self._gateway: Gateway = app.state.gateway
        self._has_cors = bool(self._gateway.settings.cors_origins)
        self._paths: Collection[str] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer a request by the short way if it has one, and else through the application."""
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        # By the first call, anything that instruments the application has done so.
        if self._paths is None:
            self._paths = CALLS_BY_PATH if self._is_bare() else ()
        if (path := scope["path"]) not in self._paths or (
            self._has_cors and b"origin" in dict(scope["headers"])
        ):
            return await self._app(scope, receive, send)
        start, gateway, status = perf_counter(), self._gateway, 500
        exchange = gateway.begin(scope)
        try:
            reply = await gateway.handle(CALLS_BY_PATH[path], exchange, scope, receive)
            status = reply.status_code
            reply.raw_headers.append((b"x-request-id", exchange.request_id))
            return await reply(scope, receive, send)
        finally:
            gateway.end(exchange, "POST", path, status, start)

    def _is_bare(self) -> bool:
        app = self._app
        # OpenTelemetry's own instrumentation puts a subclass in place of FastAPI.
        is_traced = (
            type(app).__module__ != "fastapi.applications" or app._native_telemetry.enabled()
        )
        return _parts(app) == self._as_built and not is_traced and not app.router.dependencies


def _parts(app: FastAPI) -> list[object]:
    added: tuple[Iterable[object], ...] = (
        app.user_middleware,
        app.routes,
        app.exception_handlers.items(),
        app.dependency_overrides,
    )
    return [*([*part] for part in added), app.build_middleware_stack]
