"""Keeps compiled kernels between starts, in files that are checked before they are trusted."""

import hashlib
import os
import pickle
import sys
import tempfile
import threading
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, registry, serialize

from gramfit.runtime.job import raise_if_cancelled

# Clear while another process is filling the cache. A kernel that is not there yet is then awaited.
FILLED = threading.Event()
FILLED.set()
_POLL_SECONDS = 0.1


@cache
def cache_folder() -> Path:
    """Return a folder that is named after the source of every kernel, and what compiles them.

    Numba only notices changes to a kernel's own file, not to the helpers compiled into it.
    """
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    kernels = (text for text in sources if b"numba" in text or b"gramfit.runtime.jit" in text)
    versions = f"{numba.__version__} {sys.version_info[:2]} {numba.config.BOUNDSCHECK}"  # type: ignore[attr-defined]
    return cache_root() / _digest(b"".join(kernels) + versions.encode())


def cache_root() -> Path:
    """Return the folder that holds the caches of every release."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("GRAMFIT_CACHE_DIR") or os.path.join(home, "gramfit"))


def compiled_mark() -> Path:
    """Return the file which says that the cache holds every kernel for this processor."""
    target = registry.cpu_target.target_context.codegen().magic_tuple()
    return cache_folder() / f"{_digest(repr(target).encode())}.done"


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:16]


class _Files:
    """A file for each signature and processor, so that several processes can write at once.

    Damaged machine code would crash the process. With a checksum it is just compiled again.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def load(self, key: Any) -> Any:
        path = self._path(key)
        while not path.exists() and not FILLED.wait(_POLL_SECONDS):
            raise_if_cancelled()
        content = path.read_bytes()
        return pickle.loads(content[4:]) if content[:4] == _checksum(content[4:]) else None

    def save(self, key: Any, data: Any) -> None:
        content = serialize.dumps(data)
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
            draft = Path(folder, "kernel")
            draft.write_bytes(_checksum(content) + content)
            draft.replace(self._path(key))

    def _path(self, key: Any) -> Path:
        signature, processor, _ = key
        # A signature comes either as Numba's own object or as a tuple of its arguments.
        arguments = [*map(str, getattr(signature, "args", signature))]
        return cache_folder() / f"{self._name}-{_digest(repr((arguments, processor)).encode())}.bin"


def _checksum(content: bytes) -> bytes:
    # It starts from 1, since a file of nothing but zeros must not pass.
    return zlib.crc32(content, 1).to_bytes(4)


class _Locator(caching.InTreeCacheLocator):
    """Unlike Numba's own, it neither needs a folder that can be written nor reads the source."""

    def ensure_cache_path(self) -> None:
        pass

    def get_source_stamp(self) -> None:
        pass


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = [_Locator]  # noqa: RUF012


class KernelCache(caching.Cache):
    """Numba's cache of one function, in those files."""

    _impl_class = _Storage  # type: ignore[assignment]

    def __init__(self, function: Any) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        files: Any = _Files(f"{function.__module__.removeprefix('gramfit.')}.{function.__name__}")
        self._cache_file = files

    def _guard_against_spurious_io_errors(self) -> Any:
        # With nowhere to keep machine code, the service compiles at each start and still works.
        return suppress(OSError)
