"""Tunes glibc's malloc, where that is the allocator."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """By default each piece of an upload is mapped, faulted in and unmapped again.

    That makes receiving a large body three times as slow.
    """
    if _libc is not None:
        _libc.mallopt(_M_MMAP_THRESHOLD, 16 * 2**20)
        _libc.mallopt(_M_TRIM_THRESHOLD, 32 * 2**20)


def release_freed_memory() -> None:
    if _libc is not None:
        _libc.malloc_trim(0)
