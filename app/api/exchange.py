"""The least that a POST endpoint needs of ASGI.

FastAPI's middleware, routing and dependency machinery take as long as a whole small fit, and its
body reading makes a Python object of every number. So these endpoints are routes of the FastAPI
application, which documents them, but requests reach them directly.
"""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from fastapi import FastAPI
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from app.api.problems import internal_error, refusal
from app.errors import GramfitError


class Incoming(NamedTuple):
    headers: dict[bytes, bytes]
    query_string: bytes
    receive: Receive


Endpoint = Callable[[Incoming], Awaitable[bytes]]

_JSON = (b"content-type", b"application/json")


class DirectRoute(APIRoute):
    def __init__(self, path: str, endpoint: Endpoint, **documentation: Any) -> None:
        super().__init__(path, lambda: None, **documentation)
        self._answer = endpoint
        self.app = self._exchange

    async def _exchange(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = await self._answer(
                Incoming(dict(scope["headers"]), scope["query_string"], receive)
            )
        except GramfitError as error:
            await refusal(error)(scope, receive, send)
            return
        except Exception:
            await refusal(internal_error())(scope, receive, send)
            raise
        headers = (_JSON, (b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})


class Gateway:
    """The application, with a short way to its direct routes."""

    def __init__(self, app: FastAPI) -> None:
        self.app = app
        self._direct = {
            route.path: route.app for route in app.routes if isinstance(route, DirectRoute)
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        direct = self._direct.get(scope["path"]) if scope.get("method") == "POST" else None
        await (direct or self.app)(scope, receive, send)
