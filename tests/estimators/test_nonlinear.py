"""Nonlinear fits, against SciPy, linear fits and complex-step derivatives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from gramfit.errors import GramfitError
from tests.stats.test_against_statsmodels import seeds, table
from tests.support.calls import codes, field, fit, groups, predict, refusal
from tests.support.digits import assert_digits, assert_same

CURVES = {
    "logistic4": lambda x, bottom, top, ec50, hill: (
        bottom + (top - bottom) / (1 + (ec50 / x) ** hill)
    ),
    "michaelis_menten": lambda x, vmax, km: vmax * x / (km + x),
    "plateau": lambda x, plateau, initial, rate: plateau + (initial - plateau) * np.exp(-rate * x),
    "growth": lambda x, limit, midpoint, rate: limit / (1 + np.exp(-rate * (x - midpoint))),
    "sinusoid": lambda x, mean, size, period, phase: (
        mean + size * np.sin(2 * np.pi * x / period + phase)
    ),
}


def drawn_curve(name, rng):
    """In units of 1: x, y and the true parameters."""
    rows, draw, sign = rng.integers(12, 60), rng.uniform, rng.choice([-1, 1])
    x = np.linspace(0, 10, rows) if rng.random() < 0.5 else np.sort(draw(0, 10, rows))
    if name == "logistic4":
        x, truth = (
            10 ** (x * 0.4 - 2),
            [draw(-1, 1), draw(2, 4), 10 ** draw(-1, 1), sign * draw(0.7, 2.5)],
        )
    elif name == "michaelis_menten":
        truth = [sign * draw(1, 5), 10 ** draw(-0.7, 0.8)]
    elif name == "plateau":
        truth = [level := draw(-2, 2), level + sign * draw(1, 4), 10 ** draw(-0.7, 0.2)]
    elif name == "growth":
        truth = [draw(1, 5), draw(2, 8), sign * draw(0.5, 2.5)]
    else:
        truth = [draw(-2, 2), draw(1, 3), 10 / draw(0.8, rows / 5), draw(-3, 3)]
    clean = CURVES[name](x, *truth)
    return x, clean + rng.normal(0, np.ptp(clean) * 10 ** draw(-3, -1.2), rows), truth


def share_reached(name, seed, count):
    """Fails on any answer that is worse than SciPy's from the true values."""
    rng, reached = np.random.default_rng(seed), 0
    for _ in range(count):
        x, y, truth = drawn_curve(name, rng)
        with np.errstate(all="ignore"):
            best = optimize.least_squares(
                lambda p, x, y: CURVES[name](x, *p) - y,
                truth,
                args=(x, y),
                method="lm",
                xtol=1e-14,
                ftol=1e-14,
            )
        x_unit, y_unit = 10 ** rng.uniform(-6, 6, 2)
        try:
            reply = fit(x=x * x_unit, y=y * y_unit, curve=name)
        except GramfitError as error:
            assert error.code == "not_converged"  # noqa: PT017
            continue
        found = CURVES[name](x * x_unit, *field(reply, "estimate")) / y_unit
        assert np.sum((found - y) ** 2) <= 2 * best.cost * (1 + 1e-7)
        reached += 1
    return reached / count


@pytest.mark.parametrize("name", CURVES)
def test_a_curve_finds_the_best_fit_over_twelve_orders_of_scale(name):
    assert share_reached(name, 0, 300) >= 0.99


FUNCTIONS = [
    ("p*exp(q*a) + r", lambda f, p, q, r: p * np.exp(q * f.a) + r),
    ("p*c^q - r/c", lambda f, p, q, r: p * f.c**q - r / f.c),
    (
        "log(p + c, 3) + sqrt(q + w)*atan(r*b)",
        lambda f, p, q, r: np.log(p + f.c) / np.log(3) + np.sqrt(q + f.w) * np.arctan(r * f.b),
    ),
    (
        'p*sin(q*a) + tan(r)*(g == "q")',
        lambda f, p, q, r: p * np.sin(q * f.a) + np.tan(r) * (f.g == "q"),
    ),
    ("p + q*pmax(a - r, 0)*(a > r)", lambda f, p, q, r: p + q * (f.a - r) * (f.a > np.real(r))),
]


@given(st.sampled_from(FUNCTIONS), seeds, st.booleans())
def test_the_score_and_the_errors(function, seed, weighted):
    (text, model), frame, truth = function, table(seed), np.array([2.0, 0.6, 0.4])
    frame["y"] = model(frame, *truth) + np.random.default_rng(seed).normal(0, 1e-3, 90)
    options = {
        "start": {"p": 1.8, "q": 0.5, "r": 0.41},
        "weights": "w" if weighted else None,
        "new_weights": 1,
    }
    reply = fit(
        columns=frame.to_dict("list"),
        formula=f"y ~ {text}",
        predict_at=frame[:4].to_dict("list"),
        **options,
    )
    found, weights = (
        np.array(field(reply, "estimate")),
        frame.w.to_numpy() if weighted else np.ones(90),
    )
    slopes = np.array(
        [np.imag(model(frame, *(found + 1e-30j * unit))) / 1e-30 for unit in np.eye(3)]
    )
    residuals = (frame.y - model(frame, *found)).to_numpy()
    bread = np.linalg.inv(slopes * weights @ slopes.T)
    covariance = bread * (weights @ residuals**2) / 87
    assert_digits(field(reply, "std_error"), errors := np.sqrt(covariance.diagonal()), 9)
    assert_digits(bread @ slopes @ (weights * residuals), np.zeros(3), 9, errors)
    reach = stats.t.ppf(0.975, 87) * np.sqrt((slopes.T @ covariance @ slopes).diagonal()[:4])
    assert_digits(reply["predictions"]["ci_upper"], model(frame, *found)[:4] + reach, 10, 1)


