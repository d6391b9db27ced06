"""A real Dask cluster of worker processes on loopback."""

import json
import os
import signal
import subprocess
import time

import numpy as np
import pytest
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
