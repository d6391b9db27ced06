"""Penalties and bounds, against their optimality conditions in exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from tests.estimators.test_absorbed import of
from tests.stats.test_against_statsmodels import seeds, table
from tests.support.calls import codes, field, fit, groups, merge, predict, refusal, update
from tests.support.digits import assert_digits, assert_same
from tests.support.exact import dot, inverse


def drawn(seed, rows, columns):
    """The columns are correlated, and of many scales and offsets."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) * rng.choice([0, 3])
    y = x[:, :2] @ [2, -1] + rng.normal(size=rows)
    x = (x + rng.choice([0, 0, 1e9], columns)) * 10.0 ** rng.integers(-3, 4, columns)
    return x, y, rng.uniform(0.5, 3, rows)


def assert_optimal(x, y, w, reply, penalty=0.0, l1_ratio=1.0, standardize=True, bounds=None):
    """Solve exactly for the reply's free terms, and check that no other would gain by moving."""
    ours, w, y = field(reply, "estimate"), [*map(Fraction, w)], [*map(Fraction, y)]
    columns = [[Fraction(1)] * len(y), *([*map(Fraction, own)] for own in x.T)]
    shared = [[v * weight / sum(w) for v, weight in zip(own, w, strict=True)] for own in columns]
    variances = [dot(s, own) - sum(s) ** 2 for s, own in zip(shared, columns, strict=True)]
    scales = [Fraction(float(v) ** 0.5 if standardize else j > 0) for j, v in enumerate(variances)]
    lasso = [Fraction(penalty * l1_ratio) * scale for scale in scales]
    ridge = [Fraction(penalty * (1 - l1_ratio)) * scale**2 for scale in scales]
    ends = [(None, None), *(bounds or [(None, None)] * x.shape[1])]
    free = [j for j, b in enumerate(ours) if b not in ends[j] and (b or not lasso[j])]
    beta = [Fraction(0 if j in free else b) for j, b in enumerate(ours)]

    def slopes():
        residuals = [own - dot(row, beta) for own, *row in zip(y, *columns, strict=True)]
        return [dot(s, residuals) - r * b for s, r, b in zip(shared, ridge, beta, strict=True)]

    gram = [[dot(shared[j], columns[k]) + ridge[j] * (j == k) for k in free] for j in free]
    start = slopes()
    right = [start[j] - lasso[j] * int(np.sign(ours[j])) for j in free]
    for j, row in zip(free, inverse(gram), strict=True):
        beta[j] = dot(row, right)
    assert_digits(ours, [*map(float, beta)], 10)
    for j, slope in enumerate(slopes()):
        lower, upper = ends[j]
        assert lower is None or beta[j] >= lower
        assert upper is None or beta[j] <= upper
        for way, end in ((1, upper), (-1, lower)) if j not in free else ():
            sign = int(np.sign(ours[j])) or way
            assert ours[j] == end or way * (slope - sign * lasso[j]) <= 1e-10 * lasso[j]


@given(
    seeds,
    st.sampled_from([(30, 5), (7, 12)]),
    st.sampled_from([0.003, 0.1, 1.0]),
    st.sampled_from([1.0, 1.0, 0.5, 0.0]),
    st.booleans(),
    st.booleans(),
)
def test_a_penalised_fit_is_optimal(seed, shape, penalty, l1_ratio, standardize, positive):
    x, y, w = drawn(seed, *shape)
    options = {"penalty": penalty, "l1_ratio": l1_ratio, "standardize": standardize}
    reply = fit(x=x, y=y, weights=w, bounds={"*": [0, None]} if positive else None, **options)
    assert_optimal(x, y, w, reply, **options, bounds=[(0, None)] * shape[1] * positive)
    assert set(field(reply, "std_error")) == {None}


@given(
    seeds,
    st.lists(
        st.sampled_from([(0, None), (None, 0), (-0.5, 0.25), (1, 2), (3, 3), (None, None)]),
        min_size=5,
        max_size=5,
    ),
)
def test_a_bounded_fit_is_optimal(seed, bounds):
    x, y, w = drawn(seed, 25, 5)
    reply = fit(x=x, y=y, weights=w, bounds={f"x{j + 1}": own for j, own in enumerate(bounds)})
    assert_optimal(x, y, w, reply, bounds=bounds)


