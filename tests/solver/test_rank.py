"""Dependencies, conditioning, and fits with nothing left to say."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.calls import codes, field, fit, merge
from tests.support.digits import assert_digits

A, B, NOISE = np.random.default_rng(1).normal(size=(3, 30))
Y = 1 + A - B + NOISE
units = st.integers(-100, 100).map(lambda power: 10.0**power)


@given(units, units, st.sampled_from([0, 10, 1e4, 1e8]))
def test_a_rounded_sum_is_aliased_in_any_units_and_at_any_offset(unit, total_unit, offset):
    a, b = (A + offset) * unit, B * unit
    columns = {"a": a, "b": b, "total": (a + 3 * b) * total_unit, "y": Y}
    reply = fit(columns=columns)
    [alias] = reply["conditioning"]["aliased"]
    assert (alias["term"], list(alias["depends_on"])) == ("total", ["a", "b"])
    assert_digits(list(alias["depends_on"].values()), [total_unit, 3 * total_unit], 6)
    without = fit(columns=columns, features=["a", "b"])
    assert_digits(field(reply, "estimate"), [*field(without, "estimate"), None], 13)
    assert reply["conditioning"]["status"] == "rank_deficient"


@given(units)
def test_a_difference_in_the_ninth_digit_is_kept(unit):
    reply = fit(columns={"a": A * unit, "b": A + 1e-9 * B, "y": Y})
    assert (reply["conditioning"]["rank"], codes(reply)) == (3, ["ill_conditioned"])
    assert "'a', 'b'" in reply["warnings"][0]["message"]


def test_offsets_do_not_move_the_centred_condition_number():
    x = np.arange(30.0)
    numbers = [
        fit(x=x + offset, y=Y, degree=3)["conditioning"]["centered_condition_number"]
        for offset in (0, 1e3, 1.7e9)
    ]
    assert_digits(numbers, numbers[:1] * 3, 9)


@pytest.mark.parametrize(
    ("column", "depends_on"), [([7.0] * 30, {"intercept": 7.0}), ([0] * 30, {}), (A, {"a": 1.0})]
)
def test_each_dependency_is_named(column, depends_on):
    reply = fit(columns={"a": A, "extra": column, "y": Y})
    assert reply["conditioning"]["aliased"] == [{"term": "extra", "depends_on": depends_on}]


def test_too_few_rows_is_a_rank_deficient_fit():
    reply = fit(points=[[1, 2], [3, 8]], degree=3)
    assert field(reply, "estimate") == [-1, 3, None, None]
    assert set(field(reply, "std_error")) == {None}
    assert codes(reply) == ["rank_deficient", "no_residual_df"]


def test_a_perfect_fit_reports_no_noise():
    x = [0.1, 0.2, 0.3, 0.7, 1.1]
    reply = fit(x=x, y=[3 * value for value in x])
    assert field(reply, "estimate")[0] == 0
    assert (field(reply, "std_error"), field(reply, "p_value")) == ([0, 0], [None, None])
    assert (codes(reply), reply["statistics"]["r_squared"]) == (["perfect_fit"], 1)


def test_a_constant_target_has_no_r_squared():
    reply = fit(x=A, y=[0.1] * 30)
    assert (field(reply, "estimate"), reply["statistics"]["r_squared"]) == ([0.1, 0], None)
    assert "constant_target" in codes(reply)


def test_only_rows_that_obey_a_dependency_can_be_predicted():
    columns = {"a": A, "b": B, "total": A + B, "y": Y}
    reply = fit(columns=columns, predict_at=[[1, 2, 3], [1, 2, 4]])
    intercept, a, b, _ = field(reply, "estimate")
    assert_digits(reply["predictions"]["value"], [intercept + a + 2 * b, None], 13)
    assert "not_estimable" in codes(reply)


@pytest.mark.parametrize("offset", [0, 2e3, 1.7e9])
@pytest.mark.parametrize("degree", [1, 3])
def test_the_equation_reproduces_the_fitted_values(offset, degree):
    x = A * 10 + offset
    reply = fit(x=x, y=Y + 9, degree=degree, include=["residuals"])
    by_hand = eval(reply["equation"].removeprefix("y = ").replace("^", "**"), {"x": x})
    assert_digits(by_hand, reply["residuals"]["fitted"], 5.5)


def test_whole_numbers_keep_residuals_that_are_tiny_beside_them():
    ticks = np.arange(40) * 125_000_000_000
    jitter = np.tile([1, -1, -1, 1], 10)
    reply = fit(x=ticks, y=ticks + jitter)
    assert_digits(reply["statistics"]["residual_std_error"], (40 / 38) ** 0.5, 4)
    assert "perfect_fit" not in codes(reply)


@given(st.integers(0, 2**32), st.integers(1, 4), st.sampled_from([0, 100, 3000]), st.booleans())
def test_an_exact_polynomial_is_a_perfect_fit_whole_or_merged(seed, degree, offset, weighted):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.choice(300, 40, replace=False)) + offset
    y = np.polyval(rng.integers(1, 9, degree + 1), x)
    weights = {"weights": "w"} if weighted else {}
    columns = {"x": x, "y": y, "w": 10 ** rng.uniform(-3, 3, 40)}
    options = {"features": ["x"], "degree": degree, "include": ["model"], **weights}
    parts = [{k: v[at : at + 4] for k, v in columns.items()} for at in range(0, 40, 4)]
    assert "perfect_fit" in codes(fit(columns=columns, **options))
    models = [fit(columns=part, **options)["model"] for part in parts]
    assert "perfect_fit" in codes(merge(models=models))
