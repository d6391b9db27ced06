"""The solver against exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gramfit.solver.outer_products import add_vectors, empty_sums
from tests.support.calls import codes, field, fit
from tests.support.digits import assert_digits
from tests.support.exact import ExactFit, dot, powers, root
from tests.support.problems import wild_problems


@given(wild_problems())
def test_wild_problems_agree_with_exact_arithmetic(problem):
    reply, exact = fit(**problem.request()), problem.exact()
    assert_digits(field(reply, "estimate"), exact.estimates, 13)
    assert_digits(field(reply, "std_error"), exact.errors, 12)
    statistics = reply["statistics"]
    assert_digits(statistics["r_squared"], exact.r_squared(problem.options["intercept"]), 13)
    assert_digits(statistics["residual_std_error"], root(exact.variance), 12)


@given(wild_problems(most_degree=2, weight_spans=[9]))
def test_weights_that_span_1e18(problem):
    assert_digits(field(fit(**problem.request()), "estimate"), problem.exact().estimates, 12)


@given(wild_problems(most_rows=20, most_degree=3))
def test_the_condition_number_is_right_however_large(problem):
    found = fit(**problem.request())["conditioning"]["condition_number"]
    assert_digits(found, problem.exact().condition_number(), 7)


@settings(max_examples=settings().max_examples // 3)
@given(wild_problems(most_rows=16, most_degree=3))
def test_predictions_leverage_and_robust_errors_keep_their_digits(problem):
    exact = problem.exact()
    at = {name: (v[:3] + v[3:6]) / 2 for name, v in problem.columns.items() if name[0] == "x"}
    extras = {"predict_at": at, "include": ["residuals"], "standard_errors": "HC3"}
    reply = fit(**problem.request(), **extras)
    values = [float(dot(row, exact.beta)) for row in problem.design(at)]
    assert_digits(reply["predictions"]["value"], values, 12)
    assert_digits(reply["residuals"]["leverage"], [float(h) for h in exact.leverage], 11)
    assert_digits(field(reply, "std_error"), exact.hc3_errors(), 8)


@given(problem=wild_problems(), block=st.integers(1, 9), seed=st.integers(0, 99))
def test_row_order_and_block_size_do_not_matter(small_blocks, problem, block, seed):
    small_blocks(10**6)
    whole = fit(**problem.request())
    small_blocks(block)
    shuffled = fit(
        **problem.request(np.random.default_rng(seed).permutation(len(problem.columns["y"])))
    )
    for name in ("estimate", "std_error"):
        assert_digits(field(shuffled, name), field(whole, name), 12)


@pytest.mark.parametrize("rows", [1, 7, 1023, 1025, 5000])
def test_sums_of_products_have_28_digits(rows):
    vectors = np.random.default_rng(rows).normal(1, 1, (3, rows)) * [[1e-30], [1], [1e30]]
    sums = empty_sums(3)
    add_vectors(sums, vectors)
    exact = [[Fraction(value) for value in vector] for vector in vectors]
    for i, j in np.ndindex(3, 3):
        error = Fraction(sums[0, i, j]) + Fraction(sums[1, i, j]) - dot(exact[i], exact[j])
        assert abs(error) < 1e-28 * np.linalg.norm(vectors[i]) * np.linalg.norm(vectors[j])


def test_a_cubic_in_timestamps():
    seconds = 1_767_225_600 + np.arange(60.0)
    y = np.sin(np.arange(60) / 20)
    reply = fit(x=seconds, y=y, degree=3)
    assert_digits(field(reply, "estimate"), ExactFit(powers([seconds], 3), y).estimates, 14)
    assert (reply["conditioning"]["status"], codes(reply)) == ("ok", ["large_offset"])


@pytest.mark.parametrize("scale", [1e-160, 1e160, 1e-300, 1e300])
def test_values_whose_squares_float64_cannot_hold(scale):
    x, y = np.array([1, 2, 4, 7.5]) * scale, np.array([3, 1, 8, 9.5]) * scale
    reply, exact = fit(x=x, y=y), ExactFit(powers([x]), y)
    assert_digits(field(reply, "estimate"), exact.estimates, 14)
    assert_digits(field(reply, "std_error"), exact.errors, 14)


def test_one_row_that_outweighs_the_rest_by_1e18():
    x, y = [1e9 + 0.5, 1.25, 2.5, 3.75, 4.5], [2e9, 3.1, 4.9, 8.2, 9.9]
    weights = [1e18, 1, 1, 1, 1]
    reply, exact = fit(x=x, y=y, weights=weights), ExactFit(powers([x]), y, weights)
    assert_digits(field(reply, "estimate"), exact.estimates, 13)
    assert_digits(field(reply, "std_error"), exact.errors, 10)


def test_a_large_wide_fit_agrees_with_lapack():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12_000, 101))
    y = x.sum(axis=1) + 3 + rng.normal(size=len(x))
    design = np.column_stack([np.ones(len(x)), x])
    reply = fit(x=x, y=y)
    assert_digits(field(reply, "estimate"), np.linalg.lstsq(design, y)[0], 12)
    for name, matrix in (("", design), ("centered_", x - x.mean(axis=0))):
        wanted = np.linalg.cond(matrix / np.linalg.norm(matrix, axis=0))
        assert_digits(reply["conditioning"][f"{name}condition_number"], wanted, 9)
