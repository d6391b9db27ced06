"""Spreads blocks over the cores. The kernels release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from gramfit.runtime.job import raise_if_cancelled
from gramfit.runtime.resources import threads

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = threads()
_POOL = ThreadPoolExecutor(THREADS, "gramfit-block")


def in_background(work: Callable[[], Result]) -> Future[Result]:
    return _POOL.submit(copy_context().run, work)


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
            raise_if_cancelled()
            running.append(in_background(partial(function, item)))
            first = []
            if len(running) > THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        # Their memory is the request's until they end.
        wait([future for future in running if not future.cancel()])
