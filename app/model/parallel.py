"""Spreads blocks over the cores. The kernels release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Beyond this many threads, merging and memory bandwidth take the gain.
_MOST_THREADS = 8
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = min(_CORES, _MOST_THREADS)
_POOL = ThreadPoolExecutor(THREADS, "gramfit-block")


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, a few items ahead. Results keep their order, so timing never moves an answer."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(function, first)
        return
    running: deque[Future[Result]] = deque()
    try:
        for item in chain(iter(first), items):
            running.append(_POOL.submit(function, item))
            first = []
            if len(running) > THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
