"""Takes a POST request to its call: on the event loop if it is small, else admitted to a thread."""

import asyncio
import errno
import io
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, nullcontext, suppress
from contextvars import copy_context
from functools import lru_cache, partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from starlette.types import Receive

from gramfit.api.admission import (
    AbandonedError,
    Admission,
    AdmittedJob,
    NotSmallError,
    SmallJob,
    overloaded,
)
from gramfit.api.body import Upload, whole_body
from gramfit.api.multipart import Form, parameter_of
from gramfit.api.readiness import Readiness
from gramfit.api.server.allocator import release_when_idle
from gramfit.api.stalls import Stalls
from gramfit.errors import GramfitError, quoted
from gramfit.media import HELD_IN_MEMORY, Format, format_named
from gramfit.readers.formats import File
from gramfit.readers.streams import opened
from gramfit.runtime.job import CURRENT, raise_if_cancelled
from gramfit.runtime.limits import Limits
from gramfit.runtime.resources import threads
from gramfit.schemas.validation import options_from_query
from gramfit.service import calls
from gramfit.service.calls import Call, answer_files, answer_json
from gramfit.service.fitting import encode
from gramfit.service.plotting import Picture
from gramfit.settings import Settings

# Within these bounds a fit takes milliseconds at worst.
_SMALL_BODY = 2**18
_SMALL_FILE = 2**15
_SMALL_COLUMNS = 48
_SMALL_FORMULA = 300
_SMALL_CALLS = (calls.FIT, calls.PREDICT, calls.UPDATE, calls.MERGE)
# The first of each goes to a thread, where its libraries are loaded.
_QUICK_ONCE_LOADED = ("csv", "ndjson", "arrow stream", "arrow file")
_UPLOAD_BYTES = 2**23
_LIBRARY_BYTES = 2**28
_SMALL_JOB = SmallJob()


class Incoming:
    def __init__(self, headers: dict[bytes, bytes], query: bytes, receive: Receive) -> None:
        self.headers, self.query, self.receive = headers, query, receive
        self.job: AdmittedJob | None = None  # for whoever sends the reply to end


class _Kind(NamedTuple):
    format: Format | None  # None for a form
    gzipped: bool
    content_type: str
    charset: str | None


@lru_cache(maxsize=64)
def _kind_of(content_type: bytes, content_encoding: bytes) -> _Kind:
    text, encoding = content_type.decode("latin-1"), content_encoding.decode("latin-1").lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        detail = (
            f"The encoding {quoted(encoding)} is not supported. Send the body plain, or as gzip."
        )
        raise GramfitError("unsupported_media_type", detail)
    media_type = text.partition(";")[0].strip().lower()
    found = None if media_type == "multipart/form-data" else format_named(media_type)
    return _Kind(found, "gzip" in encoding, text, parameter_of(text, "charset"))


