"""Two-stage least squares, against exact rationals and statsmodels."""

from fractions import Fraction

import numpy as np
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.sandbox.regression.gmm import IV2SLS

from tests.estimators.test_absorbed import by_term, of, panel, without_singletons
from tests.stats.test_against_statsmodels import seeds
from tests.support.calls import codes, field, merge, predict, refusal, update
from tests.support.digits import assert_digits, assert_same
from tests.support.exact import dot, inverse


def market(seed, strength=1.0):
    frame, rng = panel(seed), np.random.default_rng(seed + 1)
    z, tax, shock, other = rng.normal(size=(4, len(frame)))
    price = strength * (z + tax + (frame.g == "q")) + shock + frame.a / 2
    frame = frame.assign(z=z, tax=tax, price=price, q=other + z - 2 * tax)
    return frame.assign(y=frame.y - 2 * price + shock)


@given(seeds, st.sampled_from(["1", "a", "0 + a", "h + b"]), st.sampled_from(["z + tax", "g + z"]))
def test_against_statsmodels(seed, terms, instruments):
    frame = market(seed)
    if terms.startswith("0"):
        instruments = "z + tax"
    ours = of(frame, f"y ~ {terms} | price + q ~ {instruments}", standard_errors="classical")
    x = smf.ols(f"y ~ {terms} + price + q", frame).exog
    first = smf.ols(f"price ~ {terms} + {instruments}", frame).fit()
    theirs = IV2SLS(frame.y.to_numpy(), x, first.model.exog).fit()
    assert field(ours, "term")[-2:] == ["price", "q"]
    assert_digits(field(ours, "estimate"), theirs.params, 7, theirs.bse)
    assert_digits(field(ours, "std_error"), theirs.bse, 7)
    f, p, df = first.compare_f_test(smf.ols(f"price ~ {terms}", frame).fit())
    assert_same(
        ours["first_stage"][0], {"term": "price", "f": f.item(), "df": df, "p_value": p.item()}, 9
    )


@given(seeds)
def test_weighted_robust_errors_are_the_sandwich_of_the_projections(seed):
    frame = market(seed)
    ours = of(frame, "y ~ a | price ~ z + tax", weights="w", standard_errors="HC1")
    first = smf.wls("price ~ a + z + tax", frame, weights=frame.w).fit(cov_type="HC1")
    ones, w = np.ones(len(frame)), frame.w.to_numpy()
    x, hat = (np.column_stack([ones, frame.a, own]) for own in (frame.price, first.fittedvalues))
    bread = np.linalg.inv(hat.T * w @ hat)
    beta = bread @ (hat.T * w @ frame.y)
    scores = hat.T * w * (frame.y.to_numpy() - x @ beta)
    variances = np.diag(bread @ scores @ scores.T @ bread) * len(w) / (len(w) - 3)
    assert_digits(field(ours, "estimate"), beta, 9, variances**0.5)
    assert_digits(field(ours, "std_error"), variances**0.5, 9)
    assert_digits(ours["first_stage"][0]["f"], first.f_test("z = 0, tax = 0").fvalue, 9)


@given(seeds, st.sampled_from(["classical", "HC0"]))
def test_with_effects_it_equals_explicit_indicators(seed, errors):
    frame = without_singletons(market(seed), ["firm", "year"])
    ours = of(frame, "y ~ a | firm + year | price ~ z + g", standard_errors=errors)
    explicit = of(frame, "y ~ C(firm) + C(year) + a | price ~ z + g", standard_errors=errors)
    for name in ("estimate", "std_error"):
        assert_digits(field(ours, name), by_term(explicit, name, ["a", "price"]), 9, 0.01)
    assert_same(ours["first_stage"], explicit["first_stage"], 9)


def test_a_timestamp_keeps_its_digits():
    frame = market(0).head(40)
    frame = frame.assign(t=1.7e9 + (frame.c * 100).round())
    t, price, z, y = ([*map(Fraction, frame[name])] for name in ("t", "price", "z", "y"))
    shared = [[Fraction(1)] * 40, t, [value**2 for value in t]]
    instruments = [*shared, z]
    solver = inverse([[dot(row, column) for column in (*shared, price)] for row in instruments])
    wanted = [float(dot(row, [dot(own, y) for own in instruments])) for row in solver]
    assert_digits(field(of(frame, "y ~ t + t^2 | price ~ z"), "estimate"), wanted, 13)


def test_it_updates_merges_and_predicts_without_its_instruments():
    frame, formula = market(1), "y ~ a | price ~ log(c) + z + g"
    at = [{"a": 1.0, "price": 2.0}]
    whole = of(frame, formula, predict_at=at)
    first, second = (
        of(part, formula, include=["model"])["model"] for part in (frame[:60], frame[60:])
    )
    for found in (
        merge(models=[first, second]),
        update(model=first, columns=frame[60:].to_dict("list")),
    ):
        assert_same(found["coefficients"], whole["coefficients"], 11)
        assert_same(
            predict(model=found["model"], predict_at=at)["predictions"], whole["predictions"], 11
        )
    assert_digits(whole["predictions"]["value"], [np.dot(field(whole, "estimate"), [1, 1, 2])], 12)
    scored = predict(model=first, columns=frame[["y", "a", "price"]].to_dict("list"))
    assert scored["score"]["n"] == len(frame)
    other = of(frame, "y ~ a | price ~ z", include=["model"])["model"]
    assert "their instruments" in refusal(merge, models=[first, other]).detail


def test_weak_instruments_warn():
    assert "weak_instruments" in codes(of(market(2, 0.05), "y ~ a | price ~ z"))
    assert codes(of(market(2), "y ~ a | price ~ z")) == []


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ a | price + q ~ z", "too few instruments"),
        ("y ~ a | price ~ I(2 * a)", "too few instruments"),
        ("y ~ a | firm | price ~ sin(firm)", "too few instruments"),
        ("y ~ a + price | price ~ z", "one role"),
        ("y ~ a | price ~ price", "one role"),
        ("y ~ price ~ z", "with instruments"),
        ("y ~ a | firm | year | price ~ z", "too many parts"),
        ("y ~ a | price ~ .", "a dot"),
        ("y ~ a | log(firm)", "effects to absorb"),
    ],
)
def test_refusals(formula, words):
    error = refusal(of, market(3), formula)
    assert (error.code, words in error.detail) == ("invalid_formula", True)


def test_instruments_that_move_two_terms_alike_are_weak():
    frame = market(4)
    reply = of(frame.assign(q=frame.price + frame.b / 2), "y ~ a | price + q ~ z + tax")
    assert min(stage["f"] for stage in reply["first_stage"]) > 10
    assert codes(reply) == ["weak_instruments"]
    assert codes(of(frame, "y ~ a | price + q ~ z + tax")) == []
