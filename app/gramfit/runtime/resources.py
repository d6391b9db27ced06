"""The processors and memory that this process may use, which in a container are not the host's."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# Beyond this many threads, merging and memory bandwidth take the gain.
_MOST_THREADS = 8
_ROOT, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _control_group(version_2: str, controller: str, *version_1: str) -> Iterator[list[int]]:
    """The numbers that each enclosing control group sets."""
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            own = Path(path.lstrip("/"))
            for folder in (own, *own.parents):
                files = [
                    _ROOT / controllers / folder / name
                    for name in (version_1 if controllers else [version_2])
                ]
                with suppress(OSError, ValueError):  # absent, or "max"
                    numbers = [int(word) for file in files for word in file.read_text().split()]
                    if numbers[0] > 0:
                        yield numbers


def processors() -> int:
    """Return how many processors may be used, within a container's quota."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = _control_group("cpu.max", "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([visible or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def threads_each(workers: int) -> int:
    """Return each worker's share of the processors."""
    return min(max(processors() // workers, 1), _MOST_THREADS)


def threads() -> int:
    """Return how many threads one fit may use. `gramfit serve` sets this for its workers."""
    return int(os.environ.get("GRAMFIT_THREADS") or threads_each(1))


def memory() -> int:
    """Return the bytes of memory that the machine or the container has."""
    found = [limit for [limit] in _control_group("memory.max", "memory", "memory.limit_in_bytes")]
    with suppress(AttributeError, ValueError, OSError):
        found.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(ImportError):
        import resource

        kinds = (resource.RLIMIT_AS, resource.RLIMIT_DATA)
        found += [most for kind in kinds if (most := resource.getrlimit(kind)[0]) > 0]
    return min(found, default=4 * 2**30)
