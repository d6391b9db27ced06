"""Curves, dates, ridge, matrices and reading back."""

from datetime import date, datetime, timedelta

import numpy as np
import pytest

from tests.support.calls import codes, field, fit
from tests.support.digits import assert_digits, assert_same

X = np.arange(1.0, 21)
NOISE = np.random.default_rng(3).normal(0, 0.1, 20)
Y = 3 + 0.5 * X + NOISE


@pytest.mark.parametrize(
    ("curve", "of_x", "of_y", "back"),
    [
        ("exponential", np.array, np.log, np.exp),
        ("power", np.log, np.log, np.exp),
        ("logarithmic", np.log, np.array, np.array),
    ],
)
def test_a_curve_is_reported_in_the_callers_units(curve, of_x, of_y, back):
    b, a = np.polyfit(of_x(X), of_y(Y), 1)
    reply = fit(x=X, y=Y, curve=curve, predict_at=[30])
    assert_digits(list(reply["curve"].values()), [back(a), b], 12)
    assert_digits(reply["predictions"]["value"], [back(a + b * of_x(30))], 12)
    assert reply["predictions"]["extrapolated"] == [True]
    if of_y is np.log:
        lift = np.exp(reply["statistics"]["residual_std_error"] ** 2 / 2)
        assert_digits(reply["predictions"]["mean"], [reply["predictions"]["value"][0] * lift], 13)


@pytest.mark.parametrize(("unit", "per_day"), [("day", 1), ("hour", 24), ("second", 86400)])
def test_dates_count_from_1970(unit, per_day):
    days = [str(date(1970, 1, 1) + timedelta(20_000 + day)) for day in X]
    dated, plain = fit(x=days, y=Y, time_unit=unit), fit(x=(20_000 + X) * per_day, y=Y)
    assert_same(dated["coefficients"], plain["coefficients"], 13)


def test_milliseconds_and_offsets_are_kept_exactly():
    times = [f"2026-05-01T14:00:00.{int(step):03}+02:00" for step in X]
    reply = fit(x=times, y=Y, predict_at=["2026-05-01T12:00:00.010Z"])
    slope, intercept = np.polyfit(X, Y, 1)
    assert_digits(field(reply, "estimate")[1], slope * 86_400_000, 12)
    assert_digits(reply["predictions"]["value"], [intercept + 10 * slope], 12)


def test_ridge_leaves_the_intercept_unpenalised():
    x = np.column_stack([X, X + NOISE, 2 * X])
    design = np.column_stack([np.ones(20), x])
    wanted = np.linalg.solve(design.T @ design + np.diag([0, 5, 5, 5]), design.T @ Y)
    reply = fit(x=x, y=Y, ridge=5)
    assert_digits(field(reply, "estimate"), wanted, 10)
    assert_digits(reply["statistics"]["r_squared"], 1 - np.var(Y - design @ wanted) / np.var(Y), 11)
    assert set(field(reply, "p_value")) == {None}


def test_the_matrices():
    x, weights = np.column_stack([X, NOISE]), X % 3 + 1
    design = np.column_stack([np.ones(20), x])
    reply = fit(x=x, y=Y, weights=weights, include=["normal_equations", "correlation"])
    assert_digits(reply["normal_equations"]["xtx"], design.T * weights @ design, 13)
    assert_digits(reply["normal_equations"]["xty"], design.T * weights @ Y, 13)
    covariance = np.cov([*x.T, Y], aweights=weights)
    spreads = np.sqrt(covariance.diagonal())
    assert_digits(reply["correlation"]["matrix"], covariance / np.outer(spreads, spreads), 12)


@pytest.mark.parametrize("errors", ["classical", "HC3"])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ 0 + x", "log(y) ~ log(x)", "I(1/y) ~ sqrt(x)"])
def test_reading_back_inverts_the_prediction_interval(formula, errors):
    request = {"x": X, "y": Y, "formula": formula, "standard_errors": errors}
    found = fit(**request, solve_for=[8])["solutions"]
    at = fit(**request, predict_at=found["x"] + found["lower"] + found["upper"])["predictions"]
    assert_digits([at["value"][0], at["pi_upper"][1], at["pi_lower"][2]], [8, 8, 8], 11)


def test_reading_back_gives_a_date():
    days = [str(date(2026, 1, int(day))) for day in X]
    slope, intercept = np.polyfit(X, Y, 1)
    [found] = fit(x=days, y=Y, solve_for=[20])["solutions"]["x"]
    wanted = datetime(2025, 12, 31) + timedelta((20 - intercept) / slope)
    assert abs(datetime.fromisoformat(found.removesuffix("Z")) - wanted) < timedelta(seconds=1e-3)


def test_a_slope_that_may_be_zero_has_an_unbounded_interval():
    reply = fit(x=X, y=NOISE, solve_for=[1])
    assert (reply["solutions"]["lower"], reply["solutions"]["upper"]) == ([None], [None])
    assert codes(reply) == ["undefined"]


def test_a_new_observation_needs_its_weight():
    reply = fit(x=X, y=Y, weights=X, predict_at=[4])
    assert (reply["predictions"]["pi_lower"], codes(reply)) == ([None], ["weight_needed"])


def test_residuals_line_up_with_the_input():
    y, weights = [None, *Y[1:].tolist()], [1] * 19 + [0]
    reply = fit(x=X, y=y, weights=weights, include=["residuals"])
    inner = fit(x=X[1:-1], y=Y[1:-1], include=["residuals"])
    assert_digits(reply["residuals"]["residual"], [None, *inner["residuals"]["residual"], None], 13)
    assert (reply["statistics"]["n"], reply["statistics"]["n_dropped"]) == (18, 1)


@pytest.mark.parametrize("model", [{"degree": 2, "predict_at": [3, 40]}, {"solve_for": [5]}])
def test_asking_for_more_changes_nothing_else(model):
    plain, more = fit(x=X, y=Y, **model), fit(x=X, y=Y, **model, include=["covariance"])
    del more["covariance"]
    assert plain == more


def test_no_two_terms_share_a_name():
    x, other, y = np.random.default_rng(9).normal(size=(3, 24))
    include = ["diagnostics", "anova"]
    reply = fit(columns={"x": x, "x^2": other, "y": y}, formula="y ~ x^2 + `x^2`", include=include)
    assert list(reply["diagnostics"]["vif"]) == field(reply, "term")[1:] == ["x^2", "`x^2`"]
    reply = fit(x=[1, 2, 3] * 8, y=y, formula="y ~ x + C(x)", include=include)
    assert [row["term"] for row in reply["anova"]] == ["x", "C(x)", "residuals"]


@pytest.mark.parametrize(
    "options",
    [
        {"y": [2] * 5, "intercept": False, "include": ["correlation"]},
        {"y": [2, 1, 5, 4, 9], "weights": [1, 1, 0, 1, 1], "include": ["residuals"]},
    ],
)
def test_a_null_has_a_warning(options):
    assert codes(fit(x=[1, 2, 3, 4, 5], **options)) == ["undefined"]
