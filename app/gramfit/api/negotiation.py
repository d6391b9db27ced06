"""What a request's headers say of its body, and of the reply that it would like."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from gramfit.api.multipart import parameter_of
from gramfit.errors import GramfitError, quoted
from gramfit.media import Format, format_named
from gramfit.runtime.caches import remembered


class BodyKind(NamedTuple):
    """How a body is written."""

    format: Format | None  # None for a form
    gzipped: bool
    content_type: str
    charset: str | None


@remembered(lambda _, header, other: 3 * len(header))
def kind_of(content_type: bytes, content_encoding: bytes) -> BodyKind:
    """Read the two headers, and refuse a type or an encoding that is not supported."""
    text, encoding = content_type.decode("latin-1"), content_encoding.decode("latin-1").lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        detail = (
            f"The encoding {quoted(encoding)} is not supported. Send the body plain, or as gzip."
        )
        raise GramfitError("unsupported_media_type", detail)
    media_type = text.partition(";")[0].strip().lower()
    found = None if media_type == "multipart/form-data" else format_named(media_type)
    return BodyKind(found, "gzip" in encoding, text, parameter_of(text, "charset"))


@remembered(lambda _, header, other: 3 * len(header))
def preferred(accept: bytes, offered: Sequence[str]) -> str:
    """Return the media type that `Accept` rates highest by name. Ties go to the first offered."""
    qualities = {}
    for item in accept.decode("latin-1").lower().split(","):
        with suppress(ValueError):
            qualities[item.partition(";")[0].strip()] = float(parameter_of(item, "q") or 1)
    return max(offered, key=lambda media_type: qualities.get(media_type, 0))
