"""Correct digits on NIST's linear reference sets, beside the peers.

The sets are not part of the project. NIST_CASES names a folder of JSON files, each with a `request`
for /v1/fit and the certified `reply`.
"""

import json
import math
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import polars_ds as pds
import statsmodels.api as sm

from benchmarks import harness
from tests.support.calls import field, fit
from tests.support.server import ROOT


def _digits(found: Sequence[float], certified: Sequence[float]) -> str:
    worst = np.nan_to_num(np.max(np.abs(np.array(found, float) / certified - 1)), nan=1.0)
    return f"{min(max(-math.log10(worst or 1e-15), 0) + 0, 15):.1f}"


def _design(request: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    columns = request.get("columns") or {"x": request["x"], "y": request["y"]}
    y = np.array(columns.pop("y"), float)
    features = np.column_stack(list(columns.values())).astype(float).T
    powers = [x**k for x in features for k in range(1, request.get("degree", 1) + 1)]
    return np.column_stack([np.ones(len(y))] * request.get("intercept", True) + powers), y


def _row(path: Path) -> list[str]:
    [case] = json.loads(path.read_text())
    ours = field(fit(**case["request"]), "estimate")
    design, y = _design(case["request"])
    frame = pl.DataFrame(design, orient="row")
    report = frame.with_columns(y=y).select(pds.lin_reg_report(*frame.columns, target="y"))
    with warnings.catch_warnings(action="ignore"):
        peers = (
            sm.OLS(y, design).fit().params,
            np.linalg.lstsq(design, y)[0],
            report.to_series().struct["beta"],
        )
    return [
        path.stem,
        *(_digits(found, field(case["reply"], "estimate")) for found in (ours, *peers)),
    ]


def run(only: str) -> None:
    paths = sorted(
        Path(os.environ.get("NIST_CASES", ROOT.parent / "shared/cases/nist")).glob("*.json")
    )
    if not paths:
        print("accuracy: set NIST_CASES to the folder of reference sets.\n")
        return
    headings = [
        "digits of the worst coefficient",
        "gramfit",
        "statsmodels",
        "numpy.linalg.lstsq",
        "polars-ds",
    ]
    harness.print_table(headings, map(_row, paths))
