"""Errors and tests are those that were asked for, and the reply says where they do not hold."""

from datetime import date, timedelta

import numpy as np
import pytest
import statsmodels.api as sm

from gramfit.service import calls
from tests.readers.sample import ROWS, XGY, XY, G, X, Y, Z, any_format, assert_fit, dummies, put
from tests.support.calls import answer, codes, field, fit, fit_file, merge, refusal, update
from tests.support.digits import assert_digits
from tests.support.exact import ExactFit, powers
from tests.support.tables import as_csv

FIRMS = [row // 3 for row in range(ROWS)]
SHUFFLED = [7 * row % ROWS for row in range(ROWS)]
ERRORS = {
    "cluster": ({"cluster": "firm"}, {"groups": FIRMS}),
    "HC1": ({}, {}),
    "HC3": ({}, {}),
    "HAC": ({"lags": 2}, {"maxlags": 2}),
}
FAR_X, FAR_Y = put(X, 1e15, 5), put(Y, -1.1e15, 5)


@pytest.mark.parametrize("kind", ERRORS)
def test_anova_is_walds_test_under_the_errors_asked_for(kind):
    ours, theirs = ERRORS[kind]
    reply = fit(
        columns=XGY | {"firm": FIRMS},
        formula="y ~ x + g",
        standard_errors=kind,
        include=["anova"],
        **ours,
    )
    # On orthogonal axes, a term's coefficients are what it adds to the terms before it.
    axes = np.linalg.qr(np.column_stack([np.ones(ROWS), X, *dummies(G)]))[0]
    wanted = sm.OLS(Y, axes).fit(cov_type=kind, cov_kwds=theirs, use_t=True)
    tests = [wanted.f_test(np.eye(4)[own]) for own in ([1], [2, 3])]
    assert_digits([row["f"] for row in reply["anova"][:2]], [t.fvalue for t in tests], 10)
    assert_digits([row["p_value"] for row in reply["anova"][:2]], [t.pvalue for t in tests], 8)


def test_the_reply_says_how_its_errors_were_made():
    asked = {"standard_errors": "cluster", "confidence": 0.9}
    reply = fit(columns=XGY | {"firm": FIRMS}, formula="y ~ x + g", cluster="firm", **asked)
    assert reply["inference"] == asked | {"df": 7, "clusters": [8]}
    assert reply["baselines"] == {"g": "east"}


@any_format
def test_hac_never_runs_on_shuffled_dates(write):
    days = [date(2024, 1, 1) + timedelta(row) for row in SHUFFLED]
    file = write({"t": days, "x": np.take(X, SHUFFLED).tolist(), "y": [Y[r] for r in SHUFFLED]})
    asked = {"formula": "y ~ t + x", "standard_errors": "HAC", "lags": 3}
    assert "set order_by to that column" in refusal(fit_file, file, **asked).detail
    design = np.column_stack([np.ones(ROWS), range(ROWS), X])
    wanted = sm.OLS(Y, design).fit(cov_type="HAC", cov_kwds={"maxlags": 3})
    assert_digits(field(fit_file(file, order_by="t", **asked), "std_error")[1:], wanted.bse[1:], 10)


def test_every_term_of_a_dependency_is_said_to_be_arbitrary():
    a, b = np.arange(ROWS), np.array(SHUFFLED) % 5
    reply = fit(columns={"a": a, "x": X, "b": b, "both": a + b, "y": Y})
    assert reply["conditioning"]["not_identified"] == ["a", "b", "both"]
    assert "'a', 'b' depend on which term was dropped" in reply["warnings"][0]["message"]
    assert_fit(reply | {"coefficients": reply["coefficients"][:-1]}, a, X, b)


@any_format
def test_one_far_point_makes_no_perfect_fit(write):
    reply = fit_file(write({"x": FAR_X, "y": FAR_Y}), include=["diagnostics"])
    assert "perfect_fit" not in codes(reply)
    assert_digits(field(reply, "std_error"), ExactFit(powers([FAR_X]), FAR_Y).errors, 9)


def test_rows_in_memory_resolve_the_residuals_unasked():
    wanted = ExactFit(powers([FAR_X]), FAR_Y).errors
    assert_digits(field(fit(x=FAR_X, y=FAR_Y), "std_error"), wanted, 9)


def test_where_the_rows_are_gone_the_errors_are_null():
    model = fit(columns=XY, include=["model"])["model"]
    reply = update(model=model, x=[1e17], y=[-1.1e17])
    assert field(reply, "std_error") == [None, None]
    assert "undefined" in codes(reply)
    assert "perfect_fit" not in codes(reply)


def test_a_stream_with_a_far_point_gives_no_errors_of_zero(small_frames):
    x, y = put(X * 4, 1e17, 5), put(Y * 4, -1.1e17, 5)
    file = as_csv({"x": x, "y": y})
    reply = fit_file(file)
    assert field(reply, "std_error") == [None, None]
    assert "diagnostics in include" in reply["warnings"][-1]["message"]
    kept = fit_file(file, include=["diagnostics"])
    assert_digits(field(kept, "std_error"), ExactFit(powers([x]), y).errors, 9)


def test_a_merge_takes_no_weights():
    model = fit(columns=XY, include=["model"])["model"]
    assert refusal(merge, models=[model, model], weights="w").place["option"] == "weights"
    assert_fit(merge(models=[model, model]), X * 2, y=Y * 2)


@pytest.mark.parametrize(
    ("call", "needed", "option"),
    [
        (calls.ROLLING, {"window": 9}, {"confidence": 0.5}),
        (calls.ROLLING, {"window": 9}, {"standard_errors": "HC1"}),
        (calls.ROLLING, {"window": 9}, {"include": ["anova"]}),
        (calls.ROLLING, {"window": 9}, {"predict_at": [[1, 2]]}),
        (calls.PLOT, {}, {"include": ["anova"]}),
        (calls.PLOT, {}, {"solve_for": [3]}),
        (calls.PLOT, {"kind": "correlation"}, {"confidence": 0.5}),
        (calls.PLOT, {"kind": "residuals"}, {"predict_at": [[1, 2]]}),
    ],
)
def test_an_option_that_a_call_would_ignore_is_refused(call, needed, option):
    error = refusal(answer, call, columns=XY | {"z": Z}, **needed, **option)
    assert (error.code, [error.place["option"]]) == ("invalid_option", list(option))


def test_a_target_of_zeros_and_ones_is_pointed_out():
    y = [int(value > 22) for value in Y]
    reply = fit(x=X, y=y)
    assert codes(reply) == ["binary_target"]
    assert_fit(reply, X, y=y)
