"""Every endpoint, format and family of options over HTTP, small and large, beside the peers."""

import gzip
import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import product
from typing import Any, NamedTuple
from urllib.parse import urlencode

import numpy as np
import orjson
import polars as pl

from benchmarks import harness
from benchmarks.data import TYPE_OF, WRITERS, as_json, labels, mixed, numeric
from benchmarks.harness import Post, beside, milliseconds, sent
from tests.support.server import serving

PEERS = ("statsmodels", "polars-ds", "numpy")
_FORMULA = "y ~ x0 * g + x1 * x2"


class Workload(NamedTuple):
    name: str
    post: Post
    peers: Sequence[str] = ()


def _json(name: str, peers: Sequence[str] = (), path: str = "/v1/fit", **document: Any) -> Workload:
    return Workload(name, Post(path, as_json(**document)), peers)


def _formats() -> Iterator[Workload]:
    for rows, features in ((50, 1), (200_000, 10)):
        for name, write in WRITERS.items():
            size = min(rows, 20_000) if name == "xlsx" else rows
            post = Post("/v1/fit", write(numeric(size, features)), TYPE_OF[name])
            yield Workload(
                f"{name}, {size:,} x {features}", post, PEERS if name == "json" else ["polars-ds"]
            )
    for rows in (50, 100_000):
        columns = numeric(rows, 5) | {"note": labels(rows, 9, "note")}
        records = pl.DataFrame(columns).to_dicts()
        for record in records[7::20]:
            record["x1"] = None
        for record in records[9::20]:
            del record["x2"]
        yield _json(f"json rows with text and gaps, {rows:,} x 5", PEERS[:2], rows=records)
    table = numeric(200_000, 3)
    yield Workload(
        "csv gzipped, 200,000 x 3",
        Post("/v1/fit", gzip.compress(WRITERS["csv"](table), 1), "text/csv", "gzip"),
    )
    form = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n%s\r\n--b--\r\n' % WRITERS[
        "csv"
    ](table)
    yield Workload(
        "csv in a form, 200,000 x 3", Post("/v1/fit", form, "multipart/form-data; boundary=b")
    )
    times = pl.Series(np.datetime64("2026-01-01", "ms") + np.arange(200_000) * 61_000)
    for name, column in (
        ("ISO times", times.dt.strftime("%Y-%m-%dT%H:%M:%SZ")),
        ("day-first times", times.dt.strftime("%d/%m/%Y %H:%M")),
        ("money", [f"${1000 * value:,.2f}" for value in table["x0"]]),
    ):
        yield Workload(
            f"csv with {name}, 200,000 x 3",
            Post("/v1/fit", WRITERS["csv"](table | {"x0": column}), "text/csv"),
        )


def _options() -> Iterator[Workload]:
    for rows in (100, 200_000):
        new = {name: cells for name, cells in mixed(100_000).items() if name[0] in "xg"}
        for name, options in {
            "formula with a category and interactions": {},
            "weights": {"weights": "w"},
            "HC3": {"standard_errors": "HC3"},
            "HAC": {"standard_errors": "HAC", "lags": 8},
            "clusters": {"standard_errors": "cluster", "cluster": "site"},
            "residuals": {"include": ["residuals"]},
            "100,000 predictions": {"predict_at": new},
        }.items():
            yield _json(
                f"{name}, {rows:,} rows",
                PEERS[:1],
                columns=mixed(rows),
                formula=_FORMULA,
                **options,
            )
        extras = {"include": ["diagnostics", "anova", "covariance", "model"]}
        yield _json(
            f"diagnostics and matrices, {rows:,} rows",
            columns=mixed(rows),
            formula=_FORMULA,
            **extras,
        )
    yield _json(
        "500 levels, 50,000 rows", PEERS[:1], columns=mixed(50_000, 500), formula="y ~ x0 + g"
    )
    yield _json("wide, 5,000 x 900", PEERS, columns=numeric(5000, 900))


