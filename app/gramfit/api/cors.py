"""Lets browsers call from other origins."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI, Response
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from gramfit.api.problems import refusal
from gramfit.errors import GramfitError


class _Preflights(CORSMiddleware):
    def preflight_response(self, request_headers: Headers) -> Response:
        response = super().preflight_response(request_headers)
        if response.status_code == 200:
            return response
        detail = "A browser may not make this request. Add its origin to GRAMFIT_CORS_ORIGINS."
        return refusal(GramfitError("method_not_allowed", detail), {"Allow": "POST"})


def with_cors(app: FastAPI, gateway: ASGIApp, origins: Sequence[str]) -> ASGIApp:
    """Preflights are answered behind the gateway, which counts them and gives them an id."""
    rules: dict[str, Any] = {
        "allow_origins": [origin.removesuffix("/").lower() for origin in origins],
        "allow_methods": ["GET", "POST"],
        "allow_headers": ["Authorization", "Content-Encoding", "X-Request-ID"],
        "expose_headers": ["Retry-After", "X-Request-ID"],
    }
    app.add_middleware(_Preflights, **rules)
    others = CORSMiddleware(gateway, **rules)

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        await (gateway if scope.get("method") == "OPTIONS" else others)(scope, receive, send)

    return dispatch
