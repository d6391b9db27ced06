"""Takes a POST request to its call: on the event loop if it is small, else admitted to a thread."""

import asyncio
import errno
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from contextvars import copy_context
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from gramfit.api.admission import (
    AbandonedError,
    Admission,
    AdmittedJob,
    NotSmallError,
    ShortageError,
    SmallJob,
    overloaded,
)
from gramfit.api.body import IN_MEMORY, RequestBody, Upload
from gramfit.api.multipart import Form
from gramfit.api.negotiation import BodyKind, kind_of, preferred
from gramfit.api.readiness import Readiness
from gramfit.errors import GramfitError
from gramfit.media import HELD_IN_MEMORY, Format
from gramfit.readers.formats import File
from gramfit.readers.streams import Stream, opened
from gramfit.reporting.encoding import Attachment, encode
from gramfit.runtime.job import CURRENT, raise_if_cancelled
from gramfit.runtime.resources import threads
from gramfit.schemas.validation import options_from_query
from gramfit.service import calls
from gramfit.service.calls import Call, answer_files, answer_json
from gramfit.settings import Settings

Pairs = list[tuple[str, str]]
Result = bytes | Attachment

# Within these bounds a fit takes milliseconds at worst.
_SMALL_FILE = 2**15
_SMALL_COLUMNS = 48
_SMALL_FORMULA = 300
_SMALL_CALLS = ("fit", "predict", "update", "merge")
# The first of each goes to a thread, where its libraries are loaded.
_QUICK_ONCE_LOADED = ("csv", "ndjson", "arrow stream", "arrow file")
_SMALL_JOB = SmallJob()
# A first guess at a request's memory. A stream's stops growing once it fills a few chunks.
_LEAST_BYTES, _STREAM_BYTES = 2**22, 192 * 2**20
_PER_JSON_BYTE, _PER_STREAM_BYTE, _PER_GZIP_BYTE = 3, 40, 8
_UPLOAD_BYTES = 2**24


class Exchange:
    """One request, from its headers until its reply has gone."""

    body: RequestBody | None = None
    job: AdmittedJob | None = None
    code: str | None = None  # of its problem, if it has one

    def __init__(self, headers: dict[bytes, bytes], request_id: bytes) -> None:
        self.headers, self.request_id = headers, request_id

    def close(self) -> None:
        """Give back whatever it holds."""
        if self.job is not None:
            self.job.end()
        if self.body is not None:
            self.body.close()


