"""A reply as bytes."""

from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import orjson


class Attachment(NamedTuple):
    """A reply that is not JSON: a picture or a table. A long one is a file, to be closed."""

    content: bytes | IO[bytes]
    media_type: str
    headers: Sequence[tuple[str, str]] = ()


def encode(document: Any) -> bytes:
    """Return a document as JSON, with null for whatever is not finite."""
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
