"""A body's bytes: decompressed, counted against a limit, and kept on disk where need be."""

import codecs
import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any

import webencodings
from zlib_ng import gzip_ng, zlib_ng

from gramfit.errors import GramfitError, quoted
from gramfit.runtime.job import raise_if_cancelled, reserve
from gramfit.runtime.limits import Limits

Stream = IO[bytes]

CHUNK_BYTES = 2**22

# Windows-1252 is the encoding of whatever bytes are not UTF-8.
codecs.register_error(
    "windows-1252",
    lambda error: (error.object[error.start : error.end].decode("cp1252", "replace"), error.end),  # type: ignore[union-attr]
)


def unreadable(
    what: str, remedy: str = "Check that it is whole, and send it again."
) -> GramfitError:
    """Return the refusal of a body that is not what its format says."""
    return GramfitError("malformed_body", f"{what}. {remedy}")


class _Bounded(io.RawIOBase):
    def __init__(self, source: Any, limits: Limits, limit: str) -> None:
        self._source, self._limits, self._limit = source, limits, limit
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        raise_if_cancelled()
        try:
            count: int = self._source.readinto(memoryview(buffer)[:CHUNK_BYTES])
        except gzip_ng.BadGzipFile, EOFError, zlib_ng.error:  # type: ignore[misc]
            raise unreadable("The body is not valid gzip, or is cut off") from None
        self._size += count
        self._limits.check_size(self._limit, self._size)
        return count


def opened(source: Stream, gzipped: bool, limits: Limits, limit: str) -> Stream:
    """Return the decompressed stream. Reading it past the named limit is refused."""
    if not gzipped and source.seekable():
        start = source.tell()
        limits.check_size(limit, source.seek(0, io.SEEK_END) - start)
        source.seek(start)
        return source
    inner = gzip_ng.GzipFile(fileobj=source, mode="rb") if gzipped else source
    return io.BufferedReader(_Bounded(inner, limits, limit))


def whole(stream: Stream) -> memoryview:
    """Read a stream into memory, which is reserved as it grows."""
    held = bytearray()
    while chunk := stream.read(CHUNK_BYTES):
        reserve("body", len(held) + len(chunk))
        held += chunk
    return memoryview(held)


def temporary_file(cleanup: ExitStack) -> Stream:
    """Return a file that has no name, so that not even a crash can leave it behind."""
    return cleanup.enter_context(tempfile.TemporaryFile(prefix="gramfit-"))


def seekable(stream: Stream, cleanup: ExitStack) -> Stream:
    """Return the stream if it can seek, and else a copy of it on disk."""
    if stream.seekable():
        return stream
    spool = temporary_file(cleanup)
    shutil.copyfileobj(stream, spool, CHUNK_BYTES)
    spool.seek(0)
    return spool


def text_chunks(stream: Stream, charset: str | None) -> Iterator[tuple[bytes, bool]]:
    """Yield chunks of UTF-8 with plain line ends, each with whether it is the last."""
    encoding = webencodings.lookup(charset or "utf-8")
    if encoding is None:
        detail = f"The charset {quoted(charset or '')} is not supported. Send UTF-8."
        raise GramfitError("unsupported_media_type", detail)
    decoder: Any = webencodings.IncrementalDecoder(encoding, "windows-1252")
    lines = io.IncrementalNewlineDecoder(decoder, translate=True)
    last = False
    while not last:
        chunk = stream.read(CHUNK_BYTES)
        last = len(chunk) < CHUNK_BYTES
        reserve("text", 14 * len(chunk))
        yield lines.decode(chunk, last).encode(), last
