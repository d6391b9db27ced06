"""Cross-validation, the comparison of models and the test for lack of fit, against refitting."""

import math

import numpy as np
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

from tests.stats.test_against_statsmodels import formulas, seeds, table
from tests.support.calls import codes, compare, fit, fit_file, groups, refusal, update
from tests.support.digits import assert_digits, assert_same
from tests.support.exact import ExactFit, dot, root
from tests.support.problems import wild_problems
from tests.support.tables import as_csv

VALIDATED = {"include": ["cross_validation"]}


def refitted(frame, folds, **options):
    """The weighted mean squared error of predicting each fold from a fit of the others."""
    errors = np.empty(len(frame))
    for fold in np.unique(folds):
        train, test = (frame[chosen].to_dict("list") for chosen in (folds != fold, folds == fold))
        predicted = fit(columns=train, predict_at=test, **options)["predictions"]["value"]
        errors[folds == fold] = test["y"] - np.array(predicted)
    return np.average(errors**2, weights=frame.w if options.get("weights") else None)


@given(
    formulas, seeds, st.sampled_from([None, 2, 7, "site"]), st.booleans(), st.sampled_from([0, 3])
)
def test_folds_against_refitting(pieces, seed, folds, weighted, ridge):
    frame = table(seed, 90).assign(site=lambda f: f.site % 4)
    frame = frame[:45] if folds is None and "g*h" not in pieces else frame
    options = {
        "formula": "y ~ " + " + ".join(pieces),
        "weights": "w" if weighted else None,
        "ridge": ridge,
    }
    found = fit(columns=frame.to_dict("list"), folds=folds, **options, **VALIDATED)[
        "cross_validation"
    ]
    numbers = frame.site.to_numpy() if folds == "site" else np.arange(len(frame)) % (folds or 999)
    squares, weights = refitted(frame, numbers, **options), frame.w if weighted else None
    spread = np.average((frame.y - np.average(frame.y, weights=weights)) ** 2, weights=weights)
    wanted = [len(set(numbers)), math.sqrt(squares), 1 - squares / spread]
    assert_digits(list(found.values()), wanted, 10, 1e-3)


@given(wild_problems(most_degree=3), st.sampled_from([None, 6]))
def test_a_fold_s_error_keeps_its_digits(problem, folds):
    design, y, size = problem.design(), problem.columns["y"], len(problem.columns["y"])
    weights, numbers = problem.exact().weights, np.arange(size) % (folds or size)
    if folds is None:
        exact = problem.exact()
        errors = [e / (1 - h) for e, h in zip(exact.residuals, exact.leverage, strict=True)]
    else:
        errors = [0] * size
        for fold in range(folds):
            rows = np.flatnonzero(numbers != fold)
            others = ExactFit([design[i] for i in rows], y[rows], [weights[i] for i in rows])
            for row in np.flatnonzero(numbers == fold):
                errors[row] = problem.exact().y[row] - dot(design[row], others.beta)
    found = fit(**problem.request(), folds=folds, **VALIDATED)["cross_validation"]
    assert_digits(found["rmse"], root(dot(weights, [e * e for e in errors]) / sum(weights)), 11)


@pytest.mark.parametrize("folds", [None, 5, "site"])
def test_a_stream_gives_the_same_folds(folds, small_frames, small_blocks):
    frame = table(1).assign(a=lambda f: f.a.mask(f.index % 11 == 0))
    options = {
        "formula": "y ~ a * g",
        "folds": folds,
        "include": ["cross_validation", "lack_of_fit"],
    }
    whole = fit(columns=frame.to_dict("list"), **options)
    small_blocks(7)
    streamed = fit_file(as_csv(frame.to_dict("list")), **{k: v for k, v in options.items() if v})
    for section in ("cross_validation", "coefficients"):
        assert_same(streamed[section], whole[section])


@pytest.mark.parametrize("folds", [None, 3])
def test_a_level_in_one_fold_cannot_be_predicted(folds):
    frame = table(2).assign(g=lambda f: f.g.mask(f.index == 4, "lone"))
    reply = fit(columns=frame.to_dict("list"), formula="y ~ a + g", folds=folds, **VALIDATED)
    assert (reply["cross_validation"]["rmse"], codes(reply)) == (None, ["undefined"])


def test_each_group_has_the_folds_that_it_would_have_alone():
    frame, options = table(3), {"formula": "y ~ a", "folds": 4, **VALIDATED}
    for group in groups(columns=frame.to_dict("list"), group_by="g", **options)["groups"]:
        alone = fit(columns=frame[frame.g == group["key"]["g"]].to_dict("list"), **options)
        assert_same(group["fit"], alone)


