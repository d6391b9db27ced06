"""Small requests that multiply are answered or refused within the memory budget."""

import os
from itertools import product
from pathlib import Path

import pytest

from tests.support.server import peak_bytes, serving

BUDGET = 374 * 2**20


def table(rows, levels=2, label=1):
    names = [f"k{level}".ljust(label, "x") for level in range(levels)]
    columns = {
        name: [(i * step) % 101 + i / 7 for i in range(rows)]
        for name, step in zip("abcxy", (3, 5, 7, 11, 13), strict=True)
    }
    # A long label comes once, so the request stays small.
    first = [names[i] if i < levels else names[i % levels][:6] for i in range(rows)]
    return {**columns, "k": first, "g": [f"g{i // levels % levels}" for i in range(rows)]}


def labels():
    for label, pairs in product((10**3, 10**5, 400_000), (10, 120)):
        request = {"columns": table(10, 2, label), "formula": f"y ~ k*fourier(x,365,{pairs})"}
        yield "fit", request
        yield "fit", {**request, "include": ["covariance", "anova", "model"]}
        yield "fit/rolling", {**request, "window": 2}
        yield "fit/groups", {**request, "group_by": "a"}
        yield "plot", {**request, "kind": "coefficients"}
    for label in (10**3, 10**5):
        yield (
            "fit/groups",
            {
                "columns": {
                    name.ljust(label, "x") if name == "x" else name: values
                    for name, values in table(5000).items()
                },
                "target": "y",
                "group_by": "a",
            },
        )


def products():
    for power, names in product((3, 7, 14, 20), ("ab", "abc", "abcx")):
        yield (
            "fit",
            {"columns": table(3), "formula": "y ~ " + ":".join(f"{n}^{power}" for n in names)},
        )
        yield (
            "fit",
            {
                "columns": table(3),
                "formula": "y ~ " + "*".join(f"poly({n},{power})" for n in names),
            },
        )


def levels():
    for count, formula in product(
        (12, 30, 300, 3000), ("k*g", "k:g:x", "k*poly(x,9)", "k:x^9:a^9")
    ):
        yield "fit", {"columns": table(4 * count, count), "formula": f"y ~ {formula}"}


def groups_and_windows():
    for rows, pairs in product((300, 20_000), (2, 40, 400)):
        request = {"columns": table(rows), "formula": f"y ~ fourier(x,9999,{pairs})"}
        for window in (2, 200):
            yield "fit/rolling", {**request, "window": window}
        yield "fit/groups", {**request, "group_by": "a"}
        yield "fit/groups", {**request, "group_by": "a", "include": ["covariance", "model"]}


def predictions():
    for count, pairs in product((1000, 200_000), (2, 400)):
        request = {"columns": table(1000), "formula": f"y ~ fourier(x,9999,{pairs})"}
        yield "fit", {**request, "predict_at": [1] * count}
        yield "fit/groups", {**request, "predict_at": [1] * count, "group_by": "a"}


def questions():
    for count in (30, 300, 900):
        request = {"columns": table(4 * count, count), "formula": "y ~ k + x"}
        yield "fit", {**request, "means": "k"}
        yield "fit", {**request, "include": ["anova", "diagnostics"], "anova_type": 3}
        yield "fit", {**request, "include": ["cross_validation"], "folds": 1000}
        yield "compare", {"columns": request["columns"], "formulas": ["y ~ k", "y ~ x"] * 3}
    request = {"columns": table(2000), "formula": "y ~ fourier(x,9999,40)"}
    waves = [f"{wave}({2 * k}*pi*x/9999)" for k in range(1, 41) for wave in ("sin", "cos")]
    dense = [
        " + ".join(f"{(i * j) % 97 + 1}.{i}*{w}" for j, w in enumerate(waves)) for i in range(80)
    ]
    yield "fit", {**request, "tests": [dense]}
    yield "fit", {**request, "tests": dense * 12}
    yield "fit", {**request, "formula": "y ~ ns(x, 900)"}
    yield "fit", {**request, "formula": "x ~ y + sqrt(y)", "solve_for": [1] * 20_000}
    yield "fit/groups", {**request, "formula": "y ~ bs(x, 300)", "group_by": "a"}
    yield "fit/groups", {**request, "group_by": "a", "tests": dense[:9]}


def estimators():
    for count in (30, 3000):
        request = {"columns": table(4 * count, count)}
        for formula in ("poly(x, 9) | k + g", "k | g", "1 | k^g^a + b", "1 | x ~ k", "1 | k ~ g"):
            yield "fit", {**request, "formula": f"y ~ {formula}", "include": ["model"]}
        clusters = {"standard_errors": "cluster", "cluster": list("kgab")}
        yield "fit", {**request, "formula": "y ~ fourier(x,13,70)", **clusters}
    for pairs in (20, 400):
        request = {"columns": table(300), "formula": f"y ~ fourier(x,13,{pairs})"}
        for options in ({"family": "poisson"}, {"loss": "quantile"}, {"bounds": {"*": [0, 1]}}):
            yield "fit", {**request, **options}
        yield "fit", {**request, "penalty": "cv", "folds": 300 if pairs > 20 else 3}
    yield "fit/groups", {"columns": table(20_000), "group_by": "a", "penalty": "cv"}


@pytest.fixture(scope="module")
def worker():
    """A server, and its size when it is idle with every library loaded."""
    with serving(GRAMFIT_MAX_MEMORY_BYTES=BUDGET) as server:
        server.client.post("/v1/plot", json=[[0, 1], [1, 2]])
        server.client.post("/v1/fit", files={"file": b"x,y\n0,1\n1,3"})
        yield server, peak_bytes(server)


def processor_seconds(server):
    """Unlike the clock, this does not depend on what else the machine is doing."""
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize(
    "requests", [labels, products, levels, groups_and_windows, predictions, questions, estimators]
)
def test_the_budget_holds_and_a_refusal_is_quick(worker, requests):
    (server, idle), statuses = worker, set()
    for path, request in requests():
        before = processor_seconds(server)
        reply = server.client.post(f"/v1/{path}", json=request)
        what = (
            path,
            str({k: v for k, v in request.items() if k != "columns"})[:200],
            reply.text[:300],
        )
        assert reply.status_code in (200, 413, 422), what
        assert peak_bytes(server) < idle + BUDGET, what
        assert reply.status_code == 200 or processor_seconds(server) - before < 1, what
        statuses.add(reply.status_code)
    assert statuses >= {200, 413}
