"""Bearer keys."""

import hmac
from collections.abc import Iterable
from hashlib import sha256

from gramfit.errors import GramfitError


class Keys:
    """Digests are compared, so that the time taken says nothing of a key's length either."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._digests = [sha256(key.encode()).digest() for key in keys]

    def check(self, authorization: bytes) -> None:
        """Refuse a request whose Authorization header has none of the keys."""
        scheme, _, key = authorization.partition(b" ")
        given = sha256(key.strip()).digest()
        matches = [hmac.compare_digest(given, digest) for digest in self._digests]
        if scheme.lower() != b"bearer" or not any(matches):
            detail = (
                "This service needs a valid key. Send it as the header Authorization: Bearer KEY."
            )
            raise GramfitError("unauthorized", detail)