@pytest.mark.parametrize(
    "errors", [{}, {"standard_errors": "HC3"}, {"standard_errors": "cluster", "cluster": "site"}]
)
def test_a_linear_formula_is_the_linear_fit(errors):
    options = {
        "columns": table(1).assign(c=lambda f: f.c.round()).to_dict("list"),
        "predict_at": [2.5],
        "solve_for": [0],
        **errors,
    }
    options |= {"include": ["residuals", "lack_of_fit", "covariance"]}
    linear = fit(formula="y ~ c", tests=["intercept = c + 1"], **options)
    curve = fit(formula="y ~ p + q*c", start={"p": 0, "q": 0}, tests=["p = q + 1"], **options)
    for name in ("estimate", "std_error", "p_value"):
        assert_digits(field(curve, name), field(linear, name), 10)
    for section in ("predictions", "residuals", "lack_of_fit"):
        assert_same(curve[section], linear[section], 10)
    assert_digits(curve["tests"][0]["f"], linear["tests"][0]["f"], 10)
    for name in ("r_squared", "aic"):
        assert_digits(curve["statistics"][name], linear["statistics"][name], 10)


@given(st.sampled_from(["growth", "sinusoid"]), seeds, st.integers(-100, 100))
def test_a_shift_or_a_unit_changes_nothing_else(name, seed, power):
    x, y, _ = drawn_curve(name, np.random.default_rng(seed))
    x = np.round(x * 4096)
    plain = fit(x=x, y=y, curve=name, predict_at=x[:3])
    moved = fit(x=x + 1.7e9, y=y * 2.0**power, curve=name, predict_at=x[:3] + 1.7e9)
    assert_digits(
        np.ldexp(moved["predictions"]["ci_upper"], -power), plain["predictions"]["ci_upper"], 8, 1
    )
    assert_digits(field(moved, "t_value")[2], field(plain, "t_value")[2], 7)


def test_a_parameter_that_the_data_cannot_determine_is_named():
    reply = fit(x=[1, 2, 3, 4], y=[2.1, 3.9, 6.2, 7.8], formula="y ~ p*q*x", start={"p": 1, "q": 1})
    assert (reply["conditioning"]["not_identified"], codes(reply)) == (
        ["p", "q"],
        ["rank_deficient"],
    )


@pytest.mark.parametrize(
    "options",
    [
        {"y": [1, 2, 3, 4, 5, 6], "curve": "michaelis_menten"},
        {"y": [1, 2, 3, 4, 5, 6], "curve": "plateau"},
        {
            "y": [1.1, 2, 4.1, 8, 16.5, 34],
            "formula": "y ~ p/(1 + exp(q - x*r))",
            "start": {"p": 1, "q": -900, "r": 1},
        },
        {
            "y": [5, -0.1, -0.1, -0.2, -0.1, -0.1],
            "formula": "y ~ p*exp(-q*x)",
            "start": {"p": 5, "q": 1},
        },
    ],
)
def test_an_answer_that_has_not_converged_is_refused(options):
    assert refusal(x=[1, 2, 3, 4, 5, 6], **options).code == "not_converged"


DOSES = np.repeat([0, *np.geomspace(0.01, 100, 7)], 3)


def plate(seed):
    rng = np.random.default_rng(seed)
    return 100 - 95 * DOSES / (DOSES + rng.uniform(0.3, 3)) + rng.normal(0, 2, len(DOSES))


def test_a_concentration_is_read_back_also_from_a_saved_model():
    reply = fit(x=DOSES, y=plate(0), curve="logistic4", solve_for=[50, 200], include=["model"])
    found = predict(model=reply["model"], solve_for=[50, 200])["solutions"]
    assert (found, found["x"][1]) == (reply["solutions"], None)
    at = predict(
        model=reply["model"], predict_at=[found[end][0] for end in ("x", "lower", "upper")]
    )["predictions"]
    assert_digits([at["value"][0], at["pi_lower"][1], at["pi_upper"][2]], [50] * 3, 11)
    assert field(reply, "estimate")[3] < 0


@pytest.mark.parametrize(
    "options",
    [
        {"curve": "logistic4"},
        {"formula": "y ~ p - q*x/(r + x)", "start": {"p": 90, "q": 90, "r": 1}, "weights": "1/y^2"},
    ],
)
def test_each_group_is_its_own_fit(options, monkeypatch):
    monkeypatch.setattr("gramfit.service.curves._ROWS_AT_A_TIME", 60)
    plates = np.array([plate(seed) for seed in range(9)])
    plates[2, 5], plates[4], plates[6] = np.nan, DOSES + 1, np.nan
    columns = {
        "x": np.repeat(DOSES, 9),
        "y": plates.T.ravel(),
        "g": np.tile(np.arange(9), len(DOSES)),
    }
    for group, y in zip(
        groups(columns=columns, group_by="g", **options)["groups"], plates, strict=True
    ):
        if "error" in group:
            assert group["error"]["code"] == refusal(x=DOSES, y=y, **options).code
            continue
        alone = fit(x=DOSES, y=y, **options)
        assert codes(group["fit"]) == codes(alone)
        for section in ("coefficients", "statistics", "conditioning", "equation"):
            assert_same(group["fit"][section], alone[section], 10)
