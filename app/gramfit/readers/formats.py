"""Opens a file of any format as a source."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from typing import NamedTuple

from gramfit.media import HEAD_BYTES, HELD_IN_MEMORY, Format, recognised
from gramfit.readers.json import forms as json_forms
from gramfit.readers.json.document import decode
from gramfit.readers.json.lines import NdjsonSource
from gramfit.readers.source import FileOptions, Source
from gramfit.readers.streams import Stream, opened, seekable, whole
from gramfit.runtime.limits import Limits

Opener = Callable[[], AbstractContextManager[Stream]]


class File(NamedTuple):
    open: Opener
    format: Format
    gzipped: bool = False
    charset: str | None = None
    name: str = ""
    row_groups: Sequence[int] | None = None  # of Parquet, if not all


def file_of(name: str, media_type: str, head: bytes, opener: Opener) -> File:
    return File(opener, *recognised(name, media_type, head), name=name)


def local_file(path: str) -> File:
    with open(path, "rb") as file:
        return file_of(path, "", file.read(HEAD_BYTES), lambda: open(path, "rb"))


def opened_file(file: File, limits: Limits, cleanup: ExitStack) -> Stream:
    limit = "max_body_bytes" if file.format in HELD_IN_MEMORY else "max_stream_bytes"
    return opened(cleanup.enter_context(file.open()), file.gzipped, limits, limit)


def source_of(file: File, options: FileOptions, limits: Limits, cleanup: ExitStack) -> Source:
    """Arrow is imported when it is first needed: a service that never needs it saves 60 MB."""
    stream, found = opened_file(file, limits, cleanup), file.format
    options = options._replace(charset=file.charset)
    if found == "json":
        return json_forms.from_any(decode(whole(stream), ("rows", "columns", "points")))
    if found == "ndjson":
        return NdjsonSource(stream, options, limits, cleanup)
    if found in ("csv", "xlsx"):
        from gramfit.readers.csv.source import CsvSource
        from gramfit.readers.excel.process import sheet_as_text

        if found == "csv":
            return CsvSource(stream, options, limits, cleanup)
        text = sheet_as_text(stream, options, limits, cleanup)
        return CsvSource(
            text, options._replace(separator="\t", charset=None), limits, cleanup, workbook=True
        )
    from gramfit.readers.arrow.source import ArrowSource, ParquetSource

    if found == "arrow stream":
        return ArrowSource(stream, False, limits, cleanup)
    if found == "arrow file":
        return ArrowSource(seekable(stream, cleanup), True, limits, cleanup)
    source = ParquetSource(seekable(stream, cleanup), limits, file.row_groups)
    return cleanup.enter_context(closing(source))
