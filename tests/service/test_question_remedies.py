"""Whatever the refusal of a question to a fit advises, doing it gives the right answer."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from gramfit.runtime.limits import Limits
from gramfit.service import calls
from tests.design.test_option_remedies import predicts
from tests.readers.remedies import Remedy, by_words, fits
from tests.readers.sample import DAYS, ROWS, XY, G, X, Y, Z, counted, dummies
from tests.support.calls import field
from tests.support.digits import assert_digits
from tests.support.tables import as_csv

COUNTS = [1, 2, 3, 1] * (ROWS // 4)
TABLE = {"x": X, "z": Z, "g": G, "n": COUNTS, "one": [1] * ROWS, "i": range(ROWS), "y": Y}
FILE, FRAME = as_csv(TABLE), pd.DataFrame(TABLE)
EACH_ROW = np.arange(ROWS)
LINE, PARABOLA = np.polyfit(X, Y, 1), np.polyfit(X, Y, 2)
WITH_G = fits(X, *dummies(G))
SIGNED = [-2, -1, 1, 2] * (ROWS // 4)
# A bowl with its bottom at x = 10.
BOWL = (np.subtract(X, 10) ** 2 + np.divide(Z, 10)).tolist()
RIGHT = {name: np.compress(np.greater(X, 12), v).tolist() for name, v in (("x", X), ("y", BOWL))}


def asking(formula="y ~ x + z", **options):
    return {"file": FILE, "formula": formula, **options}


def validating(formula="y ~ x", **options):
    return asking(formula, include="cross_validation", **options)


def comparing(*formulas, **options):
    return {"file": FILE, "call": calls.COMPARE, "formulas": list(formulas), **options}


def ols(formula):
    return smf.ols(formula, FRAME).fit()


def f_test(hypothesis, formula="y ~ x + z"):
    def check(reply):
        [found], wanted = reply["tests"], ols(formula).f_test(hypothesis)
        assert found["df"] == wanted.df_num
        assert_digits([found["f"], found["p_value"]], [wanted.fvalue, wanted.pvalue], 8)

    return check


def restated(words, refused, followed, meant=None, formula="y ~ x + z", **limits):
    request = asking(formula, tests=refused, limits=Limits(**limits))
    return Remedy(words, request, {"tests": followed}, f_test(meant or followed, formula))


def means_by(column):
    def check(reply):
        at = pd.DataFrame({column: sorted(set(FRAME[column])), "x": np.mean(X)})
        wanted = ols(f"y ~ x + C({column})").get_prediction(at)
        assert_digits([mean["estimate"] for mean in reply["means"]], wanted.predicted_mean, 9)
        assert_digits([mean["std_error"] for mean in reply["means"]], wanted.se_mean, 9)

    return check


def validates(folds, counts=1):
    """Return a check of the error by folds, which has one for each row once it is repeated."""

    def check(reply):
        x, y = np.repeat(X, counts), np.repeat(Y, counts)
        own = np.array(folds)
        missed = [
            y[own == k] - np.polyval(np.polyfit(x[own != k], y[own != k], 1), x[own == k])
            for k in set(own)
        ]
        wanted = np.sqrt(np.mean(np.concatenate(missed) ** 2))
        assert_digits(reply["cross_validation"]["rmse"], wanted, 9)

    return check


def compares(*formulas):
    def check(reply):
        wanted = [*map(ols, formulas)]
        found = [model["r_squared"] for model in reply["models"]]
        assert_digits(found, [model.rsquared for model in wanted], 9)
        assert_digits(reply["models"][1]["f"], wanted[1].compare_f_test(wanted[0])[0], 9)

    return check


def type_2(reply):
    assert_digits(reply["anova"][0]["f"], ols("y ~ x + z").tvalues["x"] ** 2, 9)


def ridged(reply):
    x, y = X - np.mean(X), Y - np.mean(Y)
    slope = x @ y / (x @ x + 50)
    assert_digits(field(reply, "estimate"), [np.mean(Y) - slope * np.mean(X), slope], 9)


def ridged_with_g(reply):
    design = np.transpose([X, *dummies(G)])
    design -= design.mean(axis=0)
    wanted = np.linalg.solve(design.T @ design + 50 * np.eye(3), design.T @ Y)
    assert_digits(field(reply, "estimate")[1:], wanted, 9)


def reads(wanted):
    return lambda reply: assert_digits(reply["solutions"]["x"], [wanted], 9)


HYPOTHESES = [
    restated("a hypothesis is an equation", "x > z", "x = z"),
    restated("For several, write a = b, b = c", "x = z = 0", "x = z, z = 0"),
    restated("Shorten it", "x + x + x = z + z + z", "x = z", max_formula_length=12),
    restated("Name one", "1 = 0", "x = 0"),
    restated("contradict each other. Remove one", "x = 0, x = 1", "x = 1"),
    restated("multiplied only by a number", "x * z = 1", "2 * z = 1"),
    restated("The terms are", "w = 0", "z = 0"),
    restated("'g[north]', 'g[west]'", "g[wst] = 0", "g[west] = 0", "g[T.west] = 0", "y ~ x + g"),
    restated(
        "its coefficient is 0", "g[west] = g[east]", "g[west] = 0", "g[T.west] = 0", "y ~ x + g"
    ),
    restated("Give a list such as", [1], [["x = 0", "z = 0"]], "x = 0, z = 0"),
    restated("It may have 1,000 entries", ["x = z"] * 1001, "x = z"),
    restated("Ask for fewer", ["x = z"] * 999, "x = z", max_solve_work=10**8),
    restated("or smaller tests", ", ".join(["x = z"] * 999), "x = z", max_solve_work=10**8),
    Remedy('"anova" in include. Add it', asking(anova_type=2), {"include": "anova"}, type_2),
]

MEANS = [
    Remedy(
        "is undefined at the mean of its column. Drop means",
        {"columns": {"s": SIGNED, "g": G, "y": Y}, "formula": "y ~ I(1/s) + g", "means": "g"},
        {"means": None},
        fits(np.divide(1, SIGNED), *dummies(G)),
    ),
    Remedy("Its categories are 'g'", asking("y ~ x + g", means="h"), {"means": "g"}, means_by("g")),
    Remedy(
        "write C(n) in a formula",
        asking("y ~ x + n", means="n"),
        {"formula": "y ~ x + C(n)"},
        means_by("n"),
    ),
    Remedy(
        "Use its column as a category",
        asking('y ~ C(n) + I(g == "east")', means="n"),
        {"formula": "y ~ C(n) + g"},
        lambda reply: assert_digits(
            reply["means"][0]["estimate"],
            ols("y ~ C(n) + g").predict(pd.DataFrame({"n": 1, "g": G[:3]})).mean(),
            9,
        ),
    ),
]

FOLDS = [
    Remedy(
        "Use fewer.",
        validating(folds="i", limits=Limits(max_groups=3)),
        {"folds": "g"},
        validates(G),
    ),
    Remedy(
        '"cross_validation" in include. Add it',
        asking("y ~ x", folds=4),
        {"include": "cross_validation"},
        validates(EACH_ROW % 4),
    ),
    Remedy("a whole number of folds", validating(folds=2.5), {"folds": 4}, validates(EACH_ROW % 4)),
    Remedy("or the name of a column", validating(folds=2.5), {"folds": "g"}, validates(G)),
    Remedy("at least 2 folds", validating(folds=1), {"folds": 2}, validates(EACH_ROW % 2)),
    Remedy("a column with several labels", validating(folds="one"), {"folds": "g"}, validates(G)),
    Remedy(
        "Name a column of folds",
        validating(folds=4, counts="n"),
        {"folds": "g"},
        validates(np.repeat(G, COUNTS), COUNTS),
    ),
    Remedy(
        "or drop folds",
        validating(folds=4, counts="n"),
        {"folds": None},
        validates(np.arange(sum(COUNTS)), COUNTS),
    ),
    Remedy(
        "Use fewer folds",
        validating(folds=24, limits=Limits(max_solve_work=400)),
        {"folds": 2},
        validates(EACH_ROW % 2),
    ),
    Remedy(
        "folds, or fit fewer terms",
        validating("y ~ poly(x, 5)", folds=4, limits=Limits(max_solve_work=400)),
        {"formula": "y ~ x"},
        validates(EACH_ROW % 4),
    ),
]

NESTED = ["y ~ x", "y ~ x + z"]
COMPARISONS = [
    Remedy(
        "Give them the same left side",
        comparing("y ~ x", "log(y) ~ x + z"),
        {"formulas": NESTED},
        compares(*NESTED),
    ),
    Remedy(
        "Compare fewer formulas",
        comparing(*NESTED * 20, limits=Limits(max_solve_work=3000)),
        {"formulas": NESTED},
        compares(*NESTED),
    ),
    Remedy(
        "In entry 1 of formulas: The formula has a fault at position 6",
        comparing("y ~ x", "y ~ x z"),
        {"formulas": NESTED},
        compares(*NESTED),
    ),
]

COSTLY = asking("y ~ x + g", include="diagnostics", limits=Limits(max_solve_work=9999))
SECTIONS = [
    Remedy("Drop diagnostics", COSTLY, {"include": None}, WITH_G),
    Remedy("diagnostics, or fit fewer terms", COSTLY, {"formula": "y ~ x"}),
    Remedy(
        "Ask for less in include",
        asking("y ~ x", include="residuals", limits=Limits(max_reply_values=99)),
        {"include": None},
    ),
    *(
        Remedy(
            f"Drop ridge or {name}",
            asking("y ~ x", ridge=50, **asked),
            dict.fromkeys(asked),
            ridged,
        )
        for name, asked in {
            "standard_errors": {"standard_errors": "HC3"},
            "anova": {"include": "anova"},
            "lack_of_fit": {"include": "lack_of_fit"},
            "tests": {"tests": "x = 0"},
        }.items()
    ),
    Remedy(
        "no tests. Drop ridge", asking(ridge=50, tests="x = z"), {"ridge": None}, f_test("x = z")
    ),
    Remedy(
        "Drop ridge or means",
        asking("y ~ x + g", ridge=50, means="g"),
        {"means": None},
        ridged_with_g,
    ),
    Remedy(
        "no analysis of variance. Drop ridge",
        asking(ridge=50, include="anova", anova_type=2),
        {"ridge": None},
        type_2,
    ),
    Remedy(
        "no adjusted means. Drop ridge",
        asking("y ~ x + g", ridge=50, means="g"),
        {"ridge": None},
        means_by("g"),
    ),
]

PLANE = predicts(np.linalg.lstsq(np.c_[np.ones(ROWS), X, Z], Y)[0] @ [1, 2, 3])
PREDICTIONS = [
    Remedy("Give a list of rows", asking(predict_at=[2, 3]), {"predict_at": [[2, 3]]}, PLANE),
    Remedy(
        "or records with these names",
        asking(predict_at=[2, 3]),
        {"predict_at": [{"x": 2, "z": 3}]},
        PLANE,
    ),
    Remedy(
        "Predict at fewer rows",
        asking(predict_at=[[2, 3]] * 999, include="covariance", limits=Limits(max_solve_work=999)),
        {"predict_at": [[2, 3]]},
        PLANE,
    ),
    Remedy(
        "without predict_at. Drop it", XY | {"unknown_levels": "null"}, {"unknown_levels": None}
    ),
    Remedy(
        "Did you mean 'east'?",
        asking("y ~ g", predict_at=[{"g": "eats"}]),
        {"predict_at": [{"g": "east"}]},
        predicts(np.mean(Y[::3])),
    ),
    Remedy(
        "To predict at x alone, give it as predict_at",
        {"x": [2]},
        XY | {"predict_at": [2]},
        predicts(np.polyval(LINE, 2)),
    ),
    *(
        Remedy(
            words, XY | {"solve_for": [value]}, {"solve_for": [20]}, reads((20 - LINE[1]) / LINE[0])
        )
        for words, value in (("finite number. Correct it", "2O"), ("Give numbers", "2026-03-04"))
    ),
    Remedy(
        "The target is a date. Write each as a date",
        {"file": as_csv({"x": X, "y": DAYS}), "solve_for": [19875]},
        {"solve_for": ["2024-06-01"]},
        reads(np.roots(np.polyfit(X, np.subtract(counted(DAYS), 19875), 1))[0]),
    ),
    Remedy(
        "or y ~ poly(x, 2)",
        asking(solve_for=[20]),
        {"formula": "y ~ poly(x, 2)"},
        reads(min(np.roots(PARABOLA - np.array([0, 0, 20])), key=lambda x: abs(x - 10))),
    ),
    Remedy(
        "Fit only the rows of one branch",
        {"x": X, "y": BOWL, "degree": 2, "solve_for": [30]},
        RIGHT,
        reads(max(np.roots(np.polyfit(RIGHT["x"], np.subtract(RIGHT["y"], 30), 2)))),
    ),
]


@pytest.mark.parametrize(
    "remedy", HYPOTHESES + MEANS + FOLDS + COMPARISONS + SECTIONS + PREDICTIONS, ids=by_words
)
def test_the_remedy_gives_the_right_answer(remedy):
    remedy.follow()
