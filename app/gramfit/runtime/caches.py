"""Remembers what has been worked out for earlier requests, within a bound in bytes."""

import threading
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, cast

MOST_BYTES = 24 * 2**20
# What any entry takes, with its key.
_ENTRY_BYTES = 2000


class _Account:
    """The entries of one cache hold on to those of others, so all are emptied together."""

    def __init__(self) -> None:
        self.caches: list[Any] = []
        self._bytes = 0
        self._lock = threading.Lock()

    def charge(self, size: int) -> None:
        with self._lock:
            self._bytes += size
            if self._bytes > MOST_BYTES:
                self._bytes = size
                for cache in self.caches:
                    cache.cache_clear()


_ACCOUNT = _Account()


def remembered[**Arguments, Result](
    size_of: Callable[..., int],
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Cache a function. `size_of` estimates an entry's bytes from its result and its arguments.

    A hit costs no more than with `lru_cache`, which a small fit would notice.
    """

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(function)
        def charged(*arguments: Any) -> Result:
            result = cast(Callable[..., Result], function)(*arguments)
            _ACCOUNT.charge(_ENTRY_BYTES + size_of(result, *arguments))
            return result

        cached = lru_cache(maxsize=None)(charged)
        _ACCOUNT.caches.append(cached)
        return cast(Callable[Arguments, Result], cached)

    return decorate
