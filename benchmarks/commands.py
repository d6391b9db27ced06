"""The command line on each format, and on Dask clusters of one and two workers."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl
from distributed import LocalCluster

from benchmarks import harness
from benchmarks.data import WRITERS, numeric
from tests.support.server import GRAMFIT, ROOT


def _seconds(*arguments: object) -> str:
    command = [*GRAMFIT, *map(str, arguments)]
    times, _ = harness.race(
        {"": partial(subprocess.run, command, check=True, capture_output=True, cwd=ROOT)}, 3
    )
    return f"{times['']:.2f}"


def _formats(file: Path) -> Iterator[list[str]]:
    yield ["--help", _seconds("--help"), ""]
    for name, write in WRITERS.items():
        row = [name + " (large: 50,000 rows)" * (name == "xlsx")]
        for rows, features in ((50, 1), (50_000 if name == "xlsx" else 1_000_000, 10)):
            file.write_bytes(write(numeric(rows, features)))
            row.append(_seconds("fit", file))
        yield row


def _clusters(file: Path) -> Iterator[list[str]]:
    pl.DataFrame(numeric(8_000_000, 10)).write_parquet(file, row_group_size=500_000)
    command = ["fit", file, "--degree", 10]
    yield ["local", _seconds(*command)]
    for workers in (1, 2):
        options = {"threads_per_worker": 1, "env": {"GRAMFIT_THREADS": "1"}, "silence_logs": 60}
        with LocalCluster(
            n_workers=workers, host="127.0.0.1", dashboard_address="127.0.0.1:0", **options
        ) as cluster:
            yield [
                f"Dask, {workers} x 1 thread",
                _seconds(*command, "--scheduler", cluster.scheduler_address),
            ]


def run(only: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table")
        harness.print_table(["gramfit fit, seconds", "50 x 1", "1,000,000 x 10"], _formats(file))
        harness.print_table(["Parquet, 8,000,000 x 10 at degree 10", "seconds"], _clusters(file))
