"""Whatever the refusal of a call on saved models advises, doing it gives the right answer."""

import io
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from gramfit.reporting.tables import CSV as AS_CSV
from gramfit.runtime.limits import Limits
from gramfit.service import calls
from tests.design.test_option_remedies import errors, predicts, solves
from tests.readers.remedies import Remedy, fits
from tests.readers.sample import CSV, DAYS, ROWS, XY, G, X, Y, Z, counted
from tests.support.calls import fit, fit_file, groups, merge, refusal
from tests.support.digits import assert_digits
from tests.support.tables import as_csv

HALF = ROWS // 2
FIRST, SECOND = slice(HALF), slice(HALF, None)
NUMBERS = list(range(1, ROWS + 1))
TABLE = {"x": X, "z": Z, "g": G, "t": [*map(str, DAYS)], "i": NUMBERS, "y": Y}
TABLE["n"] = [1, 2] * HALF
# An empty body, with the whole request in the options beside it.
NO_TABLE = "{}"
LINE, EAST = np.polyfit(X, Y, 1), np.polyfit(X[::3], Y[::3], 1)
AT_2, AT_2_3 = predicts(np.polyval(LINE, 2)), predicts(*np.polyval(LINE, [2, 3]))
EAST_AT_2 = predicts(np.polyval(EAST, 2))
TWO_ROWS, EAST_ROW = "x\n2\n3\n", "g,x\neast,2\n"
KNOTTED = "y ~ bs(x, knots = 10, degree = 1, Boundary.knots = c(0, 20))"


def part(rows):
    return {name: cells[rows] for name, cells in TABLE.items()}


def saved(formula="y ~ x", rows=slice(None), **options):
    return fit(columns=part(rows), formula=formula, include="model", **options)["model"]


def halves(formula="y ~ x", **options):
    return [saved(formula, rows, **options) for rows in (FIRST, SECOND)]


@cache
def keyed():
    found = groups(columns=TABLE, formula="y ~ x", group_by="g", include="model")["groups"]
    return [{"key": group["key"], "model": group["fit"]["model"]} for group in found]


def east(model):
    return {"key": {"g": "east"}, "model": model}


def predicting(file=NO_TABLE, **options):
    if "models" not in options:
        options = {"model": saved(), **options}
    return {"call": calls.PREDICT, "file": file, **options}


def updating(model=None, **options):
    model = model or saved(rows=FIRST)
    return {"call": calls.UPDATE, "file": as_csv(part(SECOND)), "model": model, **options}


def merging(models, **options):
    return {"call": calls.MERGE, "file": NO_TABLE, "models": models, **options}


def observes(*weights):
    """Return a check of the interval for a new observation at x = 2 and 3."""

    def check(reply):
        fitted = sm.WLS(Y, sm.add_constant(X), Z).fit()
        # statsmodels counts a list of weights against the columns, so each row goes alone.
        wanted = [
            fitted.get_prediction([1, x], weights=weight).conf_int(obs=True)[0, 1]
            for x, weight in zip((2, 3), weights, strict=True)
        ]
        assert_digits(reply["predictions"]["pi_upper"], wanted, 9)

    return check


def has_residuals(reply):
    assert_digits(reply["residuals"]["residual"], Y - np.polyval(LINE, X), 9, 1)


def hats(*knots):
    """The linear B-splines on these knots, less the first."""
    return [np.interp(X, knots, unit) for unit in np.eye(len(knots))[1:]]


