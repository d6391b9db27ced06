"""Streams files to a running service."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import IO, Any

import httpx
import orjson

from gramfit.cli.failure import fail, report_score, report_warnings
from gramfit.cli.flags import Pairs
from gramfit.cli.inputs import is_regular, open_input
from gramfit.media import HEAD_BYTES, MEDIA_TYPES, recognised
from gramfit.reporting.tables import CSV
from gramfit.service import calls

# A fit of a long upload may take any time, but a connection may not.
_TIMEOUT = httpx.Timeout(None, connect=10)
# These are too long for a URL.
_DOCUMENTS = ("model", "models")


class Remote:
    """A `Runner` in a service. With `twice`, even a pipe can be sent for two calls."""

    def __init__(
        self,
        url: str,
        key: str | None,
        paths: Sequence[str],
        charset: str | None,
        twice: bool,
        cleanup: ExitStack,
    ) -> None:
        self._url, self._paths, self._twice, self._cleanup = url, paths, twice, cleanup
        self._base = (url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/v1/fit")
        self._headers = {b"Authorization": os.fsencode(f"Bearer {key}")} if key else {}
        self._charset = f"; charset={charset}" if charset else ""
        self._streams: list[IO[bytes]] = [cleanup.enter_context(open_input(p)) for p in paths]

    def answer(self, call: calls.Call, pairs: Pairs) -> bytes:
        """Return a call's reply for the files: JSON, or a picture."""
        with self._posted(call, pairs, "*/*") as response:
            return response.read()

    def write_predictions(self, pairs: Pairs) -> None:
        """Write the files' predictions as they arrive."""
        with self._posted(calls.PREDICT, pairs, CSV) as response:
            sys.stdout.buffer.writelines(response.iter_bytes())
        codes = response.headers.get("x-gramfit-warnings", "").replace(",", " ").split()
        report_warnings({"message": f"{code}. --json says more."} for code in codes)
        report_score(orjson.loads(response.headers.get("x-gramfit-score", "null")))

    @contextmanager
    def _posted(self, call: calls.Call, pairs: Pairs, accept: str) -> Iterator[httpx.Response]:
        query = httpx.QueryParams(tuple(pair for pair in pairs if pair[0] not in _DOCUMENTS))
        body = self._body({name: value for name, value in pairs if name in _DOCUMENTS})
        try:
            with httpx.Client(
                base_url=self._base, headers=self._headers, timeout=_TIMEOUT
            ) as client:
                request = client.build_request("POST", call.path, params=query, **body)
                request.headers["Accept"] = accept
                with closing(client.send(request, stream=True)) as response:
                    self._check(response)
                    yield response
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            fail(f"No answer from {self._url}: {error}")

    def _body(self, documents: dict[str, str]) -> dict[str, Any]:
        if not self._streams:
            return {"json": {name: orjson.loads(text) for name, text in documents.items()}}
        is_form = bool(documents) or len(self._streams) > 1
        if is_form or self._twice:
            self._streams = [self._rewound(stream) for stream in self._streams]
        if is_form:
            media_type = f"application/octet-stream{self._charset}"
            pairs = zip(self._paths, self._streams, strict=True)
            parts = [("file", (os.path.basename(path), file, media_type)) for path, file in pairs]
            return {"data": documents, "files": parts}
        head = self._streams[0].read(HEAD_BYTES)
        found, gzipped = recognised(self._paths[0], "", head)
        media_type = next(name for name, own in MEDIA_TYPES.items() if own == found)
        headers = {"Content-Type": media_type + self._charset}
        headers |= {"Content-Encoding": "gzip"} if gzipped else {}
        return {"headers": headers, "content": _pieces(head, self._streams[0])}

    def _rewound(self, stream: IO[bytes]) -> IO[bytes]:
        if not is_regular(stream):
            spool = self._cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(stream, spool)
            stream = spool
        stream.seek(0)
        return stream

    def _check(self, response: httpx.Response) -> None:
        status = response.status_code
        if response.headers.get("content-type") == "application/problem+json":
            hint = " Give it with --key or GRAMFIT_API_KEY." if status == 401 else ""
            fail(orjson.loads(response.read())["detail"] + hint)
        if status != 200 or "x-request-id" not in response.headers:
            fail(f"{self._base} answered with status {status}, and not as gramfit does.")


def _pieces(head: bytes, stream: IO[bytes]) -> Iterator[bytes]:
    yield head
    while piece := stream.read(2**20):
        yield piece
