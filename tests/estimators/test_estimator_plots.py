"""The pictures of iterated fits, against other libraries' numbers."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize

import gramfit
from tests.estimators.test_interfaces import (
    CURVES,
    FAMILIES,
    each_estimator,
    options_of,
    reference,
    sample,
)
from tests.plots.test_plots import drawn
from tests.support.calls import refusal
from tests.support.digits import assert_digits


def artists_of(kind, /, **options):
    return drawn(columns=sample(kind).to_dict("list"), **options_of(kind), **options)


def panels_of(kind):
    """The points of the four panels of residuals."""
    panels = artists_of(kind, kind="residuals")["trend"].get_figure().axes
    return [
        next(line for line in axes.lines if line.get_gid() == "points-0").get_data()
        for axes in panels
    ]


def ticks_of(axes):
    return {label.get_text(): label.get_position()[0] for label in axes.get_xticklabels()}


def doses():
    dose = np.repeat([0, 0.01, 0.1, 0.3, 1, 3, 10, 100], 3)
    noise = np.random.default_rng(4).normal(0, 2, len(dose))
    return {"dose": dose, "response": 5 + 90 * dose**1.2 / (dose**1.2 + 0.8**1.2) + noise}


@each_estimator
@pytest.mark.parametrize("scale", ["linear", "log"])
def test_the_curve_and_the_points_are_on_the_targets_scale(kind, scale):
    frame, artists = sample(kind), artists_of(kind, x_scale=scale)
    (x, line), (at, y) = artists["fit-0"].get_data(), artists["points-0"].get_data()
    if scale == "log":
        x, at = 10**x, 10**at
    assert_digits([at, y], [frame.x, frame.y], 13)
    assert_digits(x[[0, -1]], [frame.x.min(), frame.x.max()], 13)
    assert_digits(line, reference(kind, frame)[1](x), 5)


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_familys_band_goes_through_the_link(kind):
    frame, artists = sample(kind), artists_of(kind)
    x, corners = artists["fit-0"].get_xdata(), artists["confidence-0"].get_paths()[0].vertices
    theirs = sm.GLM(frame.y, sm.add_constant(frame.x), FAMILIES[kind])
    theirs = theirs.fit(tol=1e-12, tol_criterion="params", use_t=kind == "gamma")
    linear = theirs.t_test(sm.add_constant(x)).conf_int()
    ends = [corners[corners[:, 0] == value, 1] for value in x]
    assert_digits([(min(e), max(e)) for e in ends], FAMILIES[kind].link.inverse(linear), 6)
    assert "prediction-0" not in artists


def test_a_target_of_two_labels_is_drawn_as_0_and_1():
    frame = sample("logit")
    columns = {"x": frame.x.tolist(), "y": np.where(frame.y, "yes", "no").tolist()}
    artists = drawn(columns=columns, formula="y ~ x", family="binomial")
    assert artists["points-0"].get_ydata().tolist() == frame.y.tolist()
    x, line = artists["fit-0"].get_data()
    assert_digits(line, reference("logit", frame)[1](x), 7)


def test_several_predictors_are_drawn_against_the_fitted_means():
    frame = sample("poisson").assign(days=np.random.default_rng(1).uniform(1, 2, 122))
    formula = "y ~ x + offset(log(days))"
    points = drawn(columns=frame.to_dict("list"), formula=formula, family="poisson")["points-0"]
    theirs = sm.GLM(frame.y, sm.add_constant(frame.x), FAMILIES["poisson"], exposure=frame.days)
    assert_digits(points.get_data(), [theirs.fit(tol=1e-12).mu, frame.y], 7)


def test_a_dose_of_0_is_set_apart_on_the_logarithmic_axis():
    columns = doses()
    dose, response = columns.values()
    artists = drawn(columns=columns, target="response", curve="logistic4")
    (at, y), (x, line) = artists["points-0"].get_data(), artists["fit-0"].get_data()
    axes = artists["fit-0"].axes
    ticks = ticks_of(axes)
    assert y.tolist() == response.tolist()
    assert at[:3].tolist() == [ticks.pop("0")] * 3
    assert axes.get_xlim()[0] < at[0] < -2
    assert_digits(10 ** at[3:], dose[3:], 13)
    assert ticks == pytest.approx({"0.01": -2, "0.1": -1, "1": 0, "10": 1, "100": 2})
    curve = CURVES["logistic4"][0]
    found = optimize.curve_fit(curve, np.maximum(dose, 1e-30), response, [5, 95, 1, 1], ftol=1e-13)
    assert_digits(line, curve(10**x, *found[0]), 5)


@pytest.mark.parametrize("formula", ["y ~ below", "y ~ x + below"])
def test_a_logarithmic_axis_needs_one_predictor_that_is_not_negative(formula):
    columns = sample("poisson").assign(below=lambda f: np.cos(f.x)).to_dict("list")
    error = refusal(drawn, columns=columns, formula=formula, family="poisson", x_scale="log")
    assert error.place == {"option": "x_scale"}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_familys_residuals_are_those_of_its_deviance(name):
    frame = sample(name)
    theirs = sm.GLM(frame.y, sm.add_constant(frame.x), FAMILIES[name])
    theirs = theirs.fit(tol=1e-12, tol_criterion="params")
    plain, normal, _, leverage = panels_of(name)
    hat = theirs.get_hat_matrix_diag(observed=False)
    standardised = theirs.resid_deviance / np.sqrt(theirs.scale * (1 - hat))
    assert_digits(plain, [theirs.mu, theirs.resid_deviance], 6, 0.01)
    assert_digits(leverage, [hat, standardised], 6, 0.01)
    assert_digits(normal[1], np.sort(standardised), 6, 0.01)


@pytest.mark.parametrize("name", ["huber", "quantile", *CURVES])
def test_other_residuals_are_the_target_less_the_curve(name):
    frame = sample(name)
    fitted = reference(name, frame)[1](frame.x)
    plain, *others = panels_of(name)
    assert_digits(plain, [fitted, frame.y - fitted], 5, 1)
    assert [np.isfinite(points).sum() for points in others] == [2 * len(frame)] * 3


@each_estimator
def test_the_coefficients_are_drawn(kind):
    estimates = reference(kind, sample(kind))[0]
    shown = drawn(columns=sample(kind).to_dict("list"), **options_of(kind), kind="coefficients")
    assert_digits(shown["estimates"].get_xdata(), estimates, 6)


def test_a_dose_response_is_rendered():
    picture = gramfit.plot(pd.DataFrame(doses()), target="response", curve="logistic4")
    assert b">0.01<" in picture