def test_an_update_has_no_folds():
    model = fit(x=[1, 2, 3], y=[1, 3, 2], include=["model"])["model"]
    assert refusal(update, model=model, x=[4], y=[4], **VALIDATED).place == {"option": "include"}


@given(seeds, st.booleans())
def test_models_are_compared_on_common_rows(seed, weighted):
    frame = table(seed).assign(
        b=lambda f: f.b.mask(f.index % 7 == 0), g=lambda f: f.g.mask(f.index == 3)
    )
    texts = ["y ~ a", "y ~ a + b", "y ~ a*g + b"]
    columns = frame.astype(object).where(frame.notna(), None).to_dict("list")
    reply = compare(columns=columns, formulas=texts, weights="w" if weighted else None)
    common = frame.dropna()
    fits = [smf.wls(text, common, weights=common.w if weighted else 1).fit() for text in texts]
    for ours, theirs, before in zip(reply["models"], fits, [None, *fits], strict=False):
        # statsmodels does not count sigma as a parameter.
        wanted = [len(common), theirs.rsquared, theirs.aic + 2, theirs.bic + math.log(len(common))]
        assert_digits([ours[name] for name in ("n", "r_squared", "aic", "bic")], wanted, 10)
        if before is not None:
            assert_digits([ours["f"], ours["p_value"]], theirs.compare_f_test(before)[:2], 7, 1e-9)
    assert codes(reply) == ["rows_dropped"]


@pytest.mark.parametrize(
    ("smaller", "larger", "nested"),
    [
        ("c", "ns(c, 3)", True),
        ("poly(c, 2)", "bs(c, 5)", True),
        ("site", "C(site)", True),
        ("I(a + b)", "a + b", True),
        ('I(g == "q")', "g", True),
        ("offset(a)", "a", True),
        ("a", "0 + a + g", True),
        ("a", "0 + a + b + c", False),
        ("log(c)", "poly(c, 2)", False),
        ("ns(c, 2)", "ns(c, 3)", False),
        ("a + b", "a", False),
        ("offset(b)", "a", False),
    ],
)
def test_nesting_is_a_matter_of_the_columns(smaller, larger, nested):
    columns, texts = table(4).to_dict("list"), [f"y ~ {smaller}", f"y ~ {larger}"]
    reply = compare(columns=columns, formulas=texts)
    if not nested:
        assert (reply["models"][1]["f"], codes(reply)[0]) == (None, "undefined")
        assert ("not_comparable" in codes(reply)) == (smaller == "offset(b)" or larger[0] == "0")
        return
    few, many = (fit(columns=columns, formula=text)["statistics"] for text in texts)
    squares = [own["residual_std_error"] ** 2 * own["df_residual"] for own in (few, many)]
    added = (squares[0] - squares[1]) / (few["df_residual"] - many["df_residual"])
    assert_digits(reply["models"][1]["f"], added / many["residual_std_error"] ** 2, 9)


def test_a_stream_is_compared_as_a_whole_table_is(small_frames):
    columns, texts = table(5).to_dict("list"), ["y ~ c", "y ~ ns(c, 3) + g"]
    streamed = fit_file(as_csv(columns), call=compare.args[0], formulas=texts, folds=4)
    assert_same(streamed, compare(columns=columns, formulas=texts, folds=4))


def test_different_left_sides_are_not_compared():
    error = refusal(compare, columns=table(6).to_dict("list"), formulas=["c ~ a", "log(c) ~ a"])
    assert error.place == {"option": "formulas"}


@given(seeds, st.booleans())
def test_lack_of_fit(seed, weighted):
    frame = table(seed).assign(x=lambda f: f.site % 5 + 1.0)
    options = {"formula": "y ~ log(x) + h", "weights": "w" if weighted else None}
    found = fit(columns=frame.to_dict("list"), include=["lack_of_fit"], **options)["lack_of_fit"]
    few, cells = (
        smf.wls(text, frame, weights=frame.w if weighted else 1).fit()
        for text in ("y ~ np.log(x) + h", "y ~ C(x) * h")
    )
    assert_digits([found["f"], found["p_value"], found["df"]], cells.compare_f_test(few), 8)


def test_lack_of_fit_needs_replicates():
    reply = fit(x=[1, 2, 3, 4], y=[1, 3, 2, 5], include=["lack_of_fit"])
    assert (reply["lack_of_fit"]["f"], codes(reply)) == (None, ["undefined"])
