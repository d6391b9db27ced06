"""Five minutes of good, bad, oversized and abandoned requests on 64 connections, in 2 GB."""

import gzip
import http.client
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import orjson

from benchmarks import harness
from benchmarks.data import TYPE_OF, WRITERS, as_json, labels, mixed, numeric
from benchmarks.harness import Post, connect, exchange
from benchmarks.load import megabytes
from tests.support.server import GRAMFIT, serving

_CAP = 2 * 2**30


def _good() -> list[Post]:
    posts = [Post("/v1/fit", as_json(columns=numeric(50, 1)))] * 8
    for name, write in WRITERS.items():
        posts.append(
            Post("/v1/fit", write(numeric(3000 if name == "xlsx" else 100_000, 10)), TYPE_OF[name])
        )
    robust = {"formula": "y ~ x0 * g", "standard_errors": "HC3", "include": ["residuals"]}
    estimators = [
        {"formula": "I(y > 3) ~ x0 + g", "family": "binomial"},
        {"formula": "y ~ x0 + x1", "loss": "quantile"},
        {"formula": "y ~ x0 * g", "penalty": "cv"},
        {"formula": "y ~ x0 | site + g | x1 ~ x2", "standard_errors": "HC1"},
    ]
    return [
        *posts,
        *(Post("/v1/fit", as_json(columns=mixed(20_000), **options)) for options in estimators),
        Post("/v1/fit", as_json(columns=mixed(50_000), **robust)),
        Post("/v1/fit", as_json(columns=numeric(1000, 400))),
        Post(
            "/v1/fit/groups",
            as_json(columns=numeric(50_000, 1) | {"k": labels(50_000, 2000, "k")}, group_by="k"),
        ),
        Post("/v1/fit/rolling", as_json(columns=numeric(20_000, 2), window=100)),
        Post("/v1/plot", as_json(columns=numeric(20_000, 1))),
    ]


def _bad(good: list[Post]) -> list[Post]:
    return [
        *(post._replace(body=post.body[: len(post.body) // 2] + b"\xff,\n") for post in good[7:]),
        Post("/v1/fit", b'{"x": [' + b"[]," * 10**7 + b'[]], "y": []}'),
        Post("/v1/fit", b" " * (2**27 + 1)),
        Post("/v1/fit", gzip.compress(b" " * 2**28), encoding="gzip"),
        Post("/v1/fit?degree=99", good[0].body),
    ]


def _client(url: str, end: float, replies: dict[Post, bytes], bad: list[Post]) -> Counter[str]:
    seen: Counter[str] = Counter()
    while time.monotonic() < end:
        kind = random.choices(["good", "bad", "abandoned"], [6, 2, 1])[0]
        post = random.choice(bad if kind == "bad" else list(replies))
        with closing(connect(url)) as connection:
            if kind == "abandoned":
                headers = {"Content-Type": post.media_type, "Content-Length": str(len(post.body))}
                with suppress(OSError):
                    connection.request(
                        "POST",
                        post.path,
                        post.body[: random.choice([None, len(post.body) // 2])],
                        headers,
                    )
                seen[kind] += 1
                continue
            try:
                status, reply = exchange(connection, post)
            except (OSError, http.client.HTTPException) as error:
                seen[f"{kind}: FAILED with {type(error).__name__}"] += 1
                continue
        right = reply == replies[post] if kind == "good" else 400 <= status < 500
        seen[f"{kind}: {status}" + ("" if right or status == 503 else " WRONG")] += 1
        if status == 503:
            time.sleep(1)
    return seen


def run(only: str) -> None:
    length, _, count = only.partition("x")
    seconds, connections = float(length or 300), int(count or 64)
    good = _good()
    bad = _bad(good)
    # The limit on data stands in for a container's: past it, allocation fails.
    capped = ("prlimit", f"--data={_CAP}", *GRAMFIT)
    with tempfile.TemporaryDirectory() as folder, serving(command=capped, TMPDIR=folder) as server:
        with closing(connect(server.url)) as connection:
            replies = {post: harness.sent(connection, post) for post in good}
        end, memory = time.monotonic() + seconds, []
        with ThreadPoolExecutor(connections) as pool:
            clients = [
                pool.submit(_client, server.url, end, replies, bad) for _ in range(connections)
            ]
            while time.monotonic() < end:
                memory.append(megabytes(server))
                time.sleep(0.5)
        time.sleep(8)
        files = [
            fd
            for fd in Path(f"/proc/{server.process.pid}/fd").iterdir()
            if folder in str(fd.resolve())
        ]
        lines = map(orjson.loads, server.log.read_text().splitlines())
        fifth = len(memory) // 5
        rows = [
            *sorted(sum((client.result() for client in clients), Counter()).items()),
            ("errors logged", sum(line["level"] == "error" for line in lines)),
            (
                "most MB in each fifth of the run",
                [max(memory[i * fifth : (i + 1) * fifth]) for i in range(5)],
            ),
            (
                "MB at the peak, and when idle again",
                [megabytes(server, "VmHWM"), megabytes(server)],
            ),
            ("temporary files left", len(files) + len(list(Path(folder).iterdir()))),
        ]
    harness.print_table([f"{seconds:g} s on {connections} connections", ""], rows)
