"""Opens a file of any format as a source."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from typing import NamedTuple

from gramfit.media import HEAD_BYTES, HELD_IN_MEMORY, Format, recognised
from gramfit.readers.excel.source import SheetSource
from gramfit.readers.json import forms
from gramfit.readers.json.document import decode
from gramfit.readers.json.lines import NdjsonSource
from gramfit.readers.source import FileOptions, Source
from gramfit.readers.streams import Stream, opened, seekable, whole
from gramfit.runtime.limits import Limits

Opener = Callable[[], AbstractContextManager[Stream]]


class File(NamedTuple):
    """Describes a file that has not been opened yet."""

    open: Opener
    format: Format
    gzipped: bool = False
    charset: str | None = None
    name: str = ""
    row_groups: Sequence[int] | None = None  # of Parquet, if not all


def file_of(name: str, media_type: str, head: bytes, opener: Opener) -> File:
    """Describe a file, whose format is known from its first bytes, its name or its type."""
    return File(opener, *recognised(name, media_type, head), name=name)


def local_file(path: str) -> File:
    """Describe a file on this machine."""
    with open(path, "rb") as file:
        return file_of(path, "", file.read(HEAD_BYTES), lambda: open(path, "rb"))


def opened_file(file: File, limits: Limits, cleanup: ExitStack) -> Stream:
    """Return a file's bytes, decompressed and held to their limit."""
    limit = "max_body_bytes" if file.format in HELD_IN_MEMORY else "max_stream_bytes"
    return opened(cleanup.enter_context(file.open()), file.gzipped, limits, limit)


def source_of(file: File, options: FileOptions, limits: Limits, cleanup: ExitStack) -> Source:
    """Open a file. Arrow is imported when it is first needed, which saves an idle service 60 MB."""
    stream, options = opened_file(file, limits, cleanup), options._replace(charset=file.charset)
    if file.format == "json":
        return forms.from_any(decode(whole(stream), forms.BULKY))
    if file.format == "ndjson":
        return NdjsonSource(stream, options, limits, cleanup)
    if file.format == "workbook":
        return SheetSource(stream, options, limits)
    if file.format == "csv":
        from gramfit.readers.csv.source import CsvSource

        return CsvSource(stream, options, limits, cleanup)
    if file.format == "parquet":
        from gramfit.readers.arrow.parquet import ParquetSource

        source = ParquetSource(seekable(stream, cleanup), limits, file.row_groups)
        return cleanup.enter_context(closing(source))
    from gramfit.readers.arrow.source import ArrowSource, file_batches, stream_batches

    if file.format == "arrow stream":
        return ArrowSource(stream_batches(stream, limits, cleanup), limits, cleanup)
    return ArrowSource(file_batches(seekable(stream, cleanup), limits), limits, cleanup)