@pytest.mark.parametrize("errors", ["classical", "HC3"])
def test_the_errors_of_a_bounded_fit_take_the_bound_as_known(errors):
    frame, options = table(0), {"standard_errors": errors, "predict_at": [{"a": 1, "b": 2, "c": 3}]}
    ours = of(frame, "y ~ a + b + c", bounds={"b": [0.25, None]}, **options)
    held = of(frame, "y ~ a + offset(0.25 * b) + c", **options)
    assert ours["coefficients"].pop(2) == {"term": "b", "estimate": 0.25} | dict.fromkeys(
        ("std_error", "t_value", "p_value", "ci_lower", "ci_upper")
    )
    assert_same(ours["coefficients"], held["coefficients"], 11)
    assert_same(ours["predictions"], held["predictions"], 11)
    assert codes(ours) == ["at_bound"]


def test_a_bound_that_is_not_reached_changes_nothing():
    assert of(table(0), "y ~ a + g", bounds={"g": [-9, 9]}) == of(
        table(0), "y ~ a + g", include=[], ridge=0
    )


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_cross_validation_equals_refitting(family):
    frame = table(1).assign(fold=np.arange(90) % 4)
    y = {"gaussian": frame.y, "binomial": 1.0 * (frame.y > 0), "poisson": frame.y.abs().round()}
    frame, options = frame.assign(y=y[family]), {"family": family, "l1_ratio": 0.7, "weights": "w"}
    formula = "y ~ a + b + c + g"
    reply = of(frame, formula, penalty="cv", folds=4, **options)
    path = reply["penalty"]["path"]
    assert (path["nonzero"][0], path["nonzero"][1] > 0) == (0, True)
    assert_digits(path["penalty"], path["penalty"][0] * np.geomspace(1, 1e-3, 100), 13)
    assert reply["penalty"]["value"] == path["penalty"][np.argmin(path["cv_error"])]
    for at in (0, 30, 99):
        total = 0.0
        for _, own in frame.groupby("fold"):
            rows = own[["a", "b", "c", "g"]].to_dict("records")
            found = of(
                frame.drop(own.index),
                formula,
                penalty=path["penalty"][at],
                predict_at=rows,
                **options,
            )
            mean = np.array(found["predictions"]["value"])
            deviance = 2 * special.kl_div(own.y, mean)
            if family == "binomial":
                deviance += 2 * special.kl_div(1 - own.y, 1 - mean)
            total += own.w @ ((own.y - mean) ** 2 if family == "gaussian" else deviance)
        assert_digits(
            path["cv_error"][at], total / frame.w.sum(), 11 if family == "gaussian" else 7
        )
    again = of(frame, formula, penalty=reply["penalty"]["value"], **options)
    assert_digits(field(reply, "estimate"), field(again, "estimate"), 10)
    assert_same(
        of(frame, formula, penalty="cv", folds="fold", **options)["penalty"], reply["penalty"], 7
    )


@given(
    seeds,
    st.sampled_from(["binomial", "poisson", "gamma"]),
    st.sampled_from([(60, 4), (15, 25)]),
    st.sampled_from([1.0, 0.4]),
)
def test_a_penalised_family_has_a_score_that_balances_the_penalty(seed, family, shape, l1_ratio):
    rng = np.random.default_rng(seed)
    x, w = rng.normal(3, 2, shape), rng.uniform(1, 2, shape[0])
    y = np.exp(x[:, 0] / 4 + rng.normal(0, 0.5, len(x)))
    y = {"binomial": 1.0 * (y > np.median(y)), "poisson": y.round(), "gamma": y}[family]
    reply = fit(
        x=x, y=y, weights=w, family=family, penalty=0.02, l1_ratio=l1_ratio, include=["model"]
    )
    intercept, *slopes = field(reply, "estimate")
    mean = (special.expit if family == "binomial" else np.exp)(intercept + x @ slopes)
    scores = w * (y - mean) / (mean if family == "gamma" else 1) / w.sum()
    scales = np.sqrt(np.cov(x.T, aweights=w, ddof=0).diagonal())
    left = scores @ x / scales / 0.02 - (1 - l1_ratio) * scales * slopes
    assert abs(scores.sum()) < 1e-12
    wanted = np.where(slopes, np.sign(slopes) * l1_ratio, np.clip(left, -l1_ratio, l1_ratio))
    assert_digits(left, wanted, 10, 1.0)
    assert_digits(predict(model=reply["model"], predict_at=x)["predictions"]["value"], mean, 11)


