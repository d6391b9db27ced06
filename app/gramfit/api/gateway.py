"""The handler of every POST endpoint, and the middleware that gives each request its id and log.

FastAPI reaches the handler through real routes. `gramfit serve` also has a shortcut to it.
"""

import asyncio
import io
import logging
import re
import secrets
import traceback
from contextlib import closing, suppress
from itertools import count
from time import perf_counter
from typing import IO

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gramfit.api.admission import AbandonedError
from gramfit.api.body import RequestBody
from gramfit.api.dispatch import Dispatcher, Exchange
from gramfit.api.keys import Keys
from gramfit.api.problems import MEDIA_TYPE, headers_for, internal_error
from gramfit.api.readiness import Readiness
from gramfit.api.request_log import RequestLog
from gramfit.errors import GramfitError
from gramfit.reporting.encoding import encode
from gramfit.schemas.problem import problem_of
from gramfit.service.calls import Call
from gramfit.settings import Settings

Headers = list[tuple[bytes, bytes]]

# Where a request's scope has its exchange.
EXCHANGE = "gramfit.exchange"
_JSON = (b"content-type", b"application/json")
# Opened by itself, an SVG is a page.
_ATTACHMENT = [
    (b"content-security-policy", b"default-src 'none'; style-src 'unsafe-inline'; img-src data:"),
    (b"x-content-type-options", b"nosniff"),
    (b"vary", b"Accept"),
]
_IS_ID = re.compile(rb"[\w.:=+/-]{1,128}").fullmatch
_ABANDONED = 499  # as nginx logs it
_CODES = {404: "not_found", 405: "method_not_allowed", 500: "internal_error", 503: "overloaded"}
_SENT_AT_A_TIME = 2**20
_log = logging.getLogger("gramfit")


class Reply(Response):
    """A call's result or its refusal, which is sent at the client's pace."""

    def __init__(
        self,
        status: int,
        headers: Headers,
        content: bytes | IO[bytes],
        exchange: Exchange,
        seconds: float,
    ) -> None:
        self.status_code, self.background = status, None
        self._content, self._exchange, self._stall_seconds = content, exchange, seconds
        self._size = len(content) if isinstance(content, bytes) else content.seek(0, io.SEEK_END)
        self.raw_headers = [*headers, (b"content-length", b"%d" % self._size)]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Send the reply, and then run any background tasks that a dependency has added."""
        content, body = self._content, self._exchange.body
        await send(
            {"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers}
        )
        if isinstance(content, bytes) and self._size <= _SENT_AT_A_TIME:
            if body is not None and not body.ended and self._exchange.code != "timeout":
                await send({"type": "http.response.body", "body": content, "more_body": True})
                self._exchange.close()
                await body.drain()
                content = b""
            await send({"type": "http.response.body", "body": content})
        else:
            await self._send_slowly(send)
        if self.background is not None:
            await self.background()

    async def _send_slowly(self, send: Send) -> None:
        """The reply counts as memory in use until it has gone."""
        content, job = self._content, self._exchange.job
        if job is not None:
            job.keep_only(self._size if isinstance(content, bytes) else _SENT_AT_A_TIME)
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        with closing(file), suppress(TimeoutError):
            file.seek(0)
            more = True
            while more:
                part, more = file.read(_SENT_AT_A_TIME), file.tell() < self._size
                async with asyncio.timeout(self._stall_seconds):
                    await send({"type": "http.response.body", "body": part, "more_body": more})
                await asyncio.sleep(0)


class Gateway:
    """What one application's requests share."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.readiness = settings, Readiness()
        self.dispatcher = Dispatcher(settings, self.readiness)
        self.request_log = RequestLog(self.dispatcher.admission, settings.log_level)
        self._keys = Keys(settings.api_keys) if settings.api_keys else None
        self._stall_seconds = settings.stall_seconds
        self._prefix, self._numbers = secrets.token_hex(6).encode(), count(1)

    def begin(self, scope: Scope) -> Exchange:
        """Give a request its id, which is the caller's own if that is a plain token."""
        headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if request_id is None or not _IS_ID(request_id):
            request_id = b"%s-%x" % (self._prefix, next(self._numbers))
        return Exchange(headers, request_id)

    def end(self, exchange: Exchange, method: str, path: str, status: int, start: float) -> None:
        """Count and log a request, and let go of what it holds."""
        if exchange.job is not None or status != 200:
            exchange.close()
        code, trace = exchange.code or _CODES.get(status), exchange.headers.get(b"traceparent")
        seconds = perf_counter() - start
        self.request_log.note((method, path, status, code, seconds, exchange.request_id, trace))

    async def handle(self, call: Call, exchange: Exchange, scope: Scope, receive: Receive) -> Reply:
        """Answer a call. Any failure becomes a problem document."""
        exchange.body = body = RequestBody(scope, receive, self._stall_seconds)
        content: bytes | IO[bytes]
        try:
            if self._keys is not None:
                self._keys.check(exchange.headers.get(b"authorization", b""))
            result = await self.dispatcher.answer(call, exchange, body, scope["query_string"])
            status, headers = 200, [_JSON]
            if isinstance(result, bytes):
                content = result
            else:
                content = result.content
                headers = [(b"content-type", result.media_type.encode()), *_ATTACHMENT]
                headers += [(name.encode(), value.encode()) for name, value in result.headers]
        except AbandonedError as failure:
            status, headers, content = _ABANDONED, [], b""
            _let_go(failure)
        except Exception as failure:
            error = failure if isinstance(failure, GramfitError) else internal_error()
            if error is not failure:
                _log.exception(
                    "A request failed", extra={"request_id": exchange.request_id.decode()}
                )
            problem = problem_of(error)
            status, exchange.code, content = problem["status"], error.code, encode(problem)
            fields = {"content-type": MEDIA_TYPE, **headers_for(error)}
            headers = [(name.encode(), value.encode()) for name, value in fields.items()]
            _let_go(failure)
        return Reply(status, headers, content, exchange, self._stall_seconds)


class Noted:
    """Middleware that begins and ends each request's exchange."""

    def __init__(self, app: ASGIApp, gateway: Gateway) -> None:
        self.app, self._gateway = app, gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on, and add its id to the reply."""
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        start, status, outer_route = perf_counter(), 500, scope.get("route")
        scope[EXCHANGE] = exchange = self._gateway.begin(scope)

        async def with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", exchange.request_id)]
            await send(message)

        try:
            await self.app(scope, receive, with_id)
        finally:
            # The path of a request that matched no route is the caller's text.
            route = scope.get("route")
            path = "other" if route is outer_route else getattr(route, "path", "other")
            self._gateway.end(exchange, scope["method"], path, status, start)


def _let_go(failure: BaseException | None) -> None:
    """Its frames hold the request's data, in cycles that only a collection would free."""
    while failure is not None:
        traceback.clear_frames(failure.__traceback__)
        failure.__traceback__, failure = None, failure.__context__
