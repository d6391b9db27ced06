"""The solver in process, from arrays to a reply's numbers."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import polars_ds as pds

import gramfit
from benchmarks import harness
from benchmarks.data import numeric


def _row(rows: int, features: int) -> list[str]:
    columns = numeric(rows, features)
    *names, _ = columns
    design, frame = np.array([np.ones(rows), *map(columns.get, names)]).T, pl.DataFrame(columns)

    def ours() -> list[float | None]:
        return [row["estimate"] for row in gramfit.fit(columns)["coefficients"]]

    times, found = harness.race(
        {
            "gramfit": ours,
            "lstsq": lambda: np.linalg.lstsq(design, columns["y"])[0],
            "polars-ds": lambda: frame.select(
                pds.lin_reg_report(*names, target="y", add_bias=True)
            ),
        }
    )
    np.testing.assert_allclose(found["gramfit"], found["lstsq"], 1e-9, 1e-11)
    peers = [harness.beside(times, peer) for peer in ("lstsq", "polars-ds")]
    return [f"{rows:,} x {features}", harness.milliseconds(times["gramfit"]), *peers]


def run(only: str) -> None:
    rows: Iterator[list[str]] = (
        _row(*shape) for shape in ((1_000_000, 20), (100_000, 100), (20_000, 500))
    )
    harness.print_table(["ms", "gramfit", "numpy.linalg.lstsq", "polars-ds lin_reg_report"], rows)
