"""Sends errors as problem documents, also those that the framework raises."""

from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from gramfit.errors import ErrorCode, GramfitError
from gramfit.reporting.encoding import encode
from gramfit.schemas.problem import problem_of

MEDIA_TYPE = "application/problem+json"

_HEADERS: dict[ErrorCode, dict[str, str]] = {
    "overloaded": {"retry-after": "1"},
    "unauthorized": {"www-authenticate": "Bearer"},
    "timeout": {"connection": "close"},
}


def headers_for(error: GramfitError) -> Mapping[str, str]:
    """Return the headers that HTTP expects beside this kind of refusal."""
    return _HEADERS.get(error.code, {})


def internal_error() -> GramfitError:
    """Return the error that stands for a failure of the service, and tells nothing of it."""
    detail = "The service failed. Please report the X-Request-ID of this reply."
    return GramfitError("internal_error", detail)


def refusal(error: GramfitError, headers: Mapping[str, str] | None = None) -> Response:
    """Return an error as its response."""
    problem = problem_of(error)
    return Response(encode(problem), problem["status"], headers or headers_for(error), MEDIA_TYPE)


async def _routing_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code == 405:
        allowed = (error.headers or {}).get("Allow", "GET")
        found = GramfitError("method_not_allowed", f"This endpoint takes {allowed}.")
        return refusal(found, {"Allow": allowed})
    detail = "There is no such endpoint. POST to /v1/fit, or see /docs."
    return refusal(GramfitError("not_found", detail))


async def _own_error(request: Request, error: Exception) -> Response:
    return refusal(error if isinstance(error, GramfitError) else internal_error())


def install(app: FastAPI) -> None:
    """Answer the service's errors as problems. Those of a host's dependencies stay FastAPI's."""
    for status in (404, 405):
        app.add_exception_handler(status, _routing_error)
    app.add_exception_handler(GramfitError, _own_error)
    app.add_exception_handler(Exception, _own_error)
