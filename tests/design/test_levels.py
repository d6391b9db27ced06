"""Which labels are one level, within a table and between a table and a saved model."""

import unicodedata

import numpy as np
import pytest

from gramfit.service import calls
from tests.readers.sample import ROWS, XGY, G, X, Y, any_format, assert_fit, dummies, put, untyped
from tests.support.calls import field, fit, fit_file, merge, predict, refusal, update
from tests.support.digits import assert_digits
from tests.support.tables import as_csv

HALF = ROWS // 2
SPELLINGS = [(["1.0", "2.0"], [1, 2]), (["False", "True"], [False, True])]
SAVED = {"formula": "y ~ x + C(g)", "include": ["model"]}
SECOND = [0, 1] * HALF


def part(levels, rows):
    return {"x": X[rows], "g": (levels * HALF)[rows], "y": Y[rows]}


@any_format
def test_levels_that_differ_only_in_case_are_a_question(write):
    labels = put(G, "North", 1, 4)
    file = write(XGY | {"g": labels})
    assert "'North' and 'north'" in refusal(fit_file, file, formula="y ~ x + g").detail
    assert_fit(fit_file(file, formula="y ~ x + lower(g)"), X, *dummies(G))
    assert_fit(fit_file(file, formula="y ~ x + C(g)"), X, *dummies(labels))


@any_format
def test_labels_in_either_unicode_form_are_one_level(write):
    labels = [label.replace("north", "nörd") for label in G]
    mixed = put(labels, unicodedata.normalize("NFD", "nörd"), 1, 4)
    assert_fit(fit_file(write(XGY | {"g": mixed}), formula="y ~ x + g"), X, *dummies(labels))


@any_format
@pytest.mark.parametrize("padding", ["\u00a0", "\u200b", "\ufeff "])
def test_padding_that_does_not_show_makes_no_level(write, padding):
    labels = put(put(G, f"north{padding}", 1), f"{padding}north", 4)
    assert_fit(fit_file(write(XGY | {"g": labels}), formula="y ~ x + g"), X, *dummies(G))


def test_a_fixed_width_exports_nuls_make_no_level():
    text = as_csv(XGY | {"g": put(G, "north\0\0", 1, 4)})
    assert_fit(fit_file(text, formula="y ~ x + g"), X, *dummies(G))


@untyped
@pytest.mark.parametrize(("spelled", "values"), SPELLINGS)
def test_an_update_joins_a_files_levels_and_jsons(write, spelled, values):
    file, columns = write(part(spelled, slice(HALF))), part(values, slice(HALF, None))
    assert_fit(update(model=fit_file(file, **SAVED)["model"], columns=columns), X, SECOND)
    model = fit(columns=columns, **SAVED)["model"]
    assert_fit(fit_file(file, call=calls.UPDATE, model=model), X, SECOND)


@pytest.mark.parametrize(("spelled", "values"), SPELLINGS)
def test_a_merge_and_a_prediction_join_them_too(spelled, values):
    first = fit_file(as_csv(part(spelled, slice(HALF))), **SAVED)["model"]
    second = fit(columns=part(values, slice(HALF, None)), **SAVED)["model"]
    assert_fit(merge(models=[first, second]), X, SECOND)
    design = np.column_stack([np.ones(ROWS), X, SECOND])[:HALF]
    wanted = np.linalg.lstsq(design, Y[:HALF])[0] @ [1, 5, 1]
    reply = predict(model=first, predict_at=[{"x": 5, "g": values[1]}])
    assert_digits(reply["predictions"]["value"], [wanted], 11)


def test_leading_zeros_make_another_level():
    model = fit_file(as_csv(part(["007", "008"], slice(HALF))), **SAVED)["model"]
    reply = update(model=model, columns=part([7, 8], slice(HALF, None)))
    assert sorted(field(reply, "term")[2:]) == ["g[008]", "g[7]", "g[8]"]
