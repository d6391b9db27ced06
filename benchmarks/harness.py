"""Servers on loopback, timed turn by turn, and tables of the results."""

import http.client
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np

from tests.support.server import ROOT, free_port

RANDOM = np.random.default_rng()

_TURNS = 5
_TURN_SECONDS = 0.15
# For the last contender's BLAS threads to stop spinning.
_REST_SECONDS = 0.1


class Post(NamedTuple):
    path: str
    body: bytes
    media_type: str = "application/json"
    encoding: str = "identity"
    accept: str = "*/*"


def connect(url: str) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=600)


def exchange(connection: http.client.HTTPConnection, post: Post) -> tuple[int, bytes]:
    headers = {"Content-Type": post.media_type, "Content-Encoding": post.encoding}
    connection.request("POST", post.path, post.body, headers | {"Accept": post.accept})
    response = connection.getresponse()
    return response.status, response.read()


def sent(connection: http.client.HTTPConnection, post: Post) -> bytes:
    status, reply = exchange(connection, post)
    if status != 200:
        sys.exit(f"{post.path}: status {status}: {reply[:300]!r}")
    return reply


@contextmanager
def peer_server() -> Iterator[str]:
    url = f"http://127.0.0.1:{(port := free_port())}"
    flags = ["--port", str(port), "--log-level", "warning", "--timeout-keep-alive", "600"]
    with subprocess.Popen(
        [sys.executable, "-m", "uvicorn", "benchmarks.peers:app", *flags], cwd=ROOT
    ) as process:
        try:
            while process.poll() is None:
                with suppress(ConnectionError), closing(connect(url)) as connection:
                    sent(connection, Post("/receive/fit", b""))
                    break
                time.sleep(0.1)
            yield url
        finally:
            process.terminate()


def race(
    contenders: Mapping[str, Callable[[], Any]], turns: int = _TURNS
) -> tuple[dict[str, float], dict[str, Any]]:
    """Each one's median time, after one call to warm it up, and the result of that call."""
    results = {name: work() for name, work in contenders.items()}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(turns):
        for name, work in contenders.items():
            time.sleep(_REST_SECONDS)
            end = time.perf_counter() + _TURN_SECONDS
            while (start := time.perf_counter()) < end:
                work()
                times[name].append(time.perf_counter() - start)
    return {name: statistics.median(found) for name, found in times.items()}, results


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{0 if seconds >= 0.1 else 1 if seconds >= 0.002 else 2}f}"


def beside(times: Mapping[str, float], peer: str) -> str:
    """A peer's time, and how many times ours that is."""
    return (
        f"{milliseconds(times[peer])} ({times[peer] / times['gramfit']:.1f}x)"
        if peer in times
        else ""
    )


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, a row at a time."""
    print(f"| {' | '.join(headings)} |\n|{' --- |' * len(headings)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
