"""uvicorn's HTTP/1.1, with bounds on a request's head, and able to decline an upgrade.

Java's HttpClient offers h2c by default. httptools then stops at the end of the headers, and the
request would arrive with no body.
"""

import asyncio
from http import HTTPStatus
from itertools import chain
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from gramfit.api.body import ALL_RECEIVED
from gramfit.api.problems import MEDIA_TYPE
from gramfit.errors import GramfitError
from gramfit.reporting.encoding import encode
from gramfit.schemas.problem import problem_of
from gramfit.settings import Settings

# Enough for the longest URL that the parser takes, which is 64 KiB, and any usual headers.
_URL_BYTES, _HEAD_BYTES = 2**16, 2**17
_STALL_SECONDS = Settings().stall_seconds
# A refused client may still be sending. Closing at once would reset it before it has read why.
_LINGER_SECONDS = 2.0


class _TooLongError(Exception):
    pass


def _too_long() -> GramfitError:
    detail = (
        "The request's URL has over 64 KiB, or its headers over 128 KiB. Send long options in the "
        "body, or as fields of a form."
    )
    return GramfitError("headers_too_large", detail)


def _not_http() -> GramfitError:
    detail = (
        "The request is not valid HTTP/1.1. In a URL, percent-encode spaces and every character "
        "outside ASCII, as curl's --url-query does."
    )
    return GramfitError("malformed_body", detail)


class Protocol(HttpToolsProtocol):
    """One connection."""

    _in_head, _head_bytes = True, 0  # whether a head is awaited, and how much has come since it was
    _deadline: asyncio.TimerHandle | None = None
    _refused = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Begin to wait for the first request."""
        super().connection_made(transport)
        self._deadline = self.loop.call_later(_STALL_SECONDS, self._on_deadline)

    def connection_lost(self, exc: Exception | None) -> None:
        """Stop waiting."""
        self._end_head()
        super().connection_lost(exc)

    def on_headers_complete(self) -> None:
        """Start the request, unless its head is too long."""
        # The count includes whatever came with the head's last piece.
        sizes = (
            map(len, chain.from_iterable(self.headers)) if self._head_bytes > _HEAD_BYTES else ()
        )
        if sizes and sum(sizes) > _HEAD_BYTES:
            raise _TooLongError
        self._in_head = False
        if self._deadline is not None:
            self._end_head()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        """Tell the handler that it will not have to wait, and await the next request's head."""
        super().on_message_complete()
        scope: Any = self.scope
        scope[ALL_RECEIVED], self._in_head, self._head_bytes = True, True, 0

    def data_received(self, data: bytes | memoryview) -> None:
        """Parse what has come."""
        if self.parser is None or self._refused:
            return
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        try:
            while True:
                try:
                    self.parser.feed_data(data)
                    break
                except httptools.HttpParserUpgrade as offer:
                    if not self._should_upgrade():
                        return
                    data = self._without_the_offer(memoryview(data)[offer.args[0] :])
        except httptools.HttpParserError as error:
            is_long = len(getattr(self, "url", b"")) >= _URL_BYTES
            too_long = is_long or isinstance(error.__context__, _TooLongError)
            self._refuse(_too_long() if too_long else _not_http())
            return
        if self._in_head and self._head_bytes > _HEAD_BYTES:
            self._refuse(_too_long())
        elif self._in_head and self._head_bytes and self._deadline is None:
            self._deadline = self.loop.call_later(_STALL_SECONDS, self._on_deadline)

    def _end_head(self) -> None:
        if self._deadline is not None:
            self._deadline.cancel()
            self._deadline = None

    def _on_deadline(self) -> None:
        self._deadline = None
        if self.cycle is not None and not self.cycle.response_complete:
            # An earlier request is still being answered.
            self._deadline = self.loop.call_later(_STALL_SECONDS, self._on_deadline)
        elif not self._head_bytes:
            self.transport.close()
        else:
            detail = f"The headers took over {_STALL_SECONDS:g} seconds (GRAMFIT_STALL_SECONDS)."
            self._refuse(GramfitError("timeout", f"{detail} Send them without pauses."))

    def _refuse(self, error: GramfitError) -> None:
        self._refused = True
        self._end_head()
        if (
            self.cycle is not None
            and self.cycle.response_started
            and not self.cycle.response_complete
        ):
            self.transport.close()
            return
        problem = problem_of(error)
        status, body = HTTPStatus(problem["status"]), encode(problem)
        head = (
            f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: {MEDIA_TYPE}\r\n"
            f"content-length: {len(body)}\r\nconnection: close\r\n\r\n"
        )
        self.transport.write(head.encode() + body)
        if self.cycle is not None and not self.cycle.response_complete:
            self.transport.close()
        else:
            self.transport.write_eof()
            self.loop.call_later(_LINGER_SECONDS, self.transport.close)

    def _should_upgrade(self) -> bool:
        """If so, the base class leaves the request alone."""
        return self.parser.get_method() != b"CONNECT"

    def _without_the_offer(self, rest: memoryview) -> bytes:
        """Return the same request, and what follows it, for a new parser."""
        version = self.parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
        lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        return b"\r\n".join([*lines, b"", rest])
