"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from app.errors import ErrorCode, GramfitError
from app.schemas.reply import Problem
from app.service.fitting import encode

MEDIA_TYPE = "application/problem+json"

KINDS: dict[ErrorCode, tuple[int, str]] = {
    "malformed_body": (400, "The body cannot be read"),
    "not_found": (404, "No such endpoint"),
    "method_not_allowed": (405, "Wrong method for this endpoint"),
    "too_large": (413, "Past a limit"),
    "unsupported_media_type": (415, "Unsupported format"),
    "invalid_option": (422, "Invalid option"),
    "invalid_data": (422, "The data has the wrong shape"),
    "invalid_value": (422, "A value cannot be used"),
    "missing_value": (422, "A value is missing"),
    "unknown_column": (422, "No such column"),
    "no_rows": (422, "No rows to fit"),
    "invalid_formula": (422, "Invalid formula"),
    "unknown_level": (422, "No such level"),
    "internal_error": (500, "A fault in the service"),
    "overloaded": (503, "Not ready for work"),
}
# In bytes before escaping. Together they keep a document under 4 KB whatever the caller sent.
_LONGEST = {"detail": 1100, "column": 250, "option": 100}


def problem_of(error: GramfitError) -> Problem:
    status, title = KINDS[error.code]
    problem: Problem = {
        "type": f"urn:gramfit:problem:{error.code}",
        "title": title,
        "status": status,
        "detail": error.detail,
        "code": error.code,
        **error.place,
    }
    for field, longest in _LONGEST.items():
        text = str(problem.get(field, "")).encode(errors="replace")
        if text:
            cut = text[:longest].decode(errors="ignore")
            problem[field] = cut + "…" * (len(text) > longest)  # type: ignore[literal-required]
    return problem


def refusal(error: GramfitError, headers: Mapping[str, str] | None = None) -> Response:
    problem = problem_of(error)
    if error.code == "overloaded":
        headers = {"Retry-After": "1"}
    return Response(encode(problem), problem["status"], headers, MEDIA_TYPE)


async def _routing_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code == 405:
        allowed = (error.headers or {}).get("Allow", "GET")
        found = GramfitError("method_not_allowed", f"This endpoint takes {allowed}.")
        return refusal(found, {"Allow": allowed})
    return refusal(
        GramfitError("not_found", "There is no such endpoint. POST to /v1/fit, or see /docs.")
    )


def internal_error() -> GramfitError:
    return GramfitError(
        "internal_error", "The service failed. Please report the request that did it."
    )


async def _own_error(request: Request, error: Exception) -> Response:
    return refusal(error if isinstance(error, GramfitError) else internal_error())


def install(app: FastAPI) -> None:
    app.add_exception_handler(HTTPException, _routing_error)
    app.add_exception_handler(GramfitError, _own_error)
    app.add_exception_handler(Exception, _own_error)