class Dispatcher:
    def __init__(self, settings: Settings, readiness: Readiness) -> None:
        self._limits = limits = settings.limits
        self._small = limits._replace(
            max_columns=min(limits.max_columns, _SMALL_COLUMNS),
            max_formula_length=min(limits.max_formula_length, _SMALL_FORMULA),
            max_stream_bytes=min(limits.max_stream_bytes, _SMALL_FILE),
        )
        self._file = min(limits.max_body_bytes, _SMALL_FILE)
        self._quick: set[Format] = {"json"}
        self._readiness = readiness
        self.stalls = Stalls(settings.stall_seconds)
        self.admission = Admission(settings.memory_budget, settings.max_in_flight)
        self._threads = ThreadPoolExecutor(settings.max_in_flight, "gramfit-request")
        # More at once would only compete for the GIL, with each other and with small requests.
        self._computing, self._drawing = asyncio.Semaphore(threads() + 1), asyncio.Semaphore(2)

    async def answer(self, call: Call, request: Incoming) -> bytes | Picture:
        headers, limits = request.headers, self._limits
        kind = _kind_of(headers.get(b"content-type", b""), headers.get(b"content-encoding", b""))
        declared = int(headers.get(b"content-length", 0))
        pairs = []
        if request.query:
            pairs = parse_qsl(request.query.decode(errors="replace"), keep_blank_values=True)
        if not self._readiness.ready:
            await self._readiness.wait()
        is_json = kind.format == "json"
        if kind.gzipped or kind.format is None or not (is_json or 0 < declared <= self._file):
            limits.check_size(
                "max_body_bytes" if kind.format in HELD_IN_MEMORY else "max_stream_bytes", declared
            )
            return await self._streamed(call, request, kind, pairs)

        query = self._query(call, request, pairs) if pairs or call is calls.PLOT else {}
        if declared > limits.max_body_bytes:
            limits.check_size("max_body_bytes", declared)
        if not 0 < declared <= _SMALL_BODY:
            self._admit(request)
        body = await whole_body(request.receive, self.stalls, declared, limits)
        if is_json:
            work = partial(answer_json, call, body, query)
        else:
            file = File(partial(io.BytesIO, body), kind.format, False, kind.charset)
            work = partial(answer_files, call, [file], query)
        quick = request.job is None and call in _SMALL_CALLS and kind.format in self._quick
        if quick and (done := self._at_once(work)):
            return done
        async with (
            self._watched(request, None),
            self._drawing if call is calls.PLOT else self._computing,
        ):
            result = await self._in_thread(partial(work, limits))
        if kind.format in _QUICK_ONCE_LOADED:
            self._quick.add(kind.format)
        return result

    def _at_once(self, work: Callable[[Limits], Any]) -> bytes | None:
        token = CURRENT.set(_SMALL_JOB)
        try:
            return encode(work(self._small))
        except NotSmallError:
            return None
        except GramfitError as error:
            if error.code != "too_large":
                raise
            return None
        finally:
            CURRENT.reset(token)

    def _query(self, call: Call, request: Incoming, pairs: list[tuple[str, str]]) -> calls.Query:
        query = options_from_query(pairs, call.options or call.request)
        if call is calls.PLOT and _prefers_png(request.headers.get(b"accept", b"")):
            query.setdefault("image", "png")
        return query

    def _admit(self, request: Incoming) -> AdmittedJob:
        if request.job is None:
            request.job = self.admission.admit()
            CURRENT.set(request.job)
        return request.job

    async def _streamed(
        self, call: Call, request: Incoming, kind: _Kind, pairs: list[tuple[str, str]]
    ) -> bytes | Picture:
        query, upload, limits = self._query(call, request, pairs), Upload(), self._limits
        declared = int(request.headers.get(b"content-length", _UPLOAD_BYTES))
        self._admit(request).reserve("upload", 2 * min(declared, _UPLOAD_BYTES))
        stream = io.BufferedReader(upload)

        def work() -> Any:
            if kind.format is not None:
                file = File(lambda: nullcontext(stream), kind.format, kind.gzipped, kind.charset)
                return answer_files(call, [file], query, limits)
            with ExitStack() as cleanup:
                inner = opened(stream, kind.gzipped, limits, "max_stream_bytes")
                form = Form(inner, kind.content_type, limits, cleanup)
                # A form sends the fields that were left blank, too.
                fields = [(name, value) for name, value in form.fields if value]
                for name in query.keys() & dict(fields).keys() - {"image"}:
                    detail = (
                        f"{name} is given both in the form and in the query string. Remove one."
                    )
                    raise GramfitError("invalid_option", detail, option=name)
                return answer_files(
                    call, form.files, self._query(call, request, pairs + fields), limits
                )

        async with self._watched(request, upload.fill(request.receive, self.stalls)):
            return await self._in_thread(work)

    @asynccontextmanager
    async def _watched(
        self, request: Incoming, receiving: Coroutine[Any, Any, None] | None
    ) -> AsyncIterator[None]:
        """Receives what is left of the body, and calls the work off if the client goes away."""
        job = self._admit(request)

        async def watch() -> None:
            with suppress(AbandonedError):
                try:
                    await (receiving or asyncio.sleep(0))
                except GramfitError:  # the reader is told, and raises it
                    return
                while (await request.receive())["type"] != "http.disconnect":
                    pass
            job.abandoned = True

        watcher = asyncio.create_task(watch())
        try:
            yield
        finally:
            watcher.cancel()
            job.abandoned = True
            release_when_idle(self.admission.memory + _LIBRARY_BYTES)

    async def _in_thread(self, work: Callable[[], Any]) -> bytes | Picture:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads, copy_context().run, _encoded, work)


def _encoded(work: Callable[[], Any]) -> bytes | Picture:
    try:
        raise_if_cancelled()
        result = work()
        return result if isinstance(result, Picture) else encode(result)
    except MemoryError:
        raise overloaded("run out of memory") from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.EROFS, errno.ENOENT):
            raise
        raise overloaded("no room for a temporary file (TMPDIR)") from None


def _prefers_png(accept: bytes) -> bool:
    qualities = {}
    for item in accept.decode("latin-1").lower().split(","):
        with suppress(ValueError):
            qualities[item.partition(";")[0].strip()] = float(parameter_of(item, "q") or 1)
    return qualities.get("image/png", 0) > qualities.get("image/svg+xml", 0)
