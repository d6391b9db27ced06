"""Keeps freed memory while there is work, and gives it back when there is none.

By default glibc maps, faults in and unmaps each large array. In a virtual machine that can take
longer than the fit itself. Other allocators are left as they are.
"""

import asyncio
import ctypes
import gc
import mmap
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_IDLE_SECONDS = 5.0
_WORTH_CHECKING = 2**23
_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_timers: list[asyncio.TimerHandle] = []


def keep_freed_memory() -> None:
    """Have glibc keep large blocks for the next request."""
    if _libc is not None:
        _libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        _libc.mallopt(_M_TRIM_THRESHOLD, 192 * 2**20)
        # Each arena would keep as much again.
        _libc.mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Collect garbage, and return what is free to the system."""
    gc.collect()
    if _libc is not None:
        _libc.malloc_trim(0)


def make_room(most: int, size: int) -> None:
    """Give back what is kept if `size` more bytes would take the process past `most`.

    Python's own objects and the largest arrays are mapped afresh, and cannot reuse it.
    """
    if _libc is not None and size >= _WORTH_CHECKING and _resident_bytes() + size > most:
        _libc.malloc_trim(0)


def release_when_idle(most: int) -> None:
    """Call on the event loop after each large request. Past `most` bytes held, it does not wait."""
    make_room(most, _WORTH_CHECKING)
    while _timers:
        _timers.pop().cancel()
    _timers.append(asyncio.get_running_loop().call_later(_IDLE_SECONDS, release_freed_memory))


def _resident_bytes() -> int:
    try:
        with open("/proc/self/statm", "rb", buffering=0) as figures:
            return int(figures.read().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0
