"""The server under pressure: its start, a long upload, and small fits beside large ones."""

import multiprocessing
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.data import WRITERS, as_json, numeric
from benchmarks.harness import Post, connect, milliseconds, sent
from tests.support.server import Server, serving

_SECONDS = 15


def megabytes(server: Server, field: str = "VmRSS") -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 // 10**6


def _upload(server: Server) -> Iterator[list[str]]:
    header, _, rows = WRITERS["csv"](numeric(50_000, 10)).partition(b"\n")

    def post(size: int, **options: str) -> None:
        body = chain([header + b"\n"], repeat(rows, round(size / len(rows))))
        server.client.post(
            "/v1/fit", params=options, content=body, headers={"content-type": "text/csv"}
        ).raise_for_status()

    times, _ = harness.race({"100 MB": lambda: post(10**8), "1 GB": lambda: post(10**9)})
    yield [
        "CSV upload of 100 MB, and of 1 GB",
        " and ".join(f"{seconds:.2f} s" for seconds in times.values()),
    ]
    yield ["peak memory meanwhile", f"{megabytes(server, 'VmHWM')} MB"]
    start = time.perf_counter()
    post(10**9, formula="I(y > x0 - 2) ~ .", family="binomial")
    seconds, peak = time.perf_counter() - start, megabytes(server, "VmHWM")
    yield ["a logistic fit of that 1 GB, and the peak by then", f"{seconds:.1f} s and {peak} MB"]
    time.sleep(6)
    yield ["memory when idle again", f"{megabytes(server)} MB"]


def _repeat(url: str, post: Post, pause: float) -> list[float]:
    times, end = [], time.perf_counter() + _SECONDS
    with closing(connect(url)) as connection:
        while (start := time.perf_counter()) < end:
            sent(connection, post)
            times.append(time.perf_counter() - start)
            time.sleep(pause)
    return times[len(times) // 10 :]


def _beside(server: Server, what: str, large: Post) -> Iterator[list[str]]:
    small = Post("/v1/fit", as_json(columns=numeric(50, 1)))
    with multiprocessing.get_context("spawn").Pool(5) as pool:
        *heavy, light = pool.starmap(
            _repeat, [(server.url, large, 0)] * 4 + [(server.url, small, 0.002)], 1
        )
    yield [
        f"four clients posting {what}: median",
        f"{milliseconds(statistics.median(chain(*heavy)))} ms",
    ]
    yield [
        "a 50-point fit meanwhile: median and p99",
        " and ".join(f"{milliseconds(t)} ms" for t in np.quantile(light, [0.5, 0.99])),
    ]


def _predict_beside_fit(server: Server) -> Iterator[list[str]]:
    x, y = numeric(50, 1).values()
    fitted = server.client.post("/v1/fit", content=as_json(x=x, y=y, include=["model"])).json()
    posts = {
        "predict": Post("/v1/predict", as_json(model=fitted["model"], predict_at=[1.5])),
        "fit": Post("/v1/fit", as_json(x=x, y=y)),
    }
    with closing(connect(server.url)) as connection:
        times, _ = harness.race({n: partial(sent, connection, p) for n, p in posts.items()}, 25)
    yield [
        "a one-row prediction and a 50-point fit, turn by turn",
        " and ".join(f"{1000 * seconds:.3f} ms" for seconds in times.values()),
    ]


def _rows() -> Iterator[list[str]]:
    with serving():  # so that the cache is warm
        pass
    start = time.perf_counter()
    with serving() as server:
        yield ["from the command to ready", f"{time.perf_counter() - start:.1f} s"]
        yield ["memory when ready", f"{megabytes(server)} MB"]
        yield from _predict_beside_fit(server)
        yield from _upload(server)
        *features, y = numeric(100_000, 10).values()
        yield from _beside(
            server,
            "100,000 x 10 JSON fits",
            Post("/v1/fit", as_json(x=np.column_stack(features), y=y)),
        )
        yield from _beside(server, "plots", Post("/v1/plot", as_json(columns=numeric(500, 1))))


def run(only: str) -> None:
    harness.print_table(["one worker", ""], _rows())
