"""No request may wait for the compiler."""

import gc
import os
import shutil
import subprocess

import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import _nrt_python, rtsys

from gramfit.runtime.kernel_cache import cache_folder
from tests.support.calls import fit, fit_file, groups, merge, predict, rolling, targets
from tests.support.server import GRAMFIT, serving
from tests.support.tables import FORMULA, TABLE, WRITERS


def compiled():
    found = (item for item in gc.get_objects() if isinstance(item, Dispatcher))
    return {
        kernel.py_func.__qualname__: len(kernel.signatures)
        for kernel in found
        if kernel.py_func.__module__.startswith("gramfit.")
    }


def everything():
    x, y = np.random.default_rng(0).normal(9, 1, (2, 40))
    columns = {"x": x, "y": y, "g": ["a", "b"] * 20, "k": list(range(40))}
    columns |= {"a": np.arange(40) // 6, "b": np.arange(40) % 3}
    for options in (
        {"features": ["x"], "solve_for": [9], "standard_errors": "HC1"},
        {"features": ["x"], "solve_for": 9, "predict_at": [1, None], "curve": "power"},
        {"formula": "y ~ x * g", "standard_errors": "cluster", "cluster": "k", "weights": "k"},
        {
            "features": ["x", "k"],
            "standard_errors": "HAC",
            "lags": 2,
            "include": ["diagnostics", "covariance"],
        },
        {"degree": 20, "features": ["x"], "ridge": 2, "predict_at": [[9]], "new_weights": 2},
        {"features": ["x"], "predict_at": [9], "solve_for": [9], "weights": "k"},
        {"formula": "y ~ ns(x, 2) + g", "include": ["cross_validation"], "folds": 2},
        {"formula": "y ~ x + g", "include": ["lack_of_fit", "anova"], "means": "g", "tests": "x"},
        {
            "formula": "I(x + y) ~ 0 + x + offset(log(x))",
            "solve_for": [9],
            "weights": "1/x",
            "counts": "k",
        },
        {"formula": "I(y > 9) ~ x + g", "family": "binomial", "standard_errors": "HC3"},
        {"formula": "k ~ x", "family": "poisson", "penalty": "cv", "folds": 2, "predict_at": [9]},
        {"formula": "y ~ x", "loss": "huber", "weights": "k"},
        {"formula": "y ~ x + g", "loss": "quantile", "weights": "k"},
        {"features": ["x"], "curve": "michaelis_menten", "solve_for": [9]},
        {"formula": "y ~ x * g", "penalty": "cv", "l1_ratio": 0.5, "include": ["model"]},
        {"formula": "y ~ 0 + x + k", "bounds": {"x": [2, 3]}, "standard_errors": "HC2"},
        {"formula": "y ~ 1 | x ~ k + a", "standard_errors": "cluster", "cluster": ["a", "b"]},
        {"formula": "y ~ x | a + b^g", "weights": "k", "include": ["model", "residuals"]},
        {
            "formula": "y ~ x | a",
            "standard_errors": "cluster",
            "cluster": ["a", "b"],
            "counts": "k",
        },
    ):
        fit(columns=columns, **options)
        groups(columns=columns, **options, group_by="g")
    rolling(columns=columns, formula="y ~ x * g", window=9, step=2, weights="k", order_by="x")
    targets(columns=columns, targets=["y", "k"], features=["g"], weights="x")
    model = fit(columns=columns, formula="y ~ x * g", include="model")["model"]
    predict(model=merge(models=[model, model])["model"], predict_at=[[1, "a"]])
    for write in WRITERS.values():
        fit_file(write(TABLE), formula=FORMULA)


def test_warming_up_compiles_whatever_a_request_needs():
    before = compiled()
    everything()
    assert compiled() == before


def test_kernels_free_all_that_they_allocate():
    _nrt_python.memsys_enable_stats()
    gc.collect()
    before = rtsys.get_allocation_stats()
    everything()
    gc.collect()
    after = rtsys.get_allocation_stats()
    assert after.alloc - before.alloc == after.free - before.free > 0


def test_it_serves_with_nowhere_to_keep_the_cache(tmp_path):
    (tmp_path / "file").touch()
    with serving(GRAMFIT_CACHE_DIR=tmp_path / "file" / "cache") as server:
        reply = server.client.post("/v1/fit", json=[[0, 1], [1, 3], [2, 5]]).json()
    assert reply["equation"] == "y = 1 + 2*x"


def test_a_damaged_cache_heals(tmp_path):
    folder = shutil.copytree(cache_folder(), tmp_path / cache_folder().name)
    kernels = sorted(folder.glob("solver.*.bin"), key=lambda path: path.stat().st_size)
    first = kernels[0].name.partition("-")[0]
    second = next(path.name.partition("-")[0] for path in kernels if first not in path.name)
    for path in folder.glob(f"{first}-*"):
        path.write_bytes(path.read_bytes()[:100])
    for path in folder.glob(f"{second}-*"):
        path.write_bytes(path.read_bytes()[:999] + bytes(4096) + path.read_bytes()[5095:])
    damaged = {path: path.read_bytes() for path in folder.glob("solver.*.bin")}
    subprocess.run(
        [*GRAMFIT, "warm-up"], env={**os.environ, "GRAMFIT_CACHE_DIR": tmp_path}, check=True
    )
    healed = {path.name.partition("-")[0] for path in damaged if path.read_bytes() != damaged[path]}
    assert healed == {first, second}