def _many(url: str) -> Iterator[Workload]:
    for count in (10, 5000):
        table = numeric(100 * count, 1) | {"host": labels(100 * count, count, "host")}
        path, name = "/v1/fit/groups", f"{count:,} groups x 100"
        yield _json(name, PEERS, path, columns=table, group_by="host")
        yield _json(
            f"{name}, with forecasts",
            PEERS[::2],
            path,
            columns=table,
            group_by="host",
            predict_at={"x0": [9]},
            solve_for=[4],
        )
    post = Post(f"{path}?group_by=host", WRITERS["arrow stream"](table), TYPE_OF["arrow stream"])
    yield Workload(f"{name}, arrow stream", post, ["polars-ds"])
    for what, query in (("models", "include=model"), ("HC1", "standard_errors=HC1")):
        yield Workload(f"the same, with {what}", post._replace(path=f"{post.path}&{query}"))
    for count, window in ((100, 20), (100_000, 50), (100_000, 20_000)):
        table = numeric(count + window - 1, 2)
        yield _json(
            f"{count:,} windows of {window:,}",
            PEERS[:1] if window < 100 else (),
            "/v1/fit/rolling",
            columns=table,
            window=window,
        )
    with closing(harness.connect(url)) as connection:
        model = orjson.loads(
            sent(connection, Post("/v1/fit", as_json(columns=numeric(50, 1), include=["model"])))
        )["model"]
    for rows in (1, 100_000):
        yield _json(
            f"predict, {rows:,} x 1",
            (),
            "/v1/predict",
            model=model,
            predict_at=numeric(rows, 1)["x0"],
        )
    yield from _scoring(url)
    for rows in (50, 200_000):
        yield _json(
            f"update, {rows:,} x 1", (), "/v1/update", model=model, columns=numeric(rows, 1)
        )
    for count in (2, 1000):
        yield _json(f"merge, {count:,} models", (), "/v1/merge", models=[model] * count)
    for rows in (50, 1_000_000):
        for kind in ("fit", "residuals"):
            yield _json(
                f"plot of the {kind}, {rows:,} points",
                (),
                "/v1/plot",
                columns=numeric(rows, 1),
                kind=kind,
            )


def _scoring(url: str) -> Iterator[Workload]:
    for rows, name in product((50, 1_000_000), ("arrow stream", "csv")):
        post = Post("/v1/fit", WRITERS[name](numeric(rows, 10)), TYPE_OF[name])
        with closing(harness.connect(url)) as connection:
            fitted = sent(connection, post._replace(path="/v1/fit?include=model"))
        query = urlencode({"model": orjson.dumps(orjson.loads(fitted)["model"])})
        yield Workload(f"fit to score, {name}, {rows:,} x 10", post)
        scored = post._replace(path=f"/v1/predict?{query}", accept=post.media_type)
        yield Workload(f"score, {name} in and out, {rows:,} x 10", scored)


def _intercepts_error(reply: dict[str, Any]) -> float:
    if "std_errors" in reply:
        return reply["std_errors"][-1][0]
    return (reply["groups"][0]["fit"] if "groups" in reply else reply)["coefficients"][0][
        "std_error"
    ]


def _timed(workload: Workload, ours: str, theirs: str) -> dict[str, float]:
    post = workload.post
    call = post.path.rpartition("/")[2]
    with closing(harness.connect(ours)) as own, closing(harness.connect(theirs)) as other:
        contenders = {
            peer: partial(sent, other, post._replace(path=f"/{peer}/{call}"))
            for peer in (*workload.peers, "receive")
        }
        times, replies = harness.race({"gramfit": partial(sent, own, post), **contenders})
    for peer in workload.peers:
        if (check := orjson.loads(replies[peer])["check"]) is not None:
            found = _intercepts_error(orjson.loads(replies["gramfit"]))
            assert math.isclose(found, check, rel_tol=1e-6), (
                f"{workload.name}: {found}, {peer} {check}"
            )
    return times


def run(only: str) -> None:
    leads = {}
    with serving() as server, harness.peer_server() as peers:

        def rows(workloads: Iterator[Workload]) -> Iterator[list[str]]:
            for workload in (found for found in workloads if only in found.name):
                times = _timed(workload, server.url, peers)
                if workload.peers:
                    leads[workload.name] = min(map(times.get, workload.peers)) / times["gramfit"]
                against = [beside(times, peer) for peer in PEERS]
                yield [
                    workload.name,
                    milliseconds(times["gramfit"]),
                    *against,
                    milliseconds(times["receive"]),
                ]

        for workloads in (_formats(), _options(), _many(server.url)):
            harness.print_table(["ms", "gramfit", *PEERS, "receiving alone"], rows(workloads))
    ranked = sorted(leads.items(), key=lambda item: item[1])[:8]
    harness.print_table(
        ["smallest leads", "over the fastest peer"], ((n, f"{x:.2f}x") for n, x in ranked)
    )
