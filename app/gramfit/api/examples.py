"""Requests for "Try it out". The data is made up."""

import csv
import io
from typing import Any

from gramfit.reporting.encoding import encode
from gramfit.runtime.limits import Limits
from gramfit.service import calls

Examples = dict[str, dict[str, Any]]
Columns = dict[str, list[Any]]

_SEPARATORS = {"text/csv": ",", "text/tab-separated-values": "\t"}
TABLE_TYPES = (*_SEPARATORS, "application/x-ndjson")

_FITS: Examples = {
    "points": {
        "summary": "points: noisy points on y = 2x + 1",
        "value": {
            "points": [[0, 1.1], [1, 2.8], [2, 5.2], [3, 6.9], [4, 9.1], [5, 10.9]],
            "predict_at": [6],
        },
    },
    "x_and_y": {
        "summary": "x and y: a parabola",
        "value": {"x": [0, 1, 2, 3, 4, 5], "y": [0.9, 1.6, 3.1, 5.4, 9.1, 13.4], "degree": 2},
    },
    "matrix": {
        "summary": "x and y: two predictors, with the matrices",
        "value": {
            "x": [[0, 5], [1, 7], [2, 4], [3, 8], [4, 3], [5, 6]],
            "y": [-3.9, -4.2, 1.1, -0.8, 5.9, 5.0],
            "include": ["covariance", "correlation", "normal_equations"],
        },
    },
    "rows": {
        "summary": "rows: prices, one of them missing",
        "value": {
            "rows": [
                {"area": 50, "rooms": 2, "price": 152},
                {"area": 72, "rooms": 3, "price": 209},
                {"area": 64, "rooms": 2, "price": 178},
                {"area": 95, "rooms": 4},
                {"area": 110, "rooms": 3, "price": 288},
                {"area": 83, "rooms": 4, "price": 245},
            ],
            "target": "price",
            "predict_at": [{"area": 80, "rooms": 3}],
        },
    },
    "columns": {
        "summary": "columns: one is the sum of two others",
        "value": {
            "columns": {
                "a": [1, 4, 2, 8, 5, 7],
                "b": [3, 1, 6, 2, 9, 4],
                "total": [4, 5, 8, 10, 14, 11],
                "y": [7.2, 6.1, 13.8, 12.3, 22.9, 15.2],
            }
        },
    },
    "formula": {
        "summary": "A formula with a category, and robust errors",
        "value": {
            "columns": {
                "price": [2.0, 2.5, 3.0, 4.0, 2.0, 2.5, 3.5, 4.0],
                "shop": ["north", "north", "north", "north", "south", "south", "south", "south"],
                "sold": [510, 372, 301, 188, 335, 262, 151, 131],
            },
            "formula": "log(sold) ~ log(price) + shop",
            "standard_errors": "HC3",
            "include": ["anova"],
        },
    },
    "dates": {
        "summary": "Dates: when does the disk fill?",
        "value": {
            "x": ["2026-03-01", "2026-03-08", "2026-03-15", "2026-03-22", "2026-03-29"],
            "y": [61.0, 63.4, 65.1, 67.9, 69.8],
            "solve_for": [100],
        },
    },
}
_HOSTS = {
    "day": [f"2026-03-{day:02}" for day in (1, 2, 3, 4, 5)] * 2,
    "host": ["web"] * 5 + ["db"] * 5,
    "used": [40.1, 41.2, 41.9, 43.1, 44.0, 70.3, 72.1, 74.4, 75.9, 78.2],
}
_RETURNS = {
    "market": [0.4, -1.1, 0.9, 0.2, -0.5, 1.3],
    "alder": [0.6, -1.4, 1.0, 0.4, -0.8, 1.7],
    "birch": [0.1, -0.5, None, 0.3, -0.1, 0.6],
}
_NOT_DRAWN = {"include", "solve_for"}
_FIRST, _LATER = [[0, 1.1], [1, 2.8], [2, 5.2]], [[3, 6.9], [4, 9.1], [5, 10.9]]


def _one(summary: str, **request: Any) -> Examples:
    return {"example": {"summary": summary, "value": request}}


def _model(points: Any) -> Any:
    request = encode({"points": points, "include": ["model"]})
    return calls.answer_json(calls.FIT, request, {}, Limits())["model"]


def examples_for(call: calls.Call) -> Examples:
    """Return a call's examples, as OpenAPI has them."""
    if call is calls.GROUPS:
        options = {"target": "used", "group_by": ["host"], "solve_for": [100]}
        return _one("When does each host's disk fill?", columns=_HOSTS, **options)
    if call is calls.ROLLING:
        return _one("Windows of four points", points=_FIRST + _LATER, window=4)
    if call is calls.TARGETS:
        return _one("Two stocks on the market", columns=_RETURNS, targets=["alder", "birch"])
    if call is calls.COMPARE:
        formulas = ["y ~ x", "y ~ poly(x, 2)", "y ~ poly(x, 3)"]
        return _one("Which degree?", points=_FIRST + _LATER, formulas=formulas)
    if call is calls.COLUMNS:
        return _one("Dates, text and numbers", columns=_HOSTS)
    if call is calls.PREDICT:
        return _one("A line, at two places", model=_model(_FIRST + _LATER), predict_at=[6, 7])
    if call is calls.UPDATE:
        return _one("Three more points", model=_model(_FIRST), points=_LATER)
    if call is calls.MERGE:
        return _one("Two halves of a line", models=[_model(_FIRST), _model(_LATER)])
    if call is calls.PLOT:
        return {name: _FITS[name] for name in _FITS if _NOT_DRAWN.isdisjoint(_FITS[name]["value"])}
    return _FITS


def table_for(call: calls.Call) -> tuple[Columns, dict[str, Any]]:
    """Return the table of a call's first example, and the options that must go with it."""
    options = dict(next(iter(examples_for(call).values()))["value"])
    # Other examples of the same call have other columns to predict at.
    places = options.pop("predict_at", None)
    if "columns" in options:
        return options.pop("columns"), options
    if "points" in options:
        x, y = zip(*options.pop("points"), strict=True)
        return {"x": [*x], "y": [*y]}, options
    return {"x": places}, options


def as_text(columns: Columns, media_type: str) -> str:
    """Write a table in one of `TABLE_TYPES`."""
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if media_type not in _SEPARATORS:
        return "".join(f"{encode(row).decode()}\n" for row in rows)
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, delimiter=_SEPARATORS[media_type], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
