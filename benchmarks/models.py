"""Each kind of model over HTTP and from Python, beside the bare call of its specialist library."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlencode

import numpy as np
import orjson
import pandas as pd
import pyfixest
import statsmodels.api as sm
from scipy import optimize, special
from sklearn.linear_model import LassoCV, LogisticRegression, PoissonRegressor
from sklearn.model_selection import PredefinedSplit

import gramfit
from benchmarks import harness
from benchmarks.data import TYPE_OF, WRITERS, numeric
from benchmarks.harness import RANDOM, Post, beside, milliseconds, sent
from tests.support.server import serving

_FEATURES = 8
_NEWTON = {"solver": "newton-cholesky", "tol": 1e-8}


class Workload(NamedTuple):
    name: str
    table: pd.DataFrame
    options: dict[str, Any]
    peer: str
    last_estimate: Callable[[], float]  # by the peer


def _single(rows: int) -> Iterator[Workload]:
    table = pd.DataFrame(numeric(rows, _FEATURES))
    x, y = table.drop(columns="y").to_numpy(), table.y.to_numpy()
    with_constant, eta = sm.add_constant(x), (y - y.mean()) / y.std()
    yes, count = 1.0 * (RANDOM.random(rows) < special.expit(eta)), 1.0 * RANDOM.poisson(np.exp(eta))
    wild, folds = y + RANDOM.standard_t(2, rows), PredefinedSplit(np.arange(rows) % 10)
    yield Workload(
        "logistic",
        table.assign(y=yes),
        {"family": "binomial"},
        "scikit-learn",
        lambda: LogisticRegression(C=np.inf, **_NEWTON).fit(x, yes).coef_[0, -1],
    )
    yield Workload(
        "Poisson",
        table.assign(y=count),
        {"family": "poisson"},
        "scikit-learn",
        lambda: PoissonRegressor(alpha=0, **_NEWTON).fit(x, count).coef_[-1],
    )
    yield Workload(
        "Huber",
        table.assign(y=wild),
        {"loss": "huber"},
        "statsmodels",
        lambda: sm.RLM(wild, with_constant).fit().params[-1],
    )
    yield Workload(
        "quantile",
        table.assign(y=wild),
        {"loss": "quantile", "quantile": 0.75},
        "statsmodels",
        lambda: sm.QuantReg(wild, with_constant).fit(0.75).params[-1],
    )
    yield Workload(
        "cross-validated lasso",
        table,
        {"penalty": "cv", "standardize": False},
        "scikit-learn",
        lambda: LassoCV(cv=folds).fit(x, y).coef_[-1],
    )
    lower = [-np.inf, *[0] * _FEATURES]
    yield Workload(
        "bounds",
        table,
        {"bounds": {"*": [0, None]}},
        "SciPy",
        lambda: optimize.lsq_linear(with_constant, y, (lower, np.inf), "bvls").x[-1],
    )


def _curve(rows: int) -> Iterator[Workload]:
    def plateau(x: Any, end: float, initial: float, rate: float) -> Any:
        return end + (initial - end) * np.exp(-rate * x)

    x = RANDOM.uniform(0, 10, rows)
    y = plateau(x, 20, 90, 0.4) + RANDOM.normal(size=rows)
    yield Workload(
        "a curve, with no start",
        pd.DataFrame({"x": x, "y": y}),
        {"curve": "plateau"},
        "SciPy, from the true values",
        lambda: optimize.curve_fit(plateau, x, y, [20, 90, 0.4])[0][-1],
    )


def _panels(rows: int) -> Iterator[Workload]:
    table = pd.DataFrame(numeric(rows, 3))
    table["firm"], table["year"] = RANDOM.integers(0, rows // 10, rows), RANDOM.integers(0, 8, rows)
    table["price"] = table.x1 + table.x2 + RANDOM.normal(size=rows)
    for name, formula in (
        ("two effects, clustered", "y ~ x0 + x1 + x2 | firm + year"),
        ("instruments, clustered", "y ~ x0 | price ~ x1 + x2"),
    ):

        def last(formula: str = formula) -> float:
            found = pyfixest.feols(formula, table, vcov={"CRV1": "firm"}).coef()
            return found.get("price", found.iloc[-1])

        options = {"formula": formula, "standard_errors": "cluster", "cluster": "firm"}
        yield Workload(name, table, options, "pyfixest", last)


def _row(url: str, workload: Workload) -> list[str]:
    name, table, options, peer, last_estimate = workload
    query = {k: v if isinstance(v, str) else orjson.dumps(v) for k, v in options.items()}
    body = WRITERS["arrow stream"]({column: table[column].to_numpy() for column in table})
    post = Post(f"/v1/fit?{urlencode(query)}", body, TYPE_OF["arrow stream"])
    with closing(harness.connect(url)) as connection:
        times, found = harness.race(
            {
                "gramfit": partial(sent, connection, post),
                "python": partial(gramfit.fit, table, **options),
                "peer": last_estimate,
            },
            3,
        )
    # The peers stop early, and Huber's scale has several conventions.
    ours = found["python"]["coefficients"][-1]["estimate"]
    np.testing.assert_allclose(ours, found["peer"], atol=0.03)
    own = map(milliseconds, (times["gramfit"], times["python"]))
    return [f"{name}, {len(table):,} rows", *own, beside(times, "peer"), peer]


def run(only: str) -> None:
    warnings.simplefilter("ignore")
    workloads = (
        workload
        for rows in (100, 300_000)
        for make in (_single, _curve, _panels)
        for workload in make(rows)
        if only in workload.name
    )
    with serving() as server:
        rows = (_row(server.url, workload) for workload in workloads)
        harness.print_table(["ms", "over HTTP", "from Python", "the peer's call", "peer"], rows)
