"""The endpoints."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from gramfit.api import openapi
from gramfit.api.gateway import DirectRoute
from gramfit.api.readiness import Readiness
from gramfit.api.request_log import RequestLog
from gramfit.errors import GramfitError
from gramfit.schemas import call_replies, reply
from gramfit.service import calls
from gramfit.service.plotting import MEDIA_TYPES

_PLAYGROUND = Path(__file__).with_name("playground")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_TAKES_DATA = (
    " Send JSON with the data in one form and any options beside it, or send a table with the "
    "options in the query string. No option may be in both places."
)
# Path, call, reply, tag, operation, summary and description.
_CALLS: list[tuple[str, calls.Call, Any, str, str, str, str]] = [
    (
        "/v1/fit",
        calls.FIT,
        reply.FitReply,
        "fits",
        "fit",
        "Fit a linear model",
        "A bare array is `rows` or `points`.",
    ),
    (
        "/v1/fit/groups",
        calls.GROUPS,
        call_replies.GroupsReply,
        "fits",
        "fit_groups",
        "Fit each group of rows",
        "A group that cannot be fitted gets its own error.",
    ),
    (
        "/v1/fit/rolling",
        calls.ROLLING,
        call_replies.RollingReply,
        "fits",
        "fit_rolling",
        "Fit each window of rows",
        "The time does not depend on the window's length.",
    ),
    (
        "/v1/plot",
        calls.PLOT,
        None,
        "fits",
        "plot",
        "Draw a fit",
        "SVG, or PNG with `Accept: image/png`.",
    ),
    (
        "/v1/columns",
        calls.COLUMNS,
        call_replies.ColumnsReply,
        "fits",
        "columns",
        "See how a table is read",
        "Each column's name and kind, from the first rows.",
    ),
    (
        "/v1/predict",
        calls.PREDICT,
        reply.PredictReply,
        "models",
        "predict",
        "Predict from a model",
        "It gives what the fit's own `predict_at` or `solve_for` would.",
    ),
    (
        "/v1/update",
        calls.UPDATE,
        reply.FitReply,
        "models",
        "update",
        "Add rows to a model",
        "It equals one fit on all the rows. Beside a file, `model` is a field of the form.",
    ),
    (
        "/v1/merge",
        calls.MERGE,
        reply.FitReply,
        "models",
        "merge",
        "Merge models",
        "It equals one fit on all their rows.",
    ),
]


def add_calls(app: FastAPI) -> None:
    for path, call, document, tag, operation, summary, description in _CALLS:
        responses = openapi.problems(400, 401, 408, 413, 415, 422, 503)
        if document is None:
            binary = {"schema": {"type": "string", "format": "binary"}}
            responses[200] = {"content": dict.fromkeys(MEDIA_TYPES.values(), binary)}
        route = DirectRoute(
            path,
            call,
            response_model=document,
            tags=[tag],
            operation_id=operation,
            summary=summary,
            description=description + (_TAKES_DATA if call.options else ""),
            response_description="The result.",
            responses=responses,
            **({"response_class": Response} if document is None else {}),
        )
        app.routes.append(route)


def add_probes(app: FastAPI, readiness: Readiness, request_log: RequestLog) -> None:
    @app.get("/healthz", tags=["probes"], operation_id="health", summary="Is the process alive?")
    async def health() -> call_replies.Health:
        """Answers as soon as the server listens."""
        return {"status": "ok"}

    @app.get(
        "/readyz",
        tags=["probes"],
        operation_id="ready",
        summary="Is it warmed up?",
        responses=openapi.problems(503),
    )
    async def ready() -> call_replies.Health:
        """503 until the kernels are compiled or loaded. A fit sent before then waits."""
        if not readiness.ready:
            raise GramfitError("overloaded", "The service is still warming up. Try again shortly.")
        return {"status": "ok"}

    @app.get("/metrics", tags=["probes"], operation_id="metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """For Prometheus, summed over all workers."""
        return Response(await request_log.metrics(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def add_playground(app: FastAPI) -> None:
    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def playground() -> Response:
        headers = {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"}
        return FileResponse(_PLAYGROUND / "index.html", headers=headers)

    app.mount("/playground", StaticFiles(directory=_PLAYGROUND))
