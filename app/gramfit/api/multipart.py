"""A form upload: its files, and its other fields as options.

Options may come after the file, so the file is kept on disk until the form has ended.
"""

import io
import tempfile
from contextlib import ExitStack, nullcontext
from email.message import Message
from functools import partial

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError

from gramfit.errors import GramfitError, quoted
from gramfit.media import HEAD_BYTES
from gramfit.readers.formats import File, file_of
from gramfit.readers.streams import CHUNK_BYTES, Stream, unreadable
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits

_MOST_PARTS = 1000
_MOST_FILES = 100
_IN_MEMORY = 2**18


def parameter_of(content_type: str, name: str) -> str | None:
    """Return one parameter of a header's value, such as a boundary."""
    header = Message()
    header["content-type"] = content_type
    found = header.get_param(name)
    return found if isinstance(found, str) else None


class Form:
    """A multipart form, read to its end: its fields, and its files."""

    def __init__(
        self, stream: Stream, content_type: str, limits: Limits, cleanup: ExitStack
    ) -> None:
        self.files: list[File] = []
        self.fields: list[tuple[str, str]] = []
        self._limits, self._cleanup = limits, cleanup
        self._header: list[bytes] = []
        self._headers = Message()
        self._part: Stream = io.BytesIO()
        self._field_bytes, self._ended = 0, False
        try:
            parser = MultipartParser(
                (parameter_of(content_type, "boundary") or "").encode("latin-1", "replace"),
                {
                    "on_header_field": self._on_header_text,
                    "on_header_value": self._on_header_value,
                    "on_header_end": self._on_header_end,
                    "on_headers_finished": self._on_part_begin,
                    "on_part_data": self._on_data,
                    "on_part_end": self._on_part_end,
                    "on_end": partial(setattr, self, "_ended", True),
                },
            )
            while chunk := stream.read(CHUNK_BYTES // 4):
                parser.write(chunk)
        except FormParserError:
            self._ended = False
        if not self._ended:
            raise unreadable("The body is not a valid multipart form, or is cut off")
        if not self.files:
            detail = (
                "The form has no part called file. Send the table as one: curl -F file=@data.csv."
            )
            raise GramfitError("invalid_data", detail)

    def _on_header_text(self, data: bytes, start: int, end: int) -> None:
        self._header = [b"".join([*self._header[:1], data[start:end]])]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._header.append(data[start:end])

    def _on_header_end(self) -> None:
        name, value = b"".join(self._header[:1]), b"".join(self._header[1:])
        self._headers[name.decode("latin-1")], self._header = value.decode(errors="replace"), []

    @property
    def _name(self) -> str:
        return str(self._headers.get_param("name", "", "content-disposition"))

    def _on_part_begin(self) -> None:
        if len(self.fields) == _MOST_PARTS or len(self.files) == _MOST_FILES:
            detail = (
                f"A form may have {_MOST_FILES} files and {_MOST_PARTS:,} other fields. Join the "
                "files, or give long lists as JSON."
            )
            raise GramfitError("too_large", detail)
        self._part = io.BytesIO()
        if self._name == "file":
            reserve("files", _IN_MEMORY * (len(self.files) + 1))
            self._part = self._cleanup.enter_context(tempfile.SpooledTemporaryFile(_IN_MEMORY))  # noqa: SIM115

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if isinstance(self._part, io.BytesIO):
            self._field_bytes += end - start
            self._limits.check_size("max_body_bytes", self._field_bytes)
            reserve("fields", 4 * self._field_bytes)
        self._part.write(memoryview(data)[start:end])

    def _on_part_end(self) -> None:
        part, headers = self._part, self._headers
        part.seek(0)
        if isinstance(part, io.BytesIO):
            self.fields.append((self._name, part.read().decode(errors="replace")))
        else:
            head, name = part.read(HEAD_BYTES), headers.get_filename("")
            part.seek(0)
            file = file_of(name, headers.get_content_type(), head, lambda: nullcontext(part))
            self.files.append(
                file._replace(name=quoted(name), charset=headers.get_content_charset())
            )
        self._headers = Message()
