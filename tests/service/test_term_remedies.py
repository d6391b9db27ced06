"""Whatever the refusal of a term, of weights or of counts advises, doing it gives the right fit."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from gramfit.runtime.limits import Limits
from tests.design.test_formula_remedies import waves
from tests.design.test_option_remedies import CLUSTERED, HAC, NEWEY_WEST, errors
from tests.readers.remedies import Remedy, by_words, fits
from tests.readers.sample import DAYS, ROWS, XGY, XY, G, X, Y, Z, counted, dummies, put
from tests.support.calls import field
from tests.support.digits import assert_digits
from tests.support.tables import as_csv

COUNTS = [1, 2, 3, 1] * (ROWS // 4)
MONTH = [day.month for day in DAYS]
HALVES = ["a"] * (ROWS // 2) + ["b"] * (ROWS // 2)
TABLE = {"x": X, "z": Z, "g": G, "h": HALVES, "t": DAYS, "m": MONTH, "n": COUNTS, "y": Y}
TABLE["one"] = [1] * ROWS
FILE = as_csv(TABLE)
XS, ZS, GS, TS = map(np.array, (X, Z, G, counted(DAYS)))
LATE = TS > 19875  # 2024-06-01
SINGLE = np.equal(COUNTS, 1)
REPEATED = {"x": np.repeat(X, COUNTS).tolist(), "y": np.repeat(Y, COUNTS).tolist()}
XZ = fits(X, Z)


def rewritten(words, refused, followed, check=fits(X), **limits):  # noqa: B008
    request = {"file": FILE, "formula": refused, "limits": Limits(**limits)}
    return Remedy(words, request, {"formula": followed}, check)


def line(**options):
    return {"file": FILE, "formula": "y ~ x", **options}


def spoilt(column, value, **options):
    return line(file=as_csv(TABLE | {column: put(TABLE[column], value, 4)}), **options)


def spans(*columns):
    """Return a check that holds in any basis of the columns, as a spline has its own."""

    def check(reply):
        wanted = sm.OLS(Y, sm.add_constant(np.transpose(columns))).fit()
        assert len(reply["coefficients"]) == len(wanted.params)
        assert_digits(reply["statistics"]["r_squared"], wanted.rsquared, 10)

    return check


def bent(*knots, degree=1, x=XS):
    powers = (x**power for power in range(1, degree + 1))
    return spans(*powers, *(np.maximum(x - knot, 0) ** degree for knot in knots))


def repeated(**options):
    def check(reply):
        wanted = sm.OLS(REPEATED["y"], sm.add_constant(REPEATED["x"])).fit(**options)
        assert_digits(field(reply, "estimate"), wanted.params, 9)
        assert_digits(field(reply, "std_error"), wanted.bse, 9)

    return check


def sum_to_zero(reply):
    fitted = smf.ols("y ~ x * C(g, Sum)", pd.DataFrame(XGY)).fit()
    wanted = sm.stats.anova_lm(fitted, typ=3)["F"][["x", "C(g, Sum)", "x:C(g, Sum)"]]
    found = {row["term"]: row["f"] for row in reply["anova"]}
    assert_digits([found["x"], found["g"], found["x:g"]], wanted, 9)


CONDITIONS = [
    rewritten("Write a date, such as", "y ~ I(t > 2024)", 'y ~ I(t > "2024-06-01")', fits(LATE)),
    rewritten('it as "2026-03-04"', 'y ~ I(t > "June")', 'y ~ I(t > "2024-06-01")', fits(LATE)),
    rewritten("a number, without quotes", 'y ~ I(x > "9")', "y ~ I(x > 9)", fits(XS > 9)),
    rewritten("To compare, write ==", "y ~ pmax(n = 1, 0)", "y ~ pmax(n == 1, 0)", fits(SINGLE)),
    rewritten("write I(a == b)", "y ~ n = 1", "y ~ I(n == 1)", fits(SINGLE)),
    rewritten(
        'Write I(g == "a" | g == "b")',
        'y ~ I(g %in% c("east", "west"))',
        'y ~ I(g == "east" | g == "west")',
        fits(GS != "north"),
    ),
    rewritten(
        "Write a < x & x < b",
        "y ~ I(5 < x < 15)",
        "y ~ I(5 < x & x < 15)",
        fits((XS > 5) & (XS < 15)),
    ),
    rewritten("as it is: write I(x > 0)", "y ~ C(x > 9)", "y ~ I(x > 9)", fits(XS > 9)),
    rewritten(
        "only with a column as it stands",
        'y ~ I(log(g) == "east")',
        'y ~ I(g == "east")',
        fits(GS == "east"),
    ),
]

FUNCTIONS = [
    rewritten("cannot stand here. Remove it", "y ~ x)", "y ~ x"),
    rewritten("Use fewer brackets", "y ~ ((((x))))", "y ~ (x)", max_formula_depth=3),
    rewritten("does not vary. Remove the term", "y ~ x + scale(one)", "y ~ x"),
    rewritten("does not vary. Remove the term", "y ~ x + ns(one, 2)", "y ~ x"),
    rewritten("write C() of it", "y ~ month(m)", "y ~ C(m)", fits(*dummies(MONTH))),
    rewritten("Add it with +", "y ~ x:offset(z)", "y ~ x + offset(z)", fits(X, y=Y - ZS)),
    rewritten("write it as pmax(a, b)", "y ~ pmax(x)", "y ~ pmax(x, z)", fits(np.maximum(X, Z))),
    rewritten("write it as log(x, base)", "y ~ log(x, b = 2)", "y ~ log(x, 2)", fits(np.log2(X))),
    rewritten("above 0, and not 1", "y ~ log(x, 1)", "y ~ log(x, 2)", fits(np.log2(X))),
    rewritten("scale must be above 0", "y ~ scale(x, 0, 0)", "y ~ scale(x, 0, 2)", fits(XS / 2)),
    rewritten("is a term of its own", "y ~ I(x + poly(z, 1))", "y ~ x + poly(z, 1)", XZ),
    rewritten("or a number", "y ~ C(n, ref = x)", "y ~ C(n, ref = 1)", fits(*dummies(COUNTS))),
    rewritten(
        "Use a smaller k",
        "y ~ fourier(x, 7, 9)",
        "y ~ fourier(x, 7, 1)",
        waves(X, 7),
        max_columns=9,
    ),
    rewritten(
        "a column of dates as it stands",
        'y ~ fourier(t + 1, "year", 1)',
        'y ~ fourier(t, "year", 1)',
        waves(TS, 365.25),
    ),
    rewritten(
        "or a lower degree", "y ~ poly(x, 5)", "y ~ poly(x, 2)", fits(X, XS**2), max_columns=4
    ),
    rewritten(
        "or to a lower order",
        "y ~ (x + z + m + n + t)^5",
        "y ~ (x + z + m + n + t)^1",
        fits(X, Z, MONTH, COUNTS, TS),
        max_columns=6,
    ),
    Remedy(
        "set anova_type to 3",
        line(formula="y ~ x * C(g, Sum)", include="anova"),
        {"formula": "y ~ x * g", "anova_type": 3},
        sum_to_zero,
    ),
    Remedy(
        "has no value in any row. Fill in its column",
        {"columns": {"x": [None] * ROWS, "y": Y}, "formula": "y ~ center(x)"},
        {"columns": XY},
        fits(XS - XS.mean()),
    ),
]

SPLINES = [
    rewritten(
        "Give other knots", "y ~ bs(x, knots = 99)", "y ~ bs(x, knots = 9)", bent(9, degree=3)
    ),
    rewritten(
        "Give other knots, or fewer",
        "y ~ bs(x, knots = c(9, 99), degree = 1)",
        "y ~ bs(x, knots = 9, degree = 1)",
        bent(9),
    ),
    rewritten(
        "both set the knots", "y ~ bs(x, 4, knots = 9)", "y ~ bs(x, knots = 9)", bent(9, degree=3)
    ),
    rewritten("Give one", "y ~ bs(x, 4, knots = 9)", "y ~ bs(x, 4)", bent(np.median(X), degree=3)),
    rewritten("Raise it", "y ~ bs(x, 2)", "y ~ bs(x, 3)", bent(degree=3)),
    rewritten("or lower degree", "y ~ bs(x, 2)", "y ~ bs(x, 2, degree = 2)", bent(degree=2)),
    rewritten("Use a smaller df", "y ~ bs(x, 12)", "y ~ bs(x, 3)", bent(degree=3), max_columns=9),
    rewritten(
        "takes two different numbers",
        "y ~ bs(x, Boundary.knots = 20)",
        "y ~ bs(x, Boundary.knots = c(0, 20))",
        bent(degree=3),
    ),
    *(
        rewritten(
            words,
            'y ~ bs(t, knots = "June", degree = 1)',
            f"y ~ bs(t, knots = {knot}, degree = 1)",
            bent(0, x=TS - 19875),
        )
        for words, knot in (("a knot must be a number", 19875), ("or a date", '"2024-06-01"'))
    ),
]

WEIGHTS = [
    Remedy(
        "~ cannot stand here. Remove it", line(weights="1*z ~"), {"weights": "1*z"}, errors(X, Z)
    ),
    Remedy(
        "Shorten it",
        line(weights="z * z / z", limits=Limits(max_formula_length=6)),
        {"weights": "z"},
        errors(X, Z),
    ),
    Remedy(
        "Add it as a column",
        line(weights="row()"),
        {"file": as_csv(XY | {"w": range(1, ROWS + 1)}), "weights": "w"},
        errors(weights=np.arange(1, ROWS + 1)),
    ),
    Remedy("Did you mean 'one'?", line(weights="1/ones"), {"weights": "1/one"}, errors()),
    Remedy("Put an operator before it", line(weights="1/2 z"), {"weights": "1/2*z"}, errors(X, Z)),
    Remedy("so it must be above 0", spoilt("z", -1, weights="z"), {"file": FILE}, errors(X, Z)),
    Remedy(
        "The weight for row 4 is missing. Fill it in",
        XY | {"weights": put(Z, None, 4), "missing": "error"},
        {"weights": Z},
        errors(X, Z),
    ),
    Remedy(
        "For the fitted rows, set weights",
        XY | {"new_weights": Z},
        {"new_weights": None, "weights": Z},
        errors(X, Z),
    ),
    Remedy("Correct it or", spoilt("n", 1.5, counts="n"), {"file": FILE}, repeated()),
    Remedy("name it in weights", line(counts="z"), {"counts": None, "weights": "z"}, errors(X, Z)),
    Remedy(
        "Repeat the rows",
        line(counts="n", **HAC),
        {"file": as_csv(REPEATED), "counts": None},
        repeated(**NEWEY_WEST),
    ),
    Remedy(
        "do not give. Repeat the rows, or use HC3",
        line(counts="n", **HAC),
        {"standard_errors": "HC3", "lags": None},
        repeated(cov_type="HC3"),
    ),
    Remedy(
        "Cluster by another column",
        line(standard_errors="cluster", cluster="one"),
        {"cluster": "g"},
        errors(**CLUSTERED),
    ),
    Remedy(
        "another column, or use HC1",
        line(standard_errors="cluster", cluster="one"),
        {"standard_errors": "HC1", "cluster": None},
        errors(cov_type="HC1"),
    ),
]

COLUMNS = [
    Remedy("characters. Shorten it", {"columns": {"x" * 9999: X, "y": Y}}, {"columns": XY}),
    Remedy("is listed twice. Remove it", XY | {"features": ["x", "x"]}, {"features": "x"}),
    Remedy("with. Add one", {"columns": {"y": Y}}, {"columns": XY}),
    Remedy(
        "or name it in features",
        {"columns": {"g": G, "y": Y}},
        {"features": "g"},
        fits(*dummies(G)),
    ),
    Remedy("x and y go together", {"x": X}, {"y": Y}),
    Remedy("or give a formula", {"columns": {"x": X, "mass": Y}}, {"formula": "mass ~ x"}),
    Remedy(
        "differ only in letter case. Correct one",
        spoilt("g", "North", formula="y ~ g"),
        {"file": FILE},
        fits(*dummies(G)),
    ),
    Remedy(
        "Correct or remove the row",
        spoilt("x", 0, formula="y ~ log(x)"),
        {"file": FILE},
        fits(np.log(X)),
    ),
    Remedy(
        "Fill them in",
        {"columns": {"x": [1, None] * 12, "z": [None, 1] * 12, "y": Y}},
        {"columns": XY | {"z": Z}},
        XZ,
    ),
]


@pytest.mark.parametrize(
    "remedy", CONDITIONS + FUNCTIONS + SPLINES + WEIGHTS + COLUMNS, ids=by_words
)
def test_the_remedy_gives_the_right_fit(remedy):
    remedy.follow()
