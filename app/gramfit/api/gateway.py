"""The least that a POST endpoint needs of ASGI.

FastAPI's middleware, routing and dependency machinery take as long as a whole small fit, and its
body reading makes a Python object of every number. So these endpoints are routes of the FastAPI
application, which documents them, but requests reach them directly.
"""

import asyncio
import logging
import re
import secrets
import traceback
from contextlib import suppress
from itertools import count
from time import perf_counter
from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute
from starlette.types import Message, Receive, Scope, Send

from gramfit.api.admission import AbandonedError
from gramfit.api.dispatch import Dispatcher, Incoming
from gramfit.api.keys import Keys
from gramfit.api.problems import MEDIA_TYPE, headers_for, internal_error
from gramfit.api.request_log import RequestLog
from gramfit.errors import GramfitError
from gramfit.schemas.problem import problem_of
from gramfit.service.calls import Call
from gramfit.service.fitting import encode

_JSON = (b"content-type", b"application/json")
# Opened by itself, an SVG is a page.
_PICTURE = [
    (b"content-security-policy", b"default-src 'none'; style-src 'unsafe-inline'; img-src data:"),
    (b"x-content-type-options", b"nosniff"),
    (b"vary", b"Accept"),
]
_IS_ID = re.compile(rb"[\w.:=+/-]{1,128}").fullmatch
_ABANDONED = 499  # as nginx logs it
_CODES = {404: "not_found", 405: "method_not_allowed", 500: "internal_error", 503: "overloaded"}
_SENT_AT_A_TIME = 2**20
_log = logging.getLogger("gramfit")


class DirectRoute(APIRoute):
    def __init__(self, path: str, call: Call, **documentation: Any) -> None:
        super().__init__(path, lambda: None, methods=["POST"], **documentation)
        self.call = call


class Gateway:
    """The application, with a short way to its direct routes. Every request is noted here."""

    def __init__(
        self, app: FastAPI, dispatcher: Dispatcher, keys: Keys | None, request_log: RequestLog
    ) -> None:
        self.app, self._dispatcher, self._keys, self._request_log = (
            app,
            dispatcher,
            keys,
            request_log,
        )
        self._calls = {
            route.path: route.call for route in app.routes if isinstance(route, DirectRoute)
        }
        self._paths = {getattr(route, "path", "") for route in app.routes}
        self._prefix, self._numbers = secrets.token_hex(6).encode(), count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        start, path, headers = perf_counter(), scope["path"], dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if request_id is None or not _IS_ID(request_id):
            request_id = b"%s-%x" % (self._prefix, next(self._numbers))
        call = self._calls.get(path) if scope["method"] == "POST" else None
        if call is None:
            status = await self._through_the_app(scope, receive, send, request_id)
            code = _CODES.get(status)
            # Any other path is the caller's text.
            path = path if path in self._paths else "other"
        else:
            request = Incoming(headers, scope["query_string"], receive)
            try:
                status, code = await self._directly(call, request, send, request_id)
            finally:
                if request.job is not None:
                    request.job.end()
        self._request_log.note(
            (scope["method"], path, status, code, perf_counter() - start, request_id)
        )

    async def _directly(
        self, call: Call, request: Incoming, send: Send, request_id: bytes
    ) -> tuple[int, str | None]:
        status, code, headers = 200, None, [_JSON]
        try:
            if self._keys is not None:
                self._keys.check(request.headers.get(b"authorization", b""))
            result = await self._dispatcher.answer(call, request)
            if isinstance(result, bytes):
                body = result
            else:
                body = result.content
                headers = [(b"content-type", result.media_type.encode()), *_PICTURE]
        except AbandonedError as failure:
            _let_go(failure)
            return _ABANDONED, None
        except Exception as failure:
            error = failure if isinstance(failure, GramfitError) else internal_error()
            if error is not failure:
                _log.exception("A request failed", extra={"request_id": request_id.decode()})
            problem = problem_of(error)
            status, code, body = problem["status"], error.code, encode(problem)
            fields = {"content-type": MEDIA_TYPE, **headers_for(error)}
            headers = [(name.encode(), value.encode()) for name, value in fields.items()]
            _let_go(failure)
        headers += ((b"content-length", b"%d" % len(body)), (b"x-request-id", request_id))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        if request.job is None or len(body) <= _SENT_AT_A_TIME:
            await send({"type": "http.response.body", "body": body})
        else:
            request.job.keep_only(len(body))
            await self._send_slowly(body, send)
        return status, code

    async def _send_slowly(self, body: bytes, send: Send) -> None:
        """At the client's pace, so that the reply counts as memory in use until it has gone."""
        with suppress(GramfitError):
            for start in range(0, len(body), _SENT_AT_A_TIME):
                stop = start + _SENT_AT_A_TIME
                part = {"type": "http.response.body", "body": body[start:stop]}
                await self._dispatcher.stalls.bounded(send({**part, "more_body": stop < len(body)}))
                await asyncio.sleep(0)

    async def _through_the_app(
        self, scope: Scope, receive: Receive, send: Send, request_id: bytes
    ) -> int:
        status = 500

        async def with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        await self.app(scope, receive, with_id)
        return status


def _let_go(failure: BaseException | None) -> None:
    """Its frames hold the request's data, in cycles that only a collection would free."""
    while failure is not None:
        traceback.clear_frames(failure.__traceback__)
        failure.__traceback__, failure = None, failure.__context__
