"""The endpoints."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from gramfit.api import openapi
from gramfit.api.gateway import EXCHANGE, Gateway
from gramfit.errors import GramfitError
from gramfit.schemas import call_replies, reply
from gramfit.schemas.call_replies import PredictReply
from gramfit.service import calls

_TAKES_DATA = (
    " Send JSON with the data in one form and any options beside it, or send a table with the "
    "options in the query string. No option may be in both places."
)


class _Route(NamedTuple):
    call: calls.Call
    reply: Any  # None for a picture
    tag: str
    description: str


_ROUTES = (
    _Route(calls.FIT, reply.FitReply, "fits", "A bare array is `rows` or `points`."),
    _Route(
        calls.GROUPS,
        call_replies.GroupsReply,
        "fits",
        "A group that cannot be fitted gets its own error.",
    ),
    _Route(
        calls.ROLLING,
        call_replies.RollingReply,
        "fits",
        "The time does not depend on the window's length.",
    ),
    _Route(
        calls.TARGETS,
        call_replies.TargetsReply,
        "fits",
        "Each target keeps every row that it has a value in.",
    ),
    _Route(
        calls.COMPARE,
        call_replies.CompareReply,
        "fits",
        "A row that one formula cannot use is left out of them all.",
    ),
    _Route(calls.PLOT, None, "fits", "SVG, or PNG with `Accept: image/png`."),
    _Route(
        calls.COLUMNS,
        call_replies.ColumnsReply,
        "fits",
        "Each column's name and kind, from the first rows.",
    ),
    _Route(
        calls.PREDICT,
        PredictReply,
        "models",
        "It gives what the fit's own `predict_at` or `solve_for` would, or scores a table.",
    ),
    _Route(
        calls.UPDATE,
        reply.FitReply,
        "models",
        "It equals one fit on all the rows. Beside a file, `model` is a field of the form. "
        "With `models`, the reply has only `groups`.",
    ),
    _Route(calls.MERGE, reply.FitReply, "models", "It equals one fit on all their rows."),
)
CALLS_BY_PATH = {route.call.path: route.call for route in _ROUTES}


def add_calls(app: FastAPI, gateway: Gateway) -> None:
    """Add a POST route for each call."""
    for call, document, tag, description in _ROUTES:
        responses = openapi.problems(400, 401, 408, 413, 415, 422, 503)
        others = [media_type for media_type in call.media_types if media_type != "application/json"]
        responses[200] = {"content": dict.fromkeys(others, {"schema": openapi.BINARY})}  # noqa: RUF024
        picture: dict[str, Any] = {"response_class": Response} if document is None else {}
        app.add_api_route(
            call.path,
            _endpoint(call, gateway),
            methods=["POST"],
            response_model=document,
            tags=[tag],
            name=call.function,
            operation_id=call.function,
            summary=call.summary,
            description=description + (_TAKES_DATA if call.columns else ""),
            response_description="The result.",
            responses=responses,
            **picture,
        )


def _endpoint(call: calls.Call, gateway: Gateway) -> Callable[[Request], Awaitable[Response]]:
    # The handler reads the body itself, since FastAPI would make a Python object of every number.
    async def endpoint(request: Request) -> Response:
        scope = request.scope
        return await gateway.handle(call, scope[EXCHANGE], scope, _receiver(request))

    return endpoint


def _receiver(request: Request) -> Receive:
    """By way of the request, which has the body if a dependency has read it already."""
    pieces, length = request.stream(), int(request.headers.get("content-length", -1))
    received, more = 0, True

    async def receive() -> Message:
        nonlocal received, more
        if not more:
            return await request.receive()
        try:
            piece = await anext(pieces, b"")
        except ClientDisconnect:
            return {"type": "http.disconnect"}
        received += len(piece)
        more = bool(piece) and received != length
        return {"type": "http.request", "body": piece, "more_body": more}

    return receive


def add_probes(app: FastAPI, gateway: Gateway) -> None:
    """Add the routes that an orchestrator and Prometheus call."""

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
        if not gateway.readiness.ready:
            gateway.readiness.start()
            raise GramfitError("overloaded", "The service is still warming up. Try again shortly.")
        return {"status": "ok"}

    @app.get("/metrics", tags=["probes"], operation_id="metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """For Prometheus, summed over all workers."""
        return Response(await gateway.request_log.metrics(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
