"""The endpoints."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from app.api import openapi
from app.api.allocator import release_when_idle
from app.api.body import whole_body
from app.api.exchange import DirectRoute, Incoming
from app.api.readiness import Readiness
from app.errors import GramfitError, quoted
from app.limits import Limits
from app.readers.json_document import Body
from app.schemas.reply import FitReply, Health
from app.schemas.request import FitOptions
from app.schemas.validation import options_from_query
from app.service import fitting
from app.service.dataset import read_json

# A thread hop costs more than a small fit. Within these bounds a fit takes milliseconds at worst,
# so it runs on the event loop.
_SMALL_BODY = 2**18
_SMALL_COLUMNS = 48
_SMALL_FORMULA = 300
_JSON_TYPES = ("", "application/json", "application/x-www-form-urlencoded")


def add_routes(app: FastAPI, limits: Limits, readiness: Readiness) -> None:
    small = limits._replace(
        max_columns=min(limits.max_columns, _SMALL_COLUMNS),
        max_formula_length=min(limits.max_formula_length, _SMALL_FORMULA),
    )

    async def fit(request: Incoming) -> bytes:
        content_type = request.headers.get(b"content-type", b"").decode("latin-1")
        media_type = content_type.partition(";")[0].strip().lower()
        if media_type not in _JSON_TYPES and not media_type.endswith("+json"):
            detail = f"The type {quoted(media_type)} is not supported. Send application/json."
            raise GramfitError("unsupported_media_type", detail)
        query = {}
        if request.query_string:
            pairs = parse_qsl(request.query_string.decode(errors="replace"), keep_blank_values=True)
            query = options_from_query(pairs, FitOptions)
        body = await whole_body(request, limits)
        if not readiness.ready:
            await readiness.wait()
        if len(body) <= _SMALL_BODY:
            try:
                return _answer(body, query, small)
            except GramfitError as error:
                if error.code != "too_large":
                    raise
        try:
            return await run_in_threadpool(_answer, body, query, limits)
        finally:
            release_when_idle()

    app.routes.append(
        DirectRoute("/v1/fit", fit, methods=["POST"], response_model=FitReply, **openapi.FIT)
    )

    @app.get("/healthz", tags=["probes"], operation_id="health", summary="Is the process alive?")
    async def health() -> Health:
        """Answers as soon as the server listens."""
        return {"status": "ok"}

    @app.get(
        "/readyz",
        tags=["probes"],
        operation_id="ready",
        summary="Is it warmed up?",
        responses=openapi.problems(503),
    )
    async def ready() -> Health:
        """503 until the kernels are compiled or loaded. A fit sent before then waits."""
        if not readiness.ready:
            raise GramfitError("overloaded", "The service is still warming up. Try again shortly.")
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")


def _answer(body: Body, query: Mapping[str, Any], limits: Limits) -> bytes:
    options, data = read_json(body, query)
    return fitting.encode(fitting.fit(options, data, limits))
