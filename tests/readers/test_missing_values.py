"""Cells that stand for a missing value, and cells that only look as if they did."""

import numpy as np
import pytest
import statsmodels.api as sm

from gramfit.service import calls
from tests.readers.sample import (
    DAYS,
    ROWS,
    XGY,
    G,
    X,
    Y,
    any_format,
    assert_fit,
    counted,
    dummies,
    put,
    typed,
    untyped,
)
from tests.support.calls import field, fit_file, refusal
from tests.support.digits import assert_digits
from tests.support.tables import as_csv

GAPS = (0, 7, 22)
WITH_NA = put(G, "NA", *GAPS)
MARKERS = [".", "..", "?", ":", "\\N", "<NA>", "****", "null", "NULL", "None", "NaN", "na", "N/A"]


def as_r_writes(labels):
    return as_csv(XGY | {"g": labels}, g=lambda label: label if label == "NA" else f'"{label}"')


@pytest.fixture(params=["one frame", "many frames"])
def frames(request):
    if request.param == "many frames":
        request.getfixturevalue("small_frames")


@pytest.mark.parametrize("gaps", [GAPS, (ROWS - 1,), tuple(range(12))])
def test_rs_bare_na_is_no_level(frames, gaps):
    reply = fit_file(as_r_writes(put(G, "NA", *gaps)), formula="y ~ x + g")
    assert reply["baselines"] == {"g": "east"}
    assert_fit(reply, X, *dummies(G), without=gaps)


def test_rs_bare_na_is_refused_if_gaps_are():
    error = refusal(fit_file, as_r_writes(put(G, "NA", 7)), formula="y ~ x + g", missing="error")
    assert (error.code, error.place["column"], error.place["line"]) == ("missing_value", "g", 9)


def test_rs_bare_na_is_no_cluster(frames):
    reply = fit_file(as_r_writes(WITH_NA), formula="y ~ x", standard_errors="cluster", cluster="g")
    x, y, g = (np.delete(cells, GAPS) for cells in (X, Y, np.arange(ROWS) % 3))
    wanted = sm.OLS(y, sm.add_constant(x)).fit(cov_type="cluster", cov_kwds={"groups": g})
    assert reply["inference"]["df"] == 2
    assert_digits(field(reply, "std_error"), wanted.bse, 10)


def test_a_quoted_na_is_a_level(frames):
    reply = fit_file(as_csv(XGY | {"g": WITH_NA}, g='"{}"'.format), formula="y ~ x + g")
    assert_fit(reply, X, *dummies(WITH_NA))


@untyped
@pytest.mark.parametrize(
    "options",
    [
        {"formula": "y ~ x + g"},
        {"formula": "y ~ x", "standard_errors": "cluster", "cluster": "g"},
        {"formula": "y ~ x", "group_by": "g", "call": calls.GROUPS},
    ],
    ids=["level", "cluster", "group"],
)
def test_any_other_na_among_a_files_labels_is_a_question(write, options):
    error = refusal(fit_file, write(XGY | {"g": WITH_NA}), **options)
    assert (error.place["column"], error.place["option"]) == ("g", "na_values")


@typed
def test_na_is_a_level_where_the_format_has_a_null(write):
    assert_fit(fit_file(write(XGY | {"g": WITH_NA}), formula="y ~ x + g"), X, *dummies(WITH_NA))


@untyped
@pytest.mark.parametrize(("code", "rows"), [(-200, GAPS), (-99.99, (5,)), (9999, (23,))])
def test_a_code_in_a_file_is_never_fitted_unasked(write, code, rows):
    file = write({"x": put(X, code, *rows), "y": Y})
    error = refusal(fit_file, file)
    assert (error.place["column"], error.place["line"]) == ("x", rows[0] + 2)
    assert f"set na_values to {code}." in error.detail
    assert_fit(fit_file(file, na_values=[code]), X, without=rows)


def test_a_code_is_judged_by_the_whole_file(small_frames):
    x, y = put(X * 5, -200, 3, 110), Y * 5
    assert refusal(fit_file, as_csv({"x": x, "y": y})).place["line"] == 5
    x = put(x, 400, 119)
    assert_fit(fit_file(as_csv({"x": x, "y": y})), x, y=y)


@typed
def test_a_code_is_a_number_where_the_format_has_a_null(write):
    x = put(X, -999.0, *GAPS)
    assert_fit(fit_file(write({"x": x, "y": Y})), x)


@any_format
def test_a_code_may_be_listed_for_one_column_alone(write):
    x, y = put(X, -200.0, 1, 2), put(Y, -200.0, *GAPS)
    assert_fit(fit_file(write({"x": x, "y": y}), na_values={"y": [-200]}), x, without=GAPS)


@untyped
@pytest.mark.parametrize("clean", [X, DAYS], ids=["numbers", "dates"])
def test_the_markers_of_published_files_are_gaps(write, clean):
    reply = fit_file(write({"x": [*MARKERS, *clean[len(MARKERS) :]], "y": Y}))
    assert_fit(reply, X if clean is X else counted(DAYS), without=range(len(MARKERS)))
    assert "The gaps are in 'x'" in reply["warnings"][0]["message"]


@untyped
def test_a_dash_is_neither_zero_nor_a_gap_unasked(write):
    error = refusal(fit_file, write({"x": put(X, "-", 7), "y": Y}))
    assert error.place["line"] == 9
    assert "na_values" in error.detail


@pytest.mark.parametrize("high", [999, 9999])
def test_a_code_at_each_end_is_named(high):
    rows = [f"{x},{2 * x}" for x in range(10)]
    text = "\n".join(["x,y", *rows, "-999,1", f"{high},1"])
    assert f"set na_values to [-999, {high}]" in refusal(fit_file, text).detail
    assert field(fit_file(text, na_values=[-999, high]), "estimate") == [0, 2]


def test_a_code_is_found_among_gaps_far_down_a_file():
    rows = [f"{'' if row % 7 == 0 else row % 50},{row % 9}" for row in range(3000)]
    rows[2600] = "-999,1"
    assert refusal(fit_file, "\n".join(["x,y", *rows])).place["line"] == 2602
