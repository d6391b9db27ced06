"""Lets browsers call from other origins."""

from collections.abc import Sequence

from fastapi import FastAPI, Response
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from gramfit.api.problems import refusal
from gramfit.errors import GramfitError


class _Cors(CORSMiddleware):
    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        super().__init__(
            app,
            allow_origins=[origin.removesuffix("/").lower() for origin in origins],
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "Content-Encoding", "X-Request-ID", "traceparent"],
            expose_headers=["Retry-After", "X-Request-ID", "X-Gramfit-Score", "X-Gramfit-Warnings"],
        )

    def preflight_response(self, request_headers: Headers) -> Response:
        response = super().preflight_response(request_headers)
        if response.status_code == 200:
            return response
        detail = "A browser may not make this request. Add its origin to GRAMFIT_CORS_ORIGINS."
        return refusal(GramfitError("method_not_allowed", detail), {"Allow": "POST"})


def install(app: FastAPI, origins: Sequence[str]) -> None:
    """Let the origins, if there are any, call the application."""
    if origins:
        app.add_middleware(_Cors, origins=origins)
