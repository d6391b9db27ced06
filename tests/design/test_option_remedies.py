"""Whatever the refusal of an option or of some rows advises, doing it gives the right answer."""

import numpy as np
import pytest
import statsmodels.api as sm

from gramfit.runtime.limits import Limits
from gramfit.service import calls
from tests.readers.remedies import Remedy, by_words, fits
from tests.readers.sample import (
    CSV,
    DAYS,
    ROWS,
    XGY,
    XY,
    G,
    X,
    Y,
    Z,
    assert_fit,
    counted,
    dummies,
    put,
)
from tests.support.calls import field, fit, groups
from tests.support.digits import assert_digits
from tests.support.tables import as_csv

XZY = {"x": X, "z": Z, "y": Y}
WITH_G = as_csv(XGY)
DATED = as_csv({"t": DAYS, "y": Y})
SHUFFLED = [7 * row % ROWS for row in range(ROWS)]
UNSORTED = {"t": [DAYS[row] for row in SHUFFLED], "y": [Y[row] for row in SHUFFLED]}
HAC = {"standard_errors": "HAC", "lags": 2}
NEWEY_WEST = {"cov_type": "HAC", "cov_kwds": {"maxlags": 2}}
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": np.arange(ROWS) % 3}}
SLOPE, INTERCEPT = np.polyfit(X, Y, 1)
GAP = as_csv({"x": put(X, None, 4), "y": Y})


def errors(x=X, weights=1.0, **options):
    def check(reply):
        wanted = sm.WLS(Y, sm.add_constant(x), weights).fit(**options)
        assert_digits(field(reply, "estimate"), wanted.params, 9)
        assert_digits(field(reply, "std_error"), wanted.bse, 9)

    return check


def bounds(reply):
    wanted = sm.OLS(Y, sm.add_constant(X)).fit().conf_int(0.05)
    assert_digits(field(reply, "ci_lower"), wanted[:, 0], 9)


def predicts(*values):
    return lambda reply: assert_digits(reply["predictions"]["value"], values, 10)


def solves(target):
    return lambda reply: assert_digits(reply["solutions"]["x"], [(target - INTERCEPT) / SLOPE], 10)


def windows(x, size):
    def check(reply):
        wanted = np.polyfit(x[-size:], Y[-size:], 1)[::-1]
        assert_digits(reply["estimates"][-1], wanted, 9)

    return check


def first_group(reply):
    assert_fit(reply["groups"][0]["fit"], X[::3], y=Y[::3])


def rolling(file=CSV, **options):
    return {"file": file, "call": calls.ROLLING, **options}


def grouped(file=WITH_G, **options):
    return {"file": file, "call": calls.GROUPS, "group_by": "g", **options}


