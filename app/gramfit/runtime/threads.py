"""Spreads blocks over the cores. The kernels release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial
from itertools import chain, islice

from gramfit.runtime.job import raise_if_cancelled
from gramfit.runtime.resources import threads

THREADS = threads()
_POOL = ThreadPoolExecutor(THREADS, "gramfit-block")
_PATIENCE_SECONDS = 0.5


class Task[Result]:
    """Work that has been handed to the pool."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self._work: Callable[[], Result] | None = work
        self.future: Future[Result] = _POOL.submit(copy_context().run, work)

    def result(self) -> Result:
        """Wait for the work, or do it here if the pool is held up by a waiting request."""
        work, self._work = self._work, None
        if not wait([self.future], _PATIENCE_SECONDS).done and work and self.future.cancel():
            return work()
        return self.future.result()


def ordered_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Do as `map` does, a few items ahead. The order is kept, so timing never moves an answer."""
    items = iter(items)
    first = list(islice(items, 2))
    return map(function, first) if len(first) < 2 else _in_parallel(function, first, items)


def _in_parallel[Item, Result](
    function: Callable[[Item], Result], first: list[Item], items: Iterator[Item]
) -> Iterator[Result]:
    running: deque[Task[Result]] = deque()
    try:
        for item in chain((first.pop(0) for _ in range(len(first))), items):
            raise_if_cancelled()
            running.append(Task(partial(function, item)))
            if len(running) > THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        # Their memory is the request's until they end.
        wait([task.future for task in running if not task.future.cancel()])