class Dispatcher:
    """Runs calls within one worker's limits. `after_work` is called after each large one."""

    def __init__(self, settings: Settings, readiness: Readiness) -> None:
        self._limits = limits = settings.limits
        self._small = limits._replace(
            max_columns=min(limits.max_columns, _SMALL_COLUMNS),
            max_formula_length=min(limits.max_formula_length, _SMALL_FORMULA),
            max_stream_bytes=min(limits.max_stream_bytes, _SMALL_FILE),
        )
        self._quick: dict[Format | None, int] = {"json": IN_MEMORY}  # with the longest body
        self._least_limit = min(limits.max_body_bytes, limits.max_stream_bytes)
        self._readiness = readiness
        self.admission = Admission(
            settings.memory_budget, settings.max_in_flight, settings.queue_seconds
        )
        self.after_work: Callable[[], None] = lambda: None
        self._threads = ThreadPoolExecutor(settings.max_in_flight, "gramfit-request")
        # More at once would only compete for the GIL, with each other and with small requests.
        self._computing, self._drawing = asyncio.Semaphore(threads() + 1), asyncio.Semaphore(2)

    async def answer(
        self, call: Call, exchange: Exchange, body: RequestBody, query: bytes
    ) -> Result:
        """Receive a request's body, and return its reply."""
        headers, limits = exchange.headers, self._limits
        kind = kind_of(headers.get(b"content-type", b""), headers.get(b"content-encoding", b""))
        limit = "max_body_bytes" if kind.format in HELD_IN_MEMORY else "max_stream_bytes"
        if (declared := int(headers.get(b"content-length", 0))) > self._least_limit:
            limits.check_size(limit, declared)
        pairs = parse_qsl(query.decode(errors="replace"), keep_blank_values=True) if query else []
        options = options_from_query(pairs, call.options) if pairs else {}
        if call.variants:
            call = call.giving(preferred(headers.get(b"accept", b""), call.media_types))
        if not self._readiness.ready:
            await self._readiness.wait()
        await body.begin()
        if body.size > self._least_limit:
            limits.check_size(limit, body.size)
        if body.ended and not kind.gzipped and body.size <= self._quick.get(kind.format, -1):
            if len(body.held) > 1:
                body.held = [b"".join(body.held)]
            # Until every kernel is loaded, one might have to be waited for.
            is_small = call.name in _SMALL_CALLS and self._readiness.warm
            if is_small and (done := self._at_once(call, kind, body, options)):
                return done

        allowance = _allowance(kind, body.size if body.ended else declared)
        async with body.watched():
            # Until it can be read at full speed, the body goes to disk and holds nobody up.
            while not body.ended and not (body.is_fast and self.admission.has_room(allowance)):
                if not body.to_disk():
                    break
                body.held.append(await body.next_piece())
                limits.check_size(limit, body.size)
        allowance = _allowance(kind, body.size) if body.ended else allowance
        exchange.job = await self.admission.admit(allowance)
        while True:
            try:
                return await self._admitted(call, exchange, body, kind, pairs)
            except ShortageError as shortage:
                allowance = 2 * shortage.size
            finally:
                self.after_work()
            exchange.job.end()
            if body.size > IN_MEMORY:
                body.to_disk()
            exchange.job = await self.admission.admit(allowance, again=True)

    def _at_once(
        self, call: Call, kind: BodyKind, body: RequestBody, options: calls.Query
    ) -> Result | None:
        token, [content] = CURRENT.set(_SMALL_JOB), body.held
        try:
            if kind.format == "json":
                return _encoded(answer_json(call, content, options, self._small))
            file = File(partial(io.BytesIO, content), kind.format or "csv", False, kind.charset)
            return _encoded(answer_files(call, [file], options, self._small))
        except NotSmallError:
            return None
        except GramfitError as error:
            if error.code != "too_large":
                raise
            return None
        finally:
            CURRENT.reset(token)

    async def _admitted(
        self, call: Call, exchange: Exchange, body: RequestBody, kind: BodyKind, pairs: Pairs
    ) -> Result:
        job, declared = exchange.job, int(exchange.headers.get(b"content-length", 0))
        assert job is not None
        upload = None
        if kind.format == "json" and not kind.gzipped and body.spool is None and declared:
            job.can_restart = True
            job.reserve("body", declared)
            if len(body.held) > 1 or not body.ended:
                async with body.watched(self.admission.is_contended):
                    await body.gather(declared)
            options = options_from_query(pairs, call.options)
            work = partial(answer_json, call, body.held[0], options, self._limits)
        else:
            job.can_restart, upload = body.ended, Upload(body)
            work = partial(
                self._from_stream, call, kind, pairs, io.BufferedReader(upload), body.ended
            )
        turn = self._drawing if call.name == "plot" else self._computing
        watcher = asyncio.create_task(_watch(body, upload, job, self.admission))
        try:
            async with turn if body.ended else nullcontext():
                # The job is set in a copy, or a request pipelined after this one would inherit it.
                context = copy_context()
                context.run(CURRENT.set, job)
                loop = asyncio.get_running_loop()
                result = await loop.run_in_executor(self._threads, context.run, _guarded, work)
        finally:
            job.abandoned = True
            watcher.cancel()
            await asyncio.wait([watcher])
        if kind.format in _QUICK_ONCE_LOADED:
            self._quick[kind.format] = min(self._limits.max_body_bytes, _SMALL_FILE)
        return result

    def _from_stream(
        self, call: Call, kind: BodyKind, pairs: Pairs, stream: Stream, ended: bool
    ) -> Any:
        if not ended and (job := CURRENT.get()) is not None:
            job.reserve("upload", _UPLOAD_BYTES)
        with ExitStack() as cleanup:
            if kind.format is not None:
                files = [File(lambda: nullcontext(stream), kind.format, kind.gzipped, kind.charset)]
            else:
                inner = opened(stream, kind.gzipped, self._limits, "max_stream_bytes")
                form = Form(inner, kind.content_type, self._limits, cleanup)
                files, pairs = form.files, _with_fields(pairs, form.fields)
            return answer_files(call, files, options_from_query(pairs, call.options), self._limits)


def _allowance(kind: BodyKind, size: int) -> int:
    """A body of unknown length has a `size` of 0."""
    size = size * (_PER_GZIP_BYTE if kind.gzipped else 1) or _STREAM_BYTES
    if kind.format == "json":
        return _LEAST_BYTES + min(_PER_JSON_BYTE * size, size + _STREAM_BYTES)
    return _LEAST_BYTES + min(_PER_STREAM_BYTE * size, _STREAM_BYTES)


def _with_fields(pairs: Pairs, fields: Pairs) -> Pairs:
    # A form sends the fields that were left blank, too.
    fields = [(name, value) for name, value in fields if value]
    for name in dict(pairs).keys() & dict(fields).keys():
        detail = f"{name} is given both in the form and in the query string. Remove one."
        raise GramfitError("invalid_option", detail, option=name)
    return pairs + fields


async def _watch(
    body: RequestBody, upload: Upload | None, job: AdmittedJob, admission: Admission
) -> None:
    """Receive what is left of the body, and call the work off if the client goes away."""
    with suppress(AbandonedError):
        try:
            if upload is not None:
                await upload.fill(admission.is_contended)
        except GramfitError:  # the reader is told, and raises it
            return
        while (await body.receive())["type"] != "http.disconnect":
            pass
    job.abandoned = True


def _encoded(result: Any) -> Result:
    return result if isinstance(result, Attachment) else encode(result)


def _guarded(work: Callable[[], Any]) -> Result:
    try:
        raise_if_cancelled()
        return _encoded(work())
    except MemoryError:
        raise overloaded("run out of memory") from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.EROFS, errno.ENOENT):
            raise
        raise overloaded("no room for a temporary file (TMPDIR)") from None
