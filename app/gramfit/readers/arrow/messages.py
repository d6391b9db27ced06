"""Checks the sizes in Arrow's messages before the library acts on them."""

import io
import mmap
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from gramfit.readers.streams import CHUNK_BYTES, Stream, temporary_file, unreadable
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits

_DICTIONARY_BATCH, _RECORD_BATCH = 2, 3
_CONTINUATION = b"\xff" * 4
# Positions of fields in Arrow's Message.fbs and File.fbs.
_HEADER_TYPE, _HEADER, _BODY_LENGTH = 1, 2, 3
_DATA, _BUFFERS, _COMPRESSION = 1, 2, 3
_DICTIONARIES, _BATCHES = 2, 3


class _Table(NamedTuple):
    """Of a flatbuffer. Anything out of bounds raises struct.error."""

    data: memoryview
    position: int

    def read(self, code: str, position: int) -> int:
        if position < 0:
            raise struct.error
        return int(struct.unpack_from(f"<{code}", self.data, position)[0])

    def field(self, index: int) -> int | None:
        table = self.position - self.read("i", self.position)
        offset = (
            self.read("H", table + 4 + 2 * index) if 4 + 2 * index < self.read("H", table) else 0
        )
        return self.position + offset if offset else None

    def number(self, index: int, code: str) -> int:
        return 0 if (at := self.field(index)) is None else self.read(code, at)

    def child(self, index: int) -> _Table | None:
        return (
            None
            if (at := self.field(index)) is None
            else _Table(self.data, at + self.read("I", at))
        )

    def structs(self, index: int, layout: str) -> Iterator[tuple[int, ...]]:
        if (vector := self.child(index)) is not None:
            start, size = (
                vector.position + 4,
                self.read("I", vector.position) * struct.calcsize(layout),
            )
            yield from struct.iter_unpack(layout, self.data[start : start + size])


def _root(data: memoryview) -> _Table:
    return _Table(data, struct.unpack_from("<I", data)[0])


class Sizes:
    """Checks each message's size once decompressed: by itself, and with all that came before."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._total = self._dictionaries = 0

    def check(self, metadata: memoryview, body: memoryview) -> None:
        """Refuse a message that would take too much memory once it is decompressed."""
        message = _root(metadata)
        kind, batch = message.number(_HEADER_TYPE, "B"), message.child(_HEADER)
        if kind == _DICTIONARY_BATCH and batch is not None:
            batch = batch.child(_DATA)
        if kind not in (_DICTIONARY_BATCH, _RECORD_BATCH) or batch is None:
            return
        held = 0
        if batch.field(_COMPRESSION) is not None:
            # A compressed buffer starts with its full length.
            spans = (offset for offset, length in batch.structs(_BUFFERS, "<qq") if length)
            held = sum(max(_Table(body, 0).read("q", offset), 0) for offset in spans)
        self._total += held
        self._limits.check_size("max_stream_bytes", self._total)
        if kind == _DICTIONARY_BATCH:
            held = self._dictionaries = self._dictionaries + max(held, len(body))
        if held > self._limits.max_body_bytes:
            what = f"One batch takes {held:,} bytes in memory"
            raise self._limits.exceeded("max_body_bytes", what, "Write smaller record batches.")
        reserve("decompressed", 2 * held)


def check_file(data: memoryview, limits: Limits) -> None:
    """Check the size of every batch that an Arrow file's footer lists."""
    end = len(data) - 10
    footer, sizes = _root(data[end - _Table(data, 0).read("I", end) : end]), Sizes(limits)
    for index in (_DICTIONARIES, _BATCHES):
        for offset, length, body_length in footer.structs(index, "<qi4xq"):
            prefix = 8 if data[offset : offset + 4] == _CONTINUATION else 4
            body = data[offset + length : offset + length + body_length]
            sizes.check(data[offset + prefix : offset + length], body)


class CheckedStream(io.RawIOBase):
    """Hands a stream's messages on to the library, each once it has been checked."""

    def __init__(self, stream: Stream, limits: Limits) -> None:
        self._stream, self._limits, self._sizes = stream, limits, Sizes(limits)
        self._parts = self._messages()
        self._part = memoryview(b"")

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._parts, self._part = iter(()), memoryview(b"")

    def read(self, size: int = -1) -> Any:
        if size and not self._part:
            self._part = next(self._parts, self._part)
        part, self._part = self._part[:size], self._part[size:]
        return part

    def _messages(self) -> Iterator[memoryview]:
        while prefix := self._stream.read(4):
            length = self._stream.read(4) if prefix == _CONTINUATION else prefix
            [size] = struct.unpack("<i", length)
            if not size:
                if self._stream.read(1):
                    raise unreadable(
                        "More follows the Arrow stream's end",
                        "Send one stream, or several as files of a form.",
                    )
                return
            if size > self._limits.max_body_bytes:
                raise EOFError
            metadata = self._exactly(size)
            body = self._exactly(_root(metadata).number(_BODY_LENGTH, "q"))
            self._sizes.check(metadata, body)
            yield from filter(None, (memoryview(_CONTINUATION + length), metadata, body))

    def _exactly(self, size: int) -> memoryview:
        if size < 0:
            raise EOFError
        if size > self._limits.max_body_bytes:
            return self._on_disk(size)
        # The last batch is still being fitted while this one arrives.
        reserve("batches", 2 * size)
        buffer = np.empty(size, np.uint8).data
        if self._stream.readinto(buffer) < size:  # type: ignore[attr-defined]
            raise EOFError
        return buffer

    def _on_disk(self, size: int) -> memoryview:
        with ExitStack() as cleanup:
            spool = temporary_file(cleanup)
            while (left := size - spool.tell()) > 0:
                if not spool.write(self._stream.read(min(left, CHUNK_BYTES))):
                    raise EOFError
            return mapped(spool)


def mapped(file: Stream) -> memoryview:
    """Return a seekable file's bytes, without reading them all."""
    if isinstance(file, io.BytesIO):
        return memoryview(file.getvalue())
    file.flush()
    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