OPTIONS = [
    Remedy(
        "Drop ridge or",
        XY | {"ridge": 1, "standard_errors": "HC3"},
        {"ridge": None},
        errors(cov_type="HC3"),
    ),
    Remedy(
        "Shorten the labels",
        {
            "file": as_csv(XGY | {"g": [g * 999 for g in G]}),
            "formula": "y ~ x + g",
            "limits": Limits(max_reply_values=500),
        },
        {"file": WITH_G},
        fits(X, *dummies(G)),
    ),
    Remedy(
        "Did you mean 'intercept'?",
        XY | {"fit_intercept": False},
        {"fit_intercept": None, "intercept": False},
        fits(X, intercept=False),
    ),
    Remedy(
        "Did you mean 'HC3'?",
        XY | {"standard_errors": "hc3"},
        {"standard_errors": "HC3"},
        errors(cov_type="HC3"),
    ),
    Remedy("For 95%, give 0.95", XY | {"confidence": 95}, {"confidence": 0.95}, bounds),
    Remedy("Give it once", XY | {"target": ["x", "y"]}, {"target": "y"}),
    Remedy("only in rolling. Drop it", XY | {"window": 5}, {"window": None}),
    Remedy(
        "not a delimited text or a workbook. Drop it", XY | {"skip_rows": 1}, {"skip_rows": None}
    ),
    Remedy(
        "Say it in the formula",
        XY | {"formula": "y ~ x", "degree": 2},
        {"formula": "y ~ x + x^2", "degree": None},
        fits(X, np.square(X)),
    ),
    Remedy(
        "or drop the formula",
        XY | {"formula": "y ~ x", "degree": 2},
        {"formula": None},
        fits(X, np.square(X)),
    ),
    Remedy(
        "For other shapes, use a formula",
        XY | {"curve": "logarithmic", "intercept": False},
        {"curve": None, "intercept": None, "formula": "y ~ 0 + log(x)"},
        fits(np.log(X), intercept=False),
    ),
    Remedy(
        "Choose one with features",
        {"columns": XZY, "curve": "logarithmic"},
        {"features": "x"},
        fits(np.log(X)),
    ),
    Remedy(
        "or lower the degree",
        {"file": CSV, "degree": 5, "limits": Limits(max_columns=3)},
        {"degree": 2},
        fits(X, np.square(X)),
    ),
    Remedy(
        "Choose fewer with features",
        {"file": as_csv(XZY), "degree": 2, "limits": Limits(max_columns=4)},
        {"features": "x"},
        fits(X, np.square(X)),
    ),
    Remedy(
        "Name the column to explain with target",
        {"columns": {"x": X, "mass": Y}},
        {"target": "mass"},
    ),
    Remedy(
        "so it cannot be a feature. Remove it", XY | {"features": ["x", "y"]}, {"features": "x"}
    ),
    Remedy('such as ["-", -99]', {"file": CSV, "na_values": [None]}, {"na_values": ["-", -99]}),
    Remedy("Give it in exactly one form", XY | {"columns": XY}, {"columns": None}),
]

ERRORS = [
    Remedy("needs the option lags", XY | {"standard_errors": "HAC"}, HAC, errors(**NEWEY_WEST)),
    Remedy('standard_errors is "HAC". Set that too', XY | {"lags": 2}, HAC, errors(**NEWEY_WEST)),
    Remedy("Use fewer lags than rows", XY | HAC | {"lags": ROWS}, HAC, errors(**NEWEY_WEST)),
    Remedy(
        "Name the column that labels the groups",
        {"file": WITH_G, "standard_errors": "cluster"},
        {"cluster": "g"},
        errors(**CLUSTERED),
    ),
    Remedy(
        'standard_errors is "cluster". Set that too',
        {"file": WITH_G, "cluster": "g"},
        {"standard_errors": "cluster"},
        errors(**CLUSTERED),
    ),
    Remedy(
        "Sort the rows",
        {"columns": UNSORTED, **HAC},
        {"columns": {"t": DAYS, "y": Y}},
        errors(counted(DAYS), **NEWEY_WEST),
    ),
    Remedy(
        "stays in the model if a formula or features has it",
        {"columns": UNSORTED, **HAC},
        {"order_by": "t", "features": "t"},
        errors(counted(DAYS), **NEWEY_WEST),
    ),
]

ROW_FAULTS = [
    Remedy("Fill it in", {"file": GAP, "missing": "error"}, {"file": CSV}),
    Remedy(
        'set missing to "drop"',
        {"file": GAP, "missing": "error"},
        {"missing": "drop"},
        fits(X, without=[4]),
    ),
    Remedy(
        "The gaps are in 'a' (12), 'b' (12). Fill them in, or leave out the columns",
        {"columns": XY | {"a": [1, None] * 12, "b": [None, 1] * 12}},
        {"features": "x"},
    ),
    Remedy(
        "Correct or remove the row",
        {"x": [*X, 0], "y": [*Y, 1], "formula": "y ~ log(x)"},
        XY,
        fits(np.log(X)),
    ),
    Remedy("Give one weight per row", XY | {"weights": Z[1:]}, {"weights": Z}, errors(weights=Z)),
    Remedy(
        "a list with one weight per row", XY | {"weights": 2}, {"weights": Z}, errors(weights=Z)
    ),
    Remedy(
        "Give some a weight above 0",
        XY | {"weights": [0] * ROWS},
        {"weights": Z},
        errors(weights=Z),
    ),
    Remedy(
        "or 0 to leave the row out",
        XY | {"weights": put([1] * ROWS, -1, 4)},
        {"weights": put([1] * ROWS, 0, 4)},
        fits(X, without=[4]),
    ),
]