# The words, and a function that gives the rest of a Remedy. No model is fitted until it is called.
DOCUMENTS = {
    "Upgrade the service": lambda: (
        updating(saved(rows=FIRST) | {"format": saved()["format"] + 1}),
        {"model": saved(rows=FIRST)},
    ),
    "Send the model exactly as a reply gave it": lambda: (
        updating(saved(rows=FIRST) | {"checksum": saved()["checksum"]}),
        {"model": saved(rows=FIRST)},
    ),
    "needs either model or models": lambda: (updating() | {"model": None}, updating()),
    "Give exactly one of them": lambda: (updating(models=keyed()), {"models": None}),
    "Send fewer at once": lambda: (
        predicting(EAST_ROW, models=keyed(), limits=Limits(max_groups=2)),
        {"models": keyed()[:2]},
        EAST_AT_2,
    ),
    "must be those of a grouped fit's reply": lambda: (
        predicting(EAST_ROW, models=[{"key": {}, "model": saved()}]),
        {"models": keyed()},
        EAST_AT_2,
    ),
    "have the same key. Merge them": lambda: (
        predicting(EAST_ROW, models=[*map(east, halves())]),
        {"models": [east(merge(models=halves())["model"])]},
        AT_2,
    ),
}

UPDATES = {
    'set standard_errors to "classical"': lambda: (
        updating(saved(rows=FIRST, standard_errors="HC3")),
        {"standard_errors": "classical"},
        errors(),
    ),
    "has only sums. Drop it": lambda: (updating(include="residuals"), {"include": None}),
    "or fit all the rows in one call": lambda: (
        updating(include="residuals"),
        {"call": calls.FIT, "model": None, "file": CSV},
        has_residuals,
    ),
    'standard_errors "HC3" needs the residual of every row': lambda: (
        updating(standard_errors="HC3"),
        {"call": calls.FIT, "model": None, "file": CSV},
        errors(cov_type="HC3"),
    ),
    "Leave it out: the model has it": lambda: (updating(formula="y ~ z"), {"formula": None}),
    "Give the new rows weights too": lambda: (
        updating(saved(rows=FIRST, weights=Z[FIRST])),
        {"weights": Z[SECOND]},
        errors(weights=Z),
    ),
    "Drop weights": lambda: (updating(weights="z"), {"weights": None}),
    "Drop counts": lambda: (updating(counts="n"), {"counts": None}),
    "Send at least one": lambda: (updating(file="x,y\n"), updating()),
}

MERGES = {
    "Fit the parts with the same options": lambda: (
        merging([saved(rows=FIRST), saved("y ~ z", SECOND)]),
        {"models": halves()},
    ),
    "Give the rows a column of numbers": lambda: (
        merging(halves("y ~ row()")),
        {"models": halves("y ~ i")},
        fits(NUMBERS),
    ),
    "Give center and scale in the formula": lambda: (
        merging(halves("y ~ scale(x)")),
        {"models": halves("y ~ scale(x, center = 10, scale = 5)")},
        fits((np.array(X) - 10) / 5),
    ),
    "Give knots and Boundary.knots in the formula": lambda: (
        merging(halves("y ~ bs(x, 2, degree = 1)")),
        {"models": halves(KNOTTED)},
        fits(*hats(0, 10, 20)),
    ),
    "or update one model with the other's rows": lambda: (
        merging(halves("y ~ center(x)")),
        updating(saved("y ~ center(x)", FIRST), models=None),
        fits(X - np.mean(X[FIRST])),
    ),
    "takes only application/json": lambda: (
        merging(halves(), file=CSV),
        {"file": NO_TABLE},
    ),
}

