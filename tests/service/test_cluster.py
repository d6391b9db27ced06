"""A real Dask cluster of worker processes on loopback."""

import json
import os
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from distributed import LocalCluster

from tests.cli.test_command_line import gramfit
from tests.stats.test_against_statsmodels import table
from tests.support.digits import assert_same
from tests.support.server import GRAMFIT, ROOT
from tests.support.tables import as_csv, as_parquet, numbers_of

FLAGS = ["--formula", "y ~ poly(t, 6) * g", "--json"]


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "silence_logs": 60}
    with LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **options) as running:
        yield running


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("parts"), np.random.default_rng(8)

    def table(rows, start, levels):
        y = np.where(np.arange(rows) == 3, np.nan, rng.normal(size=rows))
        return {"t": start + rng.uniform(0, 1e5, rows), "g": rng.choice(levels, rows), "y": y}

    (folder / "a.parquet").write_bytes(
        as_parquet(table(3_000_000, 1.7e9, ["b", "c"]), row_group_size=200_000)
    )
    (folder / "b.csv").write_text(as_csv(table(2000, 1.7e9 + 9e4, ["a", "b"])))
    return [folder / "a.parquet", folder / "b.csv"]


@pytest.fixture(scope="module")
def local(files):
    return json.loads(gramfit("fit", *files, *FLAGS))


def assert_like(reply, local):
    assert reply["warnings"] == local["warnings"]
    assert_same(numbers_of(reply) | {"equation": ""}, numbers_of(local) | {"equation": ""})


def test_it_matches_the_local_fit_also_when_a_worker_is_killed(cluster, files, local):
    command = [*GRAMFIT, "fit", *files, *FLAGS, "--scheduler", cluster.scheduler_address]
    undisturbed = json.loads(gramfit(*command[len(GRAMFIT) :]))
    assert_like(undisturbed, local)

    def busy():
        workers = list(cluster.scheduler.workers.values())
        return [
            w.pid for w in workers if any("moments" in str(task.key) for task in list(w.processing))
        ]

    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as process:
        while not (victims := busy()):
            assert process.poll() is None, "the fit ended before a worker could be killed"
            time.sleep(0.002)
        os.kill(victims[0], signal.SIGKILL)
        assert json.loads(process.communicate()[0]) == undisturbed


def test_a_workers_refusal_names_the_file_and_the_line(cluster, files, tmp_path):
    (tmp_path / "bad.csv").write_text("t,g,y\n1,a,2\n2,b,3\n3,a,oops\n")
    flags = [*FLAGS, "--scheduler", cluster.scheduler_address]
    message = gramfit("fit", files[1], tmp_path / "bad.csv", *flags, status=1)
    assert "bad.csv" in message
    assert "line 4" in message
    assert "HC1" in gramfit("fit", files[1], *flags, "--standard-errors", "HC1", status=1)


@pytest.mark.parametrize("folds", ["5", "site"])
def test_what_is_learnt_and_asked_is_as_in_a_local_fit(cluster, tmp_path, folds):
    frame, paths = table(0), [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path, part in zip(paths, (frame[:37], frame[37:]), strict=True):
        path.write_text(as_csv(part.to_dict("list")))
    flags = ["--formula", "y ~ ns(c, 3) + scale(row()) + g * h", "--weights", "1/c", "--json"]
    flags += [
        "--include",
        "cross_validation",
        "--folds",
        folds,
        "--means",
        "g",
        "--tests",
        "g[q] = 1",
    ]
    summed = gramfit("fit", *paths, *flags, "--scheduler", cluster.scheduler_address)
    assert_same(json.loads(summed), json.loads(gramfit("fit", *paths, *flags)), 11)


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """Two files, of which each has a level that the other lacks."""
    folder, rng, rows = tmp_path_factory.mktemp("visits"), np.random.default_rng(3), 900
    g = np.concatenate([rng.choice(["c", "b"], 400), rng.choice(["b", "a"], 500)])
    x, days = rng.normal(size=rows), rng.uniform(1, 4, rows)
    linear = 0.6 * x + 0.5 * (g == "b") - 0.4
    frame = pd.DataFrame({"x": x, "g": g, "days": days, "site": rng.integers(0, 30, rows)})
    frame["count"] = rng.poisson(days * np.exp(linear))
    frame["came"] = (rng.random(rows) < 1 / (1 + np.exp(-linear))).astype(int)
    frame["answer"] = np.where(frame["came"], "yes", "no")
    frame["never_a"] = frame["came"] * (g != "a")
    frame.loc[[5, 700], "x"] = np.nan
    paths = [folder / "a.parquet", folder / "b.csv"]
    frame[:400].to_parquet(paths[0])
    frame[400:].to_csv(paths[1], index=False)
    return frame, paths


@pytest.mark.parametrize(
    "flags",
    [
        "--family binomial --formula came~x+g",
        '--family binomial --formula answer~x*g --include model --predict-at [[1,"a"]]',
        "--family binomial --formula never_a~x+g",
        "--family binomial --link probit --formula came~ns(x,3)+g --weights days",
        "--family poisson --formula count~x+g+offset(log(days)) --means g --tests x=0.6",
        "--family poisson --formula came~x+scale(row())+g --counts count",
        "--family gamma --formula days~x+g",
        "--family binomial --formula came~x+g --penalty 0.02",
        "--formula count~x*g+days --penalty cv --l1-ratio 0.5",
        '--formula count~x+g+days --bounds {"x":[null,0.5]}',
        "--formula count~days|came~x+g",
    ],
)
def test_an_estimator_is_fitted_as_it_is_locally(cluster, visits, flags):
    command = ["fit", *visits[1], *flags.split(), "--json"]
    spread = gramfit(*command, "--scheduler", cluster.scheduler_address)
    assert_same(json.loads(spread), json.loads(gramfit(*command)), 8)


def test_a_poisson_fit_matches_statsmodels(cluster, visits):
    frame, paths = visits
    flags = ["--family", "poisson", "--formula", "count ~ g + x + offset(log(days))", "--json"]
    reply = json.loads(gramfit("fit", *paths, *flags, "--scheduler", cluster.scheduler_address))
    kept = frame.dropna()
    expected = smf.poisson("count ~ g + x", kept, exposure=kept["days"]).fit(disp=0)
    rows = reply["coefficients"]
    np.testing.assert_allclose([row["estimate"] for row in rows], expected.params, rtol=1e-7)
    np.testing.assert_allclose([row["std_error"] for row in rows], expected.bse, rtol=1e-6)


@pytest.mark.parametrize("errors", ["HC1", "cluster --cluster site"])
def test_a_familys_robust_errors_are_refused(cluster, visits, errors):
    flags = f"--family poisson --formula count~x --standard-errors {errors}".split()
    command = ["fit", *visits[1], *flags, "--scheduler", cluster.scheduler_address]
    assert "needs the residual of every row" in gramfit(*command, status=1)


@pytest.mark.parametrize(
    "flags",
    [
        "--formula count~x --loss huber",
        "--formula count~x|site",
        "--formula count~x --family poisson --penalty cv",
        "--formula count~x --loss quantile",
        '--formula count~a*exp(b*x) --start {"a":1,"b":0.5}',
        "--target count --features days --curve michaelis_menten",
    ],
)
def test_an_estimator_that_needs_every_row_is_refused(cluster, visits, flags):
    command = ["fit", *visits[1], *flags.split(), "--scheduler", cluster.scheduler_address]
    assert "without a scheduler" in gramfit(*command, status=1)