QUESTIONS = [
    Remedy(
        "Ask for fewer predictions",
        {"file": CSV, "predict_at": [2] * 999, "limits": Limits(max_reply_values=999)},
        {"predict_at": [2]},
        predicts(INTERCEPT + 2 * SLOPE),
    ),
    Remedy(
        'set unknown_levels to "null"',
        {"columns": XGY, "formula": "y ~ g", "predict_at": [{"g": "east"}, {"g": "south"}]},
        {"unknown_levels": "null"},
        predicts(np.mean(Y[::3]), None),
    ),
    Remedy(
        "Write each as a date, such as 2026-03-04",
        {"file": DATED, "predict_at": [1772582400]},
        {"predict_at": ["2026-03-04"]},
        predicts(np.polyval(np.polyfit(counted(DAYS), Y, 1), 1772582400 / 86400)),
    ),
    Remedy(
        "Give numbers",
        XY | {"predict_at": ["2026-03-04"]},
        {"predict_at": [2]},
        predicts(INTERCEPT + 2 * SLOPE),
    ),
    Remedy(
        "or leave the row out",
        XY | {"predict_at": [2, None], "missing": "error"},
        {"predict_at": [2]},
        predicts(INTERCEPT + 2 * SLOPE),
    ),
    Remedy("as in y ~ x", {"columns": XZY, "solve_for": [20]}, {"formula": "y ~ x"}, solves(20)),
    Remedy(
        "is missing. Remove it", XY | {"solve_for": [20, None]}, {"solve_for": [20]}, solves(20)
    ),
    Remedy(
        "Give a value that the target can take",
        {"x": X, "y": np.exp(Y), "formula": "log(y) ~ x", "solve_for": [-1]},
        {"solve_for": [np.exp(20)]},
        solves(20),
    ),
]

MANY_FITS = [
    Remedy(
        "or fit fewer terms",
        grouped(degree=5, limits=Limits(max_solve_work=400)),
        {"degree": None},
        first_group,
    ),
    Remedy("This call needs window. Add it", rolling(), {"window": 9}, windows(X, 9)),
    Remedy(
        "give them in days",
        rolling(DATED, window="P3M", order_by="t", features="t"),
        {"window": "P90D"},
        windows(counted(DAYS), 6),
    ),
    Remedy(
        "A duration needs order_by",
        rolling(DATED, window="P90D", features="t"),
        {"order_by": "t"},
        windows(counted(DAYS), 6),
    ),
    Remedy(
        "Use a larger step",
        rolling(window=9, limits=Limits(max_reply_values=60)),
        {"step": 5},
        windows(X, 9),
    ),
    Remedy(
        "Send them in several calls",
        grouped(limits=Limits(max_groups=2)),
        {"file": as_csv({name: cells[::3] for name, cells in XGY.items()})},
        first_group,
    ),
    Remedy(
        "Fill it in, so that it has a group",
        grouped(as_csv(XGY | {"g": put(G, None, 3)}), missing="error"),
        {"file": WITH_G},
        first_group,
    ),
]


@pytest.mark.parametrize(
    "remedy", OPTIONS + ERRORS + ROW_FAULTS + QUESTIONS + MANY_FITS, ids=by_words
)
def test_the_remedy_gives_the_right_answer(remedy):
    remedy.follow()


def test_a_damaged_model_is_to_be_sent_as_it_came():
    model = fit(columns=XY, include=["model"])["model"]
    request = {"file": CSV, "call": calls.UPDATE, "model": {"format": model["format"]}}
    Remedy("exactly as it came", request, {"model": model}, fits(X * 2, y=Y * 2)).follow()


def test_a_key_that_no_model_has_may_give_null():
    models = [
        {"key": group["key"], "model": group["fit"]["model"]}
        for group in groups(columns=XGY, group_by="g", include=["model"])["groups"]
    ]
    request = {"file": "g,x\neast,2\nsouth,2\n", "call": calls.PREDICT, "models": models}
    check = predicts(np.polyval(np.polyfit(X[::3], Y[::3], 1), 2), None)
    Remedy('set unknown_levels to "null"', request, {"unknown_levels": "null"}, check).follow()
