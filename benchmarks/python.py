"""`gramfit.fit` on each kind of Python table, beside statsmodels' formula interface."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.formula.api as smf

import gramfit
from benchmarks import harness
from benchmarks.data import mixed

_FORMULA = "y ~ x0 * g + x1 + x2"


def _summary_of(frame: pd.DataFrame) -> pd.DataFrame:
    return smf.ols(_FORMULA, frame).fit().conf_int()


def _row(rows: int) -> list[str]:
    columns = {name: cells for name, cells in mixed(rows).items() if name in _FORMULA.split()}
    frame = pd.DataFrame(columns)
    tables = {
        "arrays": {name: np.asarray(cells) for name, cells in columns.items()},
        "pandas": frame,
        "polars": pl.DataFrame(columns),
        "records": frame.to_dict("records"),
    }
    ours = {name: partial(gramfit.fit, table, formula=_FORMULA) for name, table in tables.items()}
    times, found = harness.race({**ours, "statsmodels": partial(_summary_of, frame)})
    for name in tables:
        lower = found[name]["coefficients"][0]["ci_lower"]
        np.testing.assert_allclose(lower, found["statsmodels"].iloc[0, 0], 1e-6)
    return [f"{rows:,} rows", *map(harness.milliseconds, times.values())]


def run(only: str) -> None:
    rows: Iterator[list[str]] = map(_row, (100, 500_000))
    harness.print_table(["ms", "arrays", "pandas", "polars", "records", "statsmodels"], rows)
