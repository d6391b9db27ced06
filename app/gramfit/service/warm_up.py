"""Runs every kernel once, so that no request waits for one to be compiled or loaded."""

from contextlib import suppress
from typing import Any

import numpy as np

from gramfit.readers.arrow.parquet_pages import read_chunks, read_page_sizes
from gramfit.readers.byte_scan import characters_of
from gramfit.readers.cells.extent import Extent
from gramfit.readers.csv.records import scan
from gramfit.readers.csv.spans import buffers_of, cell_spans, columns_of, packed_words
from gramfit.reporting.encoding import encode
from gramfit.runtime.kernel_cache import compiled_mark
from gramfit.runtime.limits import Limits
from gramfit.service import calls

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
_PANEL = {
    "columns": {
        "y": [1, 3, 2, 7, 4, 9, 5],
        "x": [1, 2, 2, 5, 3, 9, 4],
        "z": [0, 2, 1, 3, 3, 7, 1],
        "a": [1, 1, 2, 2, 3, 3, 4],
        "b": [1, 2, 1, 2, 1, 2, 1],
    },
    "formula": "y ~ 1 | a + b | x ~ z",
}


def warm_up_plain() -> None:
    """Load the kernels of a plain fit from JSON."""
    calls.answer_json(calls.FIT, b'{"x": [0, 1, 2], "y": [1.0, 3.5, 5.0]}', {}, Limits())


def warm_up() -> None:
    """Compile every kernel, or load it from the cache."""

    def answer(call: calls.Call, request: dict[str, Any]) -> Any:
        return calls.answer_json(call, encode(request), {}, Limits())

    model = answer(calls.FIT, {**_PLAIN, "include": ["model"]})["model"]
    answer(calls.FIT, _EVERYTHING)
    answer(calls.FIT, _PLAIN)
    answer(calls.FIT, {**_PLAIN, "standard_errors": "cluster", "cluster": "x", "features": ["x"]})
    answer(calls.FIT, {**_PLAIN, "ridge": 1})
    answer(calls.FIT, {"x": [[0, 0], [1, 1], [2, 2.001]], "y": [1, 3, 4]})
    answer(calls.FIT, {**_PLAIN, "include": ["cross_validation"], "folds": 3})
    answer(calls.FIT, {**_PLAIN, "family": "gamma"})
    answer(calls.FIT, {**_PLAIN, "loss": "quantile"})
    answer(calls.FIT, {**_PLAIN, "formula": "y ~ a + x^b", "start": {"a": 1, "b": 2}})
    answer(calls.FIT, {**_PLAIN, "penalty": "cv"})
    answer(calls.FIT, _PANEL)
    white = {"formula": "y ~ x", "group_by": "a", "standard_errors": "HC1"}
    answer(calls.GROUPS, {**_PANEL, **white})
    answer(calls.UPDATE, {**_PLAIN, "model": model, "decay": 0.5})
    answer(
        calls.ROLLING, {"rows": [{"x": str(row % 2), "y": row} for row in range(1000)], "window": 3}
    )
    # One by one, since reading a table would load Arrow.
    text = characters_of(b"x,y\n")
    spans, _ = cell_spans(text, scan(text, ord(","), 1)[0][:, :2].copy(), ord(","), np.arange(2))
    valid, _ = buffers_of(text, spans, np.arange(1), packed_words(""))
    columns_of(np.frombuffer(bytes(16)), valid, 1, 1)
    read_chunks(text, 0, np.zeros((0, 1), np.int64))
    read_page_sizes(text, 0, np.zeros((0, 1), np.int64))
    Extent().add(np.zeros(2), lambda row: {"row": row})
    with suppress(OSError):
        compiled_mark().touch()
