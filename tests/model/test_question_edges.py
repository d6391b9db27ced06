"""Poles, time zones, rows of no weight and other edges of the questions to a fit."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

import gramfit
from tests.support.calls import codes, compare, field, fit, predict, refusal
from tests.support.digits import assert_digits


def table(seed=0, rows=40):
    rng = np.random.default_rng(seed)
    x, z, g = rng.uniform(1, 5, rows), rng.normal(size=rows), np.resize(["a", "b", "b"], rows)
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": 2 + 6 / x + rng.normal(0, 0.1, rows)})


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("term", "pole"), [("1/x", 0), ("1/(x - 0.3)", 0.3)])
def test_a_reading_is_not_found_beyond_a_pole(term, pole, side):
    frame = table()
    x, y = pole + side * frame.x.to_numpy(), frame.y.to_numpy()
    slope, level = np.polyfit(1 / (x - pole), y, 1)
    # The curve has the last two values only on its other branch.
    reply = fit(columns={"x": x, "y": y}, formula=f"y ~ I({term})", solve_for=[4, 500, 1, -500])
    found = reply["solutions"]
    wanted = [pole + slope / (value - level) for value in (4, 500)]
    assert_digits(found["x"], [*wanted, None, None], 9)
    assert all(side * (end - pole) > 0 for end in found["lower"][:2] + found["upper"][:2])


def test_a_pole_within_the_data_is_refused():
    x = np.array([-3, -2, -1, 0.7, 2, 3.1])
    columns = {"x": x, "y": 1 / x + 0.01 * np.cos(9 * x)}
    error = refusal(columns=columns, formula="y ~ I(1/x)", solve_for=[0.4])
    assert error.place == {"option": "solve_for"}


def readings():
    """A year and more, so that clocks change both ways."""
    times = pd.date_range("2023-12-25", periods=1500, freq="367min", tz="UTC")
    y = np.random.default_rng(1).normal(size=len(times))
    return times, {"t": [time.isoformat() for time in times], "y": y}


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe"])
@pytest.mark.parametrize("part", ["hour", "weekday", "month"])
def test_calendar_terms_follow_the_zones_clocks_also_in_a_saved_model(part, zone):
    times, columns = readings()
    means = pd.Series(columns["y"]).groupby(
        getattr(times.tz_convert(zone), part.replace("weekday", "day_of_week"))
    )
    reply = fit(columns=columns, formula=f'y ~ 0 + {part}(t, tz="{zone}")', include=["model"])
    assert_digits(field(reply, "estimate"), means.mean(), 11, 1)
    values = predict(model=reply["model"], columns={"t": columns["t"]})["predictions"]["value"]
    assert_digits(values, means.transform("mean"), 11, 1)


@pytest.mark.parametrize(("argument", "zone"), [("", "UTC"), (', tz="Asia/Tokyo"', "Asia/Tokyo")])
def test_a_weekday_is_compared_with_its_name(argument, zone):
    times, columns = readings()
    reply = fit(columns=columns, formula=f'y ~ I(weekday(t{argument}) == "Sun")')
    sunday = times.tz_convert(zone).day_of_week == 6
    assert_digits(field(reply, "estimate"), np.polyfit(sunday * 1.0, columns["y"], 1)[::-1], 11)


@pytest.mark.parametrize(
    ("term", "named"),
    [('hour(t, tz="Europe/Olso")', "time zone"), ('I(weekday(t) == "Sunday")', "Sun")],
)
def test_a_misspelt_zone_or_day_is_refused(term, named):
    assert named in refusal(columns=readings()[1], formula=f"y ~ {term}").detail


def test_rows_of_no_weight_are_predicted_and_scored():
    old, new = table().assign(w=np.resize([1, 2, 0], 40)), table(1, 8).assign(w=[0, 1, 2, 0] * 2)
    model = fit(columns=old.to_dict("list"), formula="y ~ x", weights="w", include="model")["model"]
    reply = predict(model=model, columns=new.to_dict("list"))
    wanted = np.polyval(np.polyfit(old.x, old.y, 1, w=np.sqrt(old.w)), new.x)
    assert_digits(reply["predictions"]["value"], wanted, 11)
    assert [end is None for end in reply["predictions"]["pi_upper"]] == (new.w == 0).tolist()
    assert reply["score"]["n"] == 8
    assert_digits(reply["score"]["rmse"], np.sqrt(np.mean((new.y - wanted) ** 2)), 11)


@pytest.mark.parametrize(
    ("first", "second", "warns"),
    [
        ("0 + x", "x", True),
        ("x + offset(z)", "x + z", True),
        ("x + offset(z)", "x + g + offset(z)", False),
        ("0 + g", "g + x", False),
        ("0 + x", "0 + x + z", False),
    ],
)
def test_r_squared_of_different_totals_is_called_not_comparable(first, second, warns):
    reply = compare(columns=table().to_dict("list"), formulas=[f"y ~ {first}", f"y ~ {second}"])
    assert ("not_comparable" in codes(reply)) is warns


@pytest.mark.parametrize("origin", [0, 1000])
def test_in_type_2_a_power_is_tested_without_the_higher_ones(origin):
    frame = table()
    columns = frame.assign(x=frame.x + origin).to_dict("list")
    rows = fit(columns=columns, formula="y ~ poly(x, 2) * g", include="anova", anova_type=2)[
        "anova"
    ]

    def added(term, others):
        smaller, larger = (smf.ols(f"y ~ {t}", frame).fit() for t in (others, f"{others} + {term}"))
        return smaller.ssr - larger.ssr

    wanted = [
        added("x", "g"),
        added("I(x**2)", "x * g"),
        added("g", "x + I(x**2)"),
        added("x:g", "x + I(x**2) + g"),
        added("I(x**2):g", "x * g + I(x**2)"),
    ]
    assert_digits([row["sum_sq"] for row in rows[:-1]], wanted, 7)


def test_a_lazy_frame_is_refused_with_a_remedy_that_works():
    frame = table()
    lazy = pl.LazyFrame(frame.to_dict("list")).filter(pl.col("x") > 2)
    theirs = smf.ols("y ~ g + x", frame[frame.x > 2]).fit()
    assert ".collect()" in refusal(gramfit.fit, lazy, formula="y ~ g + x").detail
    reply = gramfit.fit(lazy.collect(), formula="y ~ g + x", include=["model"])
    assert_digits(field(reply, "estimate"), theirs.params, 10)
    assert ".collect()" in refusal(gramfit.predict, reply["model"], lazy).detail
    values = gramfit.predict(reply["model"], lazy.collect())["predictions"]["value"]
    assert_digits(values, theirs.fittedvalues, 10)