PREDICTIONS = {
    "nothing to answer. Send a table": lambda: (predicting(), {"file": TWO_ROWS}, AT_2_3),
    "or give predict_at or": lambda: (predicting(), {"predict_at": [2]}, AT_2),
    "or solve_for": lambda: (predicting(), {"solve_for": [20]}, solves(20)),
    "no rows to predict at. Send at least one": lambda: (
        predicting("x\n"),
        {"file": TWO_ROWS},
        AT_2_3,
    ),
    "The table stands in for predict_at": lambda: (
        predicting(TWO_ROWS, predict_at=[2]),
        {"predict_at": None},
        AT_2_3,
    ),
    "Give only one of them": lambda: (
        predicting(TWO_ROWS, predict_at=[2]),
        {"file": NO_TABLE},
        AT_2,
    ),
    "Ask for it alone, as JSON": lambda: (
        predicting(TWO_ROWS, solve_for=[20]),
        {"file": NO_TABLE},
        solves(20),
    ),
    "Send a table, or give predict_at as": lambda: (
        predicting(models=keyed(), predict_at=[2]),
        {"file": EAST_ROW, "predict_at": None},
        EAST_AT_2,
    ),
    "as records, with the key of each row": lambda: (
        predicting(models=keyed(), predict_at=[2]),
        {"predict_at": [{"g": "east", "x": 2}]},
        EAST_AT_2,
    ),
    "Send its model": lambda: (
        predicting(EAST_ROW, models=keyed()[1:]),
        {"models": keyed()},
        EAST_AT_2,
    ),
    "3 entries for 2 rows. Give one each": lambda: (
        predicting(TWO_ROWS, model=saved(weights=Z), new_weights=[1, 2, 3]),
        {"new_weights": [1, 2]},
        observes(1, 2),
    ),
    "for 2 rows. Give one each, or one for all": lambda: (
        predicting(TWO_ROWS, model=saved(weights=Z), new_weights=[1, 2, 3]),
        {"new_weights": 3},
        observes(3, 3),
    ),
    "predict_at has 2. Give one each": lambda: (
        predicting(model=saved(weights=Z), predict_at=[2, 3], new_weights=[1, 2, 3]),
        {"new_weights": [1, 2]},
        observes(1, 2),
    ),
    "has 2. Give one each, or one for all": lambda: (
        predicting(model=saved(weights=Z), predict_at=[2, 3], new_weights=[1, 2, 3]),
        {"new_weights": 3},
        observes(3, 3),
    ),
    "must be above 0, since a weight is 1/variance": lambda: (
        predicting("x,z\n2,1\n3,-1\n", model=saved(weights="z")),
        {"file": "x,z\n2,1\n3,4\n"},
        observes(1, 4),
    ),
    "Predict at fewer rows": lambda: (
        predicting("x\n" + "2\n" * 999, limits=Limits(max_solve_work=999)),
        {"file": TWO_ROWS},
        AT_2_3,
    ),
    "allows. Predict at fewer rows": lambda: (
        predicting(predict_at=[2] * 999, limits=Limits(max_solve_work=999)),
        {"predict_at": [2]},
        AT_2,
    ),
    'Give each new row its number, from 1, in a column "row()"': lambda: (
        predicting("x\n2\n", model=saved("y ~ row()")),
        {"file": "row()\n25\n"},
        predicts(np.polyval(np.polyfit(NUMBERS, Y, 1), 25)),
    ),
    "fitted on plain numbers. Give numbers": lambda: (
        predicting("x\n2026-03-04\n"),
        {"file": "x\n2\n"},
        AT_2,
    ),
    "or 2026-03-04T09:30:00Z": lambda: (
        predicting("t\n20516\n", model=saved("y ~ t")),
        {"file": "t\n2026-03-04T09:30:00Z\n"},
        predicts(np.polyval(np.polyfit(counted(DAYS), Y, 1), 20516 + 9.5 / 24)),
    ),
    "Fill it in, or leave the row out": lambda: (
        predicting(predict_at=[2, None], missing="error"),
        {"predict_at": [2, 3]},
        AT_2_3,
    ),
}
REMEDIES = DOCUMENTS | UPDATES | MERGES | PREDICTIONS


@pytest.mark.parametrize("words", REMEDIES)
def test_the_remedy_gives_the_right_answer(words):
    Remedy(words, *REMEDIES[words]()).follow()


def test_too_many_predictions_for_json_come_as_a_table():
    options = {"model": saved(), "limits": Limits(max_reply_values=50)}
    detail = refusal(fit_file, CSV, call=calls.PREDICT, **options).detail
    assert "Ask for a table, with Accept: text/csv" in detail
    body = {"columns": XY, "model": saved()}
    table = calls.answer_document(calls.PREDICT.giving(AS_CSV), body, {}, options["limits"])
    assert_digits(read_table(table)["value"], np.polyval(LINE, X), 10)


def read_table(attachment):
    content = attachment.content
    if isinstance(content, bytes):
        return pd.read_csv(io.BytesIO(content))
    with content:
        content.seek(0)
        return pd.read_csv(content)
