"""No request may wait for the compiler."""

import gc

import numpy as np
from numba.core.dispatcher import Dispatcher

from tests.support.calls import fit
from tests.support.server import serving


def compiled():
    found = (item for item in gc.get_objects() if isinstance(item, Dispatcher))
    return {
        kernel.py_func.__qualname__: len(kernel.signatures)
        for kernel in found
        if kernel.py_func.__module__.startswith("app.")
    }


def test_warming_up_compiles_whatever_a_request_needs():
    before = compiled()
    x, y = np.random.default_rng(0).normal(9, 1, (2, 40))
    columns = {"x": x, "y": y, "g": ["a", "b"] * 20, "k": list(range(40))}
    for options in (
        {"features": ["x"], "solve_for": [9], "standard_errors": "HC1"},
        {"features": ["x"], "solve_for": 9, "predict_at": [1, None], "curve": "power"},
        {"formula": "y ~ x * g", "standard_errors": "cluster", "cluster": "k", "weights": "k"},
        {"standard_errors": "HAC", "lags": 2, "include": ["diagnostics", "covariance"]},
        {"degree": 20, "features": ["x"], "ridge": 2, "predict_at": [[9]], "new_weights": 2},
    ):
        fit(columns=columns, **options)
    assert compiled() == before


def test_it_serves_with_nowhere_to_keep_the_cache(tmp_path):
    (tmp_path / "file").touch()
    with serving(GRAMFIT_CACHE_DIR=tmp_path / "file" / "cache") as server:
        reply = server.client.post("/v1/fit", json=[[0, 1], [1, 3], [2, 5]]).json()
    assert reply["equation"] == "y = 1 + 2*x"
