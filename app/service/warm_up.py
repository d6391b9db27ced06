"""Runs every kernel once, so that no request waits for one to be compiled or loaded."""

import atexit
import os
import subprocess
import sys
from contextlib import suppress

from app.jit import compiled_mark
from app.limits import Limits
from app.model.selection import BLOCK_VALUES
from app.service.dataset import read_json
from app.service.fitting import encode, fit

_EVERYTHING = {
    "columns": {
        "day": [f"2026-01-{day:02}" for day in range(1, 9)],
        "group": list("aabbabab"),
        "y": [1.0, 2.5, 2.0, 4.5, 5.0, 7.5, 6.0, 9.0],
    },
    "formula": "log(y) ~ day + group + I(2 * day)",
    "weights": [1, 2, 1, 2, 1, 2, 1, 2],
    "standard_errors": "HC3",
    "predict_at": [["2026-02-01", "a"]],
    "include": [
        "covariance",
        "correlation",
        "normal_equations",
        "residuals",
        "diagnostics",
        "anova",
    ],
}
_PLAIN = {"x": [0, 1, 2], "y": [1.0, 3.5, 5.0], "predict_at": [3], "solve_for": [4]}


def warm_up() -> None:
    limits = Limits()
    for request in (_EVERYTHING, _PLAIN, {**_PLAIN, "ridge": 1}):
        options, data = read_json(encode(request), {})
        encode(fit(options, data, limits))
    # Only a table of more than one block merges moments.
    rows = list(range(BLOCK_VALUES // 2 + 1))
    fit(*read_json(encode({"x": rows, "y": rows}), {}), limits)
    with suppress(OSError):
        compiled_mark().touch()


def compile_elsewhere() -> None:
    """Fill a cold cache from another process, since the compiler keeps 140 MB for good."""
    mark = compiled_mark()
    with suppress(OSError):
        mark.parent.mkdir(parents=True, exist_ok=True)
        if not mark.exists() and os.access(mark.parent, os.W_OK):
            # -P: a folder named app in the working directory is not ours.
            compiler = subprocess.Popen([sys.executable, "-P", "-m", "app", "warm-up"])
            atexit.register(compiler.kill)
            compiler.wait()
