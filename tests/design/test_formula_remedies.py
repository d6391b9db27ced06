"""Whatever the refusal of a formula or a design advises, doing it gives the right fit."""

import numpy as np
import pytest

from gramfit.runtime.limits import Limits
from tests.readers.remedies import Remedy, by_words, fits
from tests.readers.sample import MONTHS, ROWS, G, X, Y, Z, counted, dummies, put
from tests.support.tables import as_csv

TWINS = put(G, "North", 1, 4)
IDS = [f"id{min(row, ROWS - 3):02}" for row in range(ROWS)]
HIGH = [int(x >= 10) for x in X]
TABLE = {"x": X, "z": Z, "g": G, "y": Y, "twins": TWINS, "id": IDS, "t": MONTHS, "high": HIGH}
TABLE |= dict.fromkeys(["unit-price", "unit price", "cost$", "2nd"], Z)
FILE = as_csv(TABLE)
DAYS = counted(MONTHS)
XZ = fits(X, Z)


def waves(values, period):
    angles = 2 * np.pi * np.array(values) / period
    return fits(np.sin(angles), np.cos(angles))


def rewritten(words, refused, followed, check=fits(X), **limits):  # noqa: B008
    request = {"file": FILE, "formula": refused, "limits": Limits(**limits)}
    return Remedy(words, request, {"formula": followed}, check)


GRAMMAR = [
    rewritten("Write it as target ~ terms", "y = x", "y ~ x"),
    rewritten("~ cannot stand here. Write it as target ~ terms", "y ~ x ~ z", "y ~ x + z", XZ),
    rewritten("Put an operator before it", "y ~ x z", "y ~ x + z", XZ),
    rewritten("A column or term should come first", "y ~ * x", "y ~ x"),
    rewritten("should follow", "y ~ x +", "y ~ x + z", XZ),
    rewritten("backticks", "y ~ unit price", "y ~ `unit price`", fits(Z)),
    rewritten("backticks", "y ~ 2nd", "y ~ `2nd`", fits(Z)),
    rewritten("backticks", "y ~ cost$", "y ~ `cost$`", fits(Z)),
    rewritten("Write `unit-price`", "y ~ x + unit-price", "y ~ x + `unit-price`", XZ),
    rewritten(
        "Put backticks around a column's name", 'y ~ log("x")', "y ~ log(`x`)", fits(np.log(X))
    ),
    rewritten("goes inside I()", "y ~ x >= 10", "y ~ I(x >= 10)", fits(HIGH)),
]

TERMS = [
    rewritten("Add a term", "y ~ 0", "y ~ 0 + x", fits(X, intercept=False)),
    rewritten("Put arithmetic inside I()", "y ~ 2*x", "y ~ I(2*x)", fits(np.multiply(2, X))),
    rewritten("write I(x^0.5)", "y ~ x^0.5", "y ~ I(x^0.5)", fits(np.sqrt(X))),
    rewritten("Did you mean 'log'?", "y ~ ln(x)", "y ~ log(x)", fits(np.log(X))),
    rewritten(
        "write it as poly(x, degree)", "y ~ poly(x)", "y ~ poly(x, 2)", fits(X, np.square(X))
    ),
    rewritten("Did you mean 'high'?", "y ~ hihg", "y ~ high", fits(HIGH)),
    rewritten(
        'as in ref="north"', "y ~ C(g, ref=log(x))", 'y ~ C(g, ref="east")', fits(*dummies(G))
    ),
    rewritten(
        "Did you mean 'east'?", 'y ~ C(g, ref="eats")', 'y ~ C(g, ref="east")', fits(*dummies(G))
    ),
    rewritten("lower(twins) to join them", "y ~ twins", "y ~ lower(twins)", fits(*dummies(G))),
    rewritten("C(twins) to keep them apart", "y ~ twins", "y ~ C(twins)", fits(*dummies(TWINS))),
    rewritten("Leave it out of the model", "y ~ x + id", "y ~ x"),
    rewritten("wrap it in C()", "y ~ id", "y ~ C(id)", fits(*dummies(IDS))),
    rewritten("use a model that allows its value", "y ~ log(high)", "y ~ high", fits(HIGH)),
]

PERIODS = [
    rewritten(
        "a period counts days", "y ~ fourier(t, 12, 1)", "y ~ fourier(t, 365, 1)", waves(DAYS, 365)
    ),
    rewritten(
        'or as "day", "week" or "year"',
        "y ~ fourier(t, 12, 1)",
        'y ~ fourier(t, "year", 1)',
        waves(DAYS, 365.25),
    ),
    rewritten(
        '"year" in quotes',
        "y ~ fourier(t, 'annual', 1)",
        'y ~ fourier(t, "year", 1)',
        waves(DAYS, 365.25),
    ),
    rewritten(
        "Give the period as a number",
        'y ~ fourier(x, "week", 1)',
        "y ~ fourier(x, 7, 1)",
        waves(X, 7),
    ),
]

SIZES = [
    rewritten(
        "Use a lower degree",
        "y ~ poly(x, 3)",
        "y ~ poly(x, 2)",
        fits(X, np.square(X)),
        max_degree=2,
    ),
    rewritten("Use fewer terms", "y ~ x + z + high", "y ~ x + z", XZ, max_columns=3),
    rewritten("group them", "y ~ C(id)", "y ~ g", fits(*dummies(G)), max_columns=9),
    rewritten("leave it out", "y ~ x + C(id)", "y ~ x", max_columns=9),
    rewritten(
        "Cross fewer terms",
        "y ~ x*z*high*g*t",
        "y ~ x*z",
        fits(X, Z, np.multiply(X, Z)),
        max_columns=4,
    ),
    Remedy(
        "A dot stands for all other columns",
        {
            "file": as_csv({"x": X, "z": Z, "y": Y}),
            "formula": "y ~ x + z",
            "limits": Limits(max_formula_length=6),
        },
        {"formula": "y ~ ."},
        XZ,
    ),
]


@pytest.mark.parametrize("remedy", GRAMMAR + TERMS + PERIODS + SIZES, ids=by_words)
def test_the_remedy_gives_the_right_fit(remedy):
    remedy.follow()