@pytest.mark.parametrize(
    "options", [{"penalty": 0.1, "l1_ratio": 0.5}, {"bounds": {"*": [0, None]}}]
)
def test_the_sums_are_enough_to_update_and_merge(options):
    frame, formula = table(2), "y ~ a + b + g"
    whole = of(frame, formula, predict_at=[[1, 2, "q"]], **options)
    first, second = (
        of(p, formula, include=["model"], **options)["model"] for p in (frame[:40], frame[40:])
    )
    for found in (
        merge(models=[first, second]),
        update(model=first, columns=frame[40:].to_dict("list")),
    ):
        assert_same(found["coefficients"], whole["coefficients"], 11)
        again = predict(model=found["model"], predict_at=[[1, 2, "q"]])
        assert_same(again["predictions"], whole["predictions"], 11)


def test_a_model_keeps_the_penalty_that_was_chosen():
    reply = of(table(3), "y ~ a + b + c", penalty="cv", include=["model"], predict_at=[[1, 2, 3]])
    assert reply["model"]["specification"]["penalty"] == reply["penalty"]["value"]
    assert_same(
        predict(model=reply["model"], predict_at=[[1, 2, 3]])["predictions"], reply["predictions"]
    )
    error = refusal(update, model=reply["model"], columns=table(4).to_dict("list"), penalty="cv")
    assert error.place["option"] == "penalty"


def test_twins_and_constants_share_no_more_than_one_would_have():
    frame = table(5).assign(twin=lambda f: f.a, flat=7.0)
    alone, both = (
        of(frame, "y ~ a + b", penalty=0.1),
        of(frame, "y ~ a + b + twin + flat", penalty=0.1),
    )
    intercept, a, b, twin, flat = field(both, "estimate")
    assert "flat" not in both["equation"]
    assert_digits([intercept, a + twin, b, flat], [*field(alone, "estimate"), 0], 12)


@pytest.mark.parametrize(
    ("options", "option"),
    [
        ({"penalty": 1, "ridge": 1}, "ridge"),
        ({"penalty": 1, "loss": "huber"}, "loss"),
        ({"penalty": -1}, "penalty"),
        ({"penalty": 0, "family": "gamma"}, "penalty"),
        ({"penalty": 1, "folds": 5}, "folds"),
        ({"penalty": 1, "standard_errors": "HC1"}, "standard_errors"),
        ({"l1_ratio": 0.5}, "l1_ratio"),
        ({"bounds": {"nothing": [0, 1]}}, "bounds"),
        ({"bounds": {"a": [1, 0]}}, "bounds"),
        ({"bounds": {"a": [0, 1]}, "family": "poisson"}, "family"),
    ],
)
def test_what_does_not_combine_is_refused_by_name(options, option):
    assert refusal(of, table(6), "y ~ a + b", **options).place["option"] == option


def test_a_fit_that_is_worse_than_the_mean_has_its_equation():
    assert (
        fit(x=[1, 2, 3, 4, 5], y=[1, 2, 3, 4, 6], bounds={"x": [5, 6]})["equation"]
        == "y = -11.8 + 5*x"
    )


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_an_intercept_that_is_not_finite_is_refused(family):
    error = refusal(of, table(7), "I(c > 99) ~ a", family=family, penalty=0.01)
    assert error.code == "not_converged"


@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_cross_validation_reaches_a_clear_signal(l1_ratio):
    frame = table(8, 900)
    reply = of(frame, "y ~ a + b", penalty="cv", l1_ratio=l1_ratio)
    assert_digits(field(reply, "estimate"), field(of(frame, "y ~ a + b"), "estimate"), 1)
    assert codes(reply) == ["undefined"]


def test_the_choice_of_penalty_is_the_same_in_any_units():
    plain, huge = (
        of(table(8).assign(y=table(8).y * k), "y ~ a + c", penalty="cv") for k in (1, 1e200)
    )
    assert_digits(field(huge, "estimate"), np.array(field(plain, "estimate")) * 1e200, 11)


def test_a_path_that_ends_too_soon_says_so():
    frame = table(8).assign(y=lambda f: f.y + 1e4 * f.b)
    assert "path_end" in codes(of(frame, "y ~ a + b", penalty="cv"))


def test_each_group_goes_on_with_its_own_penalty():
    columns = table(9).to_dict("list")
    found = groups(
        columns=columns, formula="y ~ a + c", group_by="h", penalty="cv", include=["model"]
    )["groups"]
    models = [{"key": own["key"], "model": own["fit"]["model"]} for own in found]
    assert predict(models=models, columns=columns)["score"]["n"] == 90
    for before, after in zip(found, update(models=models, columns=columns)["groups"], strict=True):
        assert_digits(field(after["fit"], "estimate"), field(before["fit"], "estimate"), 11)
    parts = [own["model"] for own in models]
    assert "differ in their penalty" in refusal(merge, models=parts).detail
    assert merge(models=parts, penalty=0.1)["penalty"]["value"] == 0.1
