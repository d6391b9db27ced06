"""Streams files to a running service."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import IO

import httpx

from gramfit.cli.failure import fail
from gramfit.cli.flags import Pairs
from gramfit.cli.inputs import is_regular, open_input, progress
from gramfit.media import HEAD_BYTES, MEDIA_TYPES, recognised

# A fit of a long upload may take any time, but a connection may not.
_TIMEOUT = httpx.Timeout(None, connect=10)


def fit(
    url: str,
    key: str | None,
    paths: Sequence[str],
    charset: str | None,
    pairs: Pairs,
    plot: Pairs | None,
) -> tuple[bytes, bytes]:
    """The reply, and the picture if one is asked for."""
    base = (url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/v1/fit")
    headers = {b"Authorization": os.fsencode(f"Bearer {key}")} if key else {}
    with ExitStack() as cleanup, progress(paths):
        streams: list[IO[bytes]] = [cleanup.enter_context(open_input(path)) for path in paths]
        if plot is not None or len(paths) > 1:
            streams = [_rewindable(stream, cleanup) for stream in streams]
        try:
            client = cleanup.enter_context(
                httpx.Client(base_url=base, headers=headers, timeout=_TIMEOUT)
            )
            document = _post(client, "/v1/fit", paths, streams, charset, pairs)
            if plot is None:
                return document, b""
            for stream in streams:
                stream.seek(0)
            return document, _post(client, "/v1/plot", paths, streams, charset, pairs + plot)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            fail(f"No answer from {url}: {error}")


def _rewindable(stream: IO[bytes], cleanup: ExitStack) -> IO[bytes]:
    if is_regular(stream):
        return stream
    spool = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, spool)
    spool.seek(0)
    return spool


def _post(
    client: httpx.Client,
    endpoint: str,
    paths: Sequence[str],
    streams: Sequence[IO[bytes]],
    charset: str | None,
    pairs: Pairs,
) -> bytes:
    parameter, query = f"; charset={charset}" if charset else "", httpx.QueryParams(tuple(pairs))
    if len(streams) > 1:
        media_type = f"application/octet-stream{parameter}"
        parts = [
            ("file", (os.path.basename(p), s, media_type))
            for p, s in zip(paths, streams, strict=True)
        ]
        response = client.post(endpoint, params=query, files=parts)
    else:
        head = streams[0].read(HEAD_BYTES)
        found, gzipped = recognised(paths[0], "", head)
        media_type = next(name for name, own in MEDIA_TYPES.items() if own == found)
        headers = {
            "Content-Type": media_type + parameter,
            **({"Content-Encoding": "gzip"} if gzipped else {}),
        }
        response = client.post(
            endpoint, params=query, headers=headers, content=_pieces(head, streams[0])
        )
    if response.headers.get("content-type") == "application/problem+json":
        hint = " Give it with --key or GRAMFIT_API_KEY." if response.status_code == 401 else ""
        fail(response.json()["detail"] + hint)
    if response.status_code != 200 or "x-request-id" not in response.headers:
        fail(
            f"{client.base_url} answered with status {response.status_code}, and not as gramfit "
            "does."
        )
    return response.content


def _pieces(head: bytes, stream: IO[bytes]) -> Iterator[bytes]:
    yield head
    while piece := stream.read(2**20):
        yield piece
