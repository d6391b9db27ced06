"""The formats of a body, and how each is known."""

import codecs
import zlib
from contextlib import suppress
from pathlib import PurePath
from typing import Literal

from gramfit.errors import GramfitError, quoted

Format = Literal["json", "csv", "ndjson", "arrow stream", "arrow file", "parquet", "workbook"]

# The first of each format is the one to use.
MEDIA_TYPES: dict[str, Format] = {
    "application/json": "json",
    "text/csv": "csv",
    "text/tab-separated-values": "csv",
    "application/x-ndjson": "ndjson",
    "application/vnd.apache.arrow.stream": "arrow stream",
    "application/vnd.apache.arrow.file": "arrow file",
    "application/vnd.apache.parquet": "parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "workbook",
    "application/vnd.ms-excel": "workbook",
    "application/vnd.ms-excel.sheet.binary.macroenabled.12": "workbook",
    "application/vnd.oasis.opendocument.spreadsheet": "workbook",
}
_OTHER_TYPES: dict[str, Format] = {
    "": "json",
    "application/x-www-form-urlencoded": "json",  # what curl -d sends
    "text/plain": "json",  # what a browser's fetch sends
    "application/vnd.ms-excel.sheet.macroenabled.12": "workbook",
    "application/csv": "csv",
    "application/jsonl": "ndjson",
    "application/ndjson": "ndjson",
    "application/x-parquet": "parquet",
}
_SIGNATURES: dict[bytes, Format] = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow file",
    b"\xff\xff\xff\xff": "arrow stream",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",  # xls
}
_SUFFIXES: dict[str, Format] = {".json": "json", ".ndjson": "ndjson", ".jsonl": "ndjson"}
_GZIP = b"\x1f\x8b"
HEAD_BYTES = 2**14
HELD_IN_MEMORY = ("json", "workbook")


def format_named(media_type: str) -> Format:
    """Return the format that a media type stands for, or refuse the type. "" means JSON."""
    found = MEDIA_TYPES.get(media_type) or _OTHER_TYPES.get(media_type)
    if found is None and not media_type.endswith("+json"):
        detail = (
            f"The type {quoted(media_type)} is not supported. Set Content-Type to "
            f"multipart/form-data or one of {', '.join(MEDIA_TYPES)}."
        )
        raise GramfitError("unsupported_media_type", detail)
    return found or "json"


def _format_of_file(name: str, media_type: str, head: bytes) -> Format:
    """Browsers and curl guess a file's type badly, so its first bytes and its name count first."""
    for signature, found in _SIGNATURES.items():
        if head.startswith(signature):
            return found
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    named = _SUFFIXES.get(suffix) or MEDIA_TYPES.get(media_type)
    # A workbook is known by its signature. Windows gives a CSV file the type of one.
    if named is not None and named not in ("json", "workbook"):
        return named
    first, _, rest = head.removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")
    if named != "json" and (suffix in (".csv", ".tsv") or not first.startswith((b"{", b"["))):
        return "csv"
    is_record = first.startswith(b"{") and first.rstrip().endswith(b"}")
    return "ndjson" if is_record and rest.lstrip().startswith(b"{") else "json"


def recognised(name: str, media_type: str, head: bytes) -> tuple[Format, bool]:
    """Return a file's format, and whether it is gzipped. `head` is its first HEAD_BYTES bytes."""
    gzipped = head.startswith(_GZIP)
    if gzipped:
        with suppress(zlib.error):
            head = zlib.decompressobj(31).decompress(head, HEAD_BYTES)
    return _format_of_file(name, media_type, head), gzipped
