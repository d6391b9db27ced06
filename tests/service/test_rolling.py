"""Each window equals its own single fit."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.calls import codes, field, fit, refusal, rolling
from tests.support.digits import assert_digits
from tests.support.problems import wild_problems


def assert_window(reply, index, single):
    assert_digits(reply["estimates"][index], field(single, "estimate"), 11)
    assert_digits(reply["std_errors"][index], field(single, "std_error"), 11)
    assert_digits(reply["r_squared"][index], single["statistics"]["r_squared"], 11, 0.01)
    assert reply["rank"][index] == single["conditioning"]["rank"]


@given(problem=wild_problems(most_degree=2, weight_spans=[0, 1]), data=st.data())
def test_each_window_equals_its_own_fit(monkeypatch, problem, data):
    monkeypatch.setattr(
        "gramfit.model.windows._STRETCH_BYTES", data.draw(st.sampled_from([0, 10**6]))
    )
    size = len(problem.columns["y"])
    window, step = data.draw(st.integers(2, size)), data.draw(st.integers(1, 9))
    problem.columns["y"][data.draw(st.integers(0, size - 1))] = np.nan
    reply = rolling(**problem.request(), window=window, step=step)
    assert reply["end_row"] == list(range(window - 1, size, step))
    for index, end in enumerate(reply["end_row"]):
        assert_window(reply, index, fit(**problem.request(slice(end + 1 - window, end + 1))))


def test_a_wild_value_leaves_no_trace():
    x, y = np.random.default_rng(6).normal(size=(2, 60))
    clean = rolling(x=x, y=y, window=10)
    x[20], y[20] = 1e150, -1e200
    wild = rolling(x=x, y=y, window=10)
    for part in (slice(11), slice(21, None)):
        assert (wild["estimates"][part], wild["std_errors"][part]) == (
            clean["estimates"][part],
            clean["std_errors"][part],
        )


def test_a_duration_holds_the_rows_after_its_start_in_any_order():
    rng = np.random.default_rng(7)
    minutes = rng.integers(0, 60, 150)
    times = [(datetime(2026, 3, 1) + timedelta(minutes=int(m))).isoformat() for m in minutes]
    x, y = rng.normal(size=(2, 150))
    reply = rolling(columns={"t": times, "x": x, "y": y}, window="PT10M", order_by="t")
    assert reply["terms"] == ["intercept", "x"]
    assert minutes[reply["end_row"]].tolist() == [
        m for m in np.unique(minutes) if m >= minutes.min() + 10
    ]
    for index, end in enumerate(minutes[reply["end_row"]]):
        inside = (end - 10 < minutes) & (minutes <= end)
        assert_window(reply, index, fit(x=x[inside], y=y[inside]))


def test_categories_are_coded_alike_in_every_window():
    columns = {"g": list("abababaaaa"), "y": [1, 3, 1, 5, 1, 7, 1, 1, 1, 5]}
    reply = rolling(columns=columns, formula="y ~ g", window=4, step=3)
    assert (reply["estimates"], reply["rank"]) == ([[1, 3], [1, 5], [2, None]], [2, 2, 1])
    assert codes(reply) == ["rank_deficient"]


def test_windows_with_no_rows():
    reply = rolling(x=[0, 1, 2, 3, 4], y=[1, None, None, 3, 5], window=2)
    assert (reply["estimates"], reply["rank"]) == (
        [[1, None], [None, None], [3, None], [-3, 2]],
        [1, 0, 1, 2],
    )
    short = rolling(x=[0, 1], y=[1, 2], window=3)
    assert (short["estimates"], codes(short)) == ([], ["undefined"])


@pytest.mark.parametrize(
    ("options", "option"),
    [
        ({}, "window"),
        ({"window": "P1M", "order_by": "x"}, "window"),
        ({"window": "P1D"}, "order_by"),
        ({"window": "P1D", "order_by": "x"}, "time_unit"),
        ({"window": 2, "standard_errors": "HC1"}, "standard_errors"),
    ],
)
def test_what_a_window_cannot_be_is_refused(options, option):
    assert refusal(rolling, x=[0, 1, 2], y=[1, 2, 4], **options).place["option"] == option


def test_windows_have_the_warnings_of_their_own_fits():
    a, b, y = np.random.default_rng(8).normal(size=(3, 30))
    b[10:20], y[20:] = a[10:20] + 1e-3 * b[10:20], 2 * a[20:]
    reply = rolling(columns={"a": a, "b": b, "y": y}, window=10, step=10)
    assert codes(reply) == ["ill_conditioned", "perfect_fit"]
    for warning, end_row in zip(reply["warnings"], (19, 29), strict=True):
        assert f"1 of 3 windows (end_row {end_row})" in warning["message"]


def log_of_stocks():
    rng = np.random.default_rng(9)
    days = np.datetime64("2026-01-01") + rng.integers(0, 40, 150)
    y = np.where(rng.random(150) < 0.15, np.nan, rng.normal(size=150))
    stock = rng.choice(np.array(["b", "a", None, "c"]), 150, p=[0.5, 0.4, 0.09, 0.01]).tolist()
    return {
        "day": days.astype(str).tolist(),
        "stock": stock,
        "x": rng.normal(size=150).tolist(),
        "y": y.tolist(),
    }


@pytest.mark.parametrize("order_by", [None, "day"])
@pytest.mark.parametrize(
    "options",
    [
        {"window": 6},
        {"window": 8, "min_window": 4, "step": 3},
        {"window": "P9D"},
        {"window": "P9D", "min_window": 5},
    ],
)
def test_each_group_has_the_windows_that_it_would_have_alone(options, order_by):
    columns = log_of_stocks()
    by_time = isinstance(options["window"], str)
    options = {**options, "formula": "y ~ x + row()", "order_by": "day" if by_time else order_by}
    together = rolling(columns=columns, group_by="stock", **options)
    for key in dict.fromkeys(columns["stock"]):
        rows = [row for row, own in enumerate(columns["stock"]) if own == key]
        alone = rolling(
            columns={n: [v[row] for row in rows] for n, v in columns.items()}, **options
        )
        windows = [at for at, own in enumerate(together["group"]["stock"]) if own == key]
        assert [together["end_row"][at] for at in windows] == [
            rows[end] for end in alone["end_row"]
        ]
        assert_digits([together["estimates"][at] for at in windows], alone["estimates"], 12)
    if options["order_by"]:
        assert together["end"] == [
            columns["day"][row] + "T00:00:00Z" for row in together["end_row"]
        ]


def test_min_window_lets_windows_grow_and_leaves_out_thin_ones():
    x, y = [0.5, 1, 2, 3, 4, 5, 6, 7], [1, 3, 2, 5, None, None, 4, 8]
    reply = rolling(x=x, y=y, window=4, min_window=3, order_by="x")
    assert (reply["end_row"], reply["end"]) == ([2, 3, 4], [2, 3, 4])
    for estimates, rows in zip(reply["estimates"], (slice(3), slice(4), slice(1, 4)), strict=True):
        assert_digits(estimates, np.polyfit(x[rows], y[rows], 1)[::-1], 12, 1)
