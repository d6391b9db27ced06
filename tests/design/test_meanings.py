"""Formulas and new rows that could be taken for something that their writer did not mean."""

import numpy as np
import pytest

from gramfit.service import calls
from tests.readers.sample import DAYS, MONTHS, X, Y, Z, any_format, assert_fit, counted
from tests.support.calls import fit, fit_file, predict, refusal, update
from tests.support.digits import assert_digits

EPOCH_SECONDS = 1767225600


@pytest.fixture(scope="module")
def dated_model():
    return fit(columns={"t": DAYS, "y": Y}, include=["model"])["model"]


@any_format
def test_a_column_named_pi_wins_over_the_constant(write):
    formula = "y ~ I(pi*gap)"
    assert_fit(fit_file(write({"pi": Z, "gap": X, "y": Y}), formula=formula), np.multiply(Z, X))
    assert_fit(fit_file(write({"gap": X, "y": Y}), formula=formula), np.multiply(np.pi, X))


def test_a_saved_model_remembers_that_pi_is_a_column():
    reply = fit(columns={"pi": Z, "gap": X, "y": Y}, formula="y ~ I(pi*gap)", include=["model"])
    found = predict(model=reply["model"], predict_at=[{"pi": 2, "gap": 5}])["predictions"]
    assert_digits(found["value"], [np.polyval(np.polyfit(np.multiply(Z, X), Y, 1), 10)], 11)


@any_format
def test_a_period_on_dates_is_not_taken_for_rows(write):
    file = write({"month": MONTHS, "y": Y})
    error = refusal(fit_file, file, formula="y ~ fourier(month, 12, 2)")
    assert (error.code, error.place["column"]) == ("invalid_formula", "month")
    angle = 2 * np.pi * np.array(counted(MONTHS)) / 365.25
    reply = fit_file(file, formula='y ~ fourier(month, "year", 1)')
    assert_fit(reply, np.sin(angle), np.cos(angle))


def test_a_number_is_refused_where_the_model_has_dates(dated_model):
    errors = [
        refusal(fit, columns={"t": DAYS, "y": Y}, predict_at=[EPOCH_SECONDS]),
        refusal(predict, model=dated_model, predict_at=[EPOCH_SECONDS]),
        refusal(update, model=dated_model, columns={"t": [EPOCH_SECONDS], "y": [4]}),
    ]
    assert [(error.code, error.place["column"]) for error in errors] == [("invalid_value", "t")] * 3


@any_format
def test_a_table_to_predict_at_needs_dates_too(write, dated_model):
    asked = {"call": calls.PREDICT, "model": dated_model}
    error = refusal(fit_file, write({"t": [EPOCH_SECONDS] * 2, "k": [1, 2]}), **asked)
    assert "Write each as a date" in error.detail
    found = fit_file(write({"t": DAYS[:2], "k": [1, 2]}), **asked)["predictions"]["value"]
    assert_digits(found, np.polyval(np.polyfit(counted(DAYS), Y, 1), counted(DAYS[:2])), 10)
