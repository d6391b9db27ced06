"""A small clean table, ways to spoil it, and its fit by NumPy."""

from datetime import date, timedelta

import numpy as np
import pytest

from tests.support.calls import field
from tests.support.digits import assert_digits
from tests.support.tables import WRITERS, XLSX, as_csv

_RNG = np.random.default_rng(10)
ROWS = 24
X = _RNG.uniform(1, 20, ROWS).round(2).tolist()
Z = _RNG.uniform(1, 9, ROWS).round(2).tolist()
G = ["east", "north", "west"] * (ROWS // 3)
Y = (30 - 1.1 * np.array(X) + [0, 4, 9] * (ROWS // 3) + _RNG.normal(size=ROWS)).round(2).tolist()
DAYS = [date(2024, 1, 15) + timedelta(17 * row) for row in range(ROWS)]
MONTHS = [date(2023 + row // 12, row % 12 + 1, 1) for row in range(ROWS)]
XY = {"x": X, "y": Y}
XGY = {"x": X, "g": G, "y": Y}
CSV = as_csv(XY)

# Text files and sheets have no null or type of their own. The other formats have.
UNTYPED = {
    "csv": WRITERS["text/csv"],
    "tsv": WRITERS["text/tab-separated-values"],
    "xlsx": WRITERS[XLSX],
    "xls": WRITERS["application/vnd.ms-excel"],
    "xlsb": WRITERS["application/vnd.ms-excel.sheet.binary.macroenabled.12"],
    "ods": WRITERS["application/vnd.oasis.opendocument.spreadsheet"],
}
TYPED = {
    "json": WRITERS["application/json"],
    "ndjson": WRITERS["application/x-ndjson"],
    "arrow": WRITERS["application/vnd.apache.arrow.stream"],
    "parquet": WRITERS["application/vnd.apache.parquet"],
}


def each(name, cases):
    """Run a test for each value of a dictionary, under its key."""
    return pytest.mark.parametrize(name, cases.values(), ids=list(cases))


untyped, typed = each("write", UNTYPED), each("write", TYPED)
any_format = each("write", UNTYPED | TYPED)


def put(cells, value, *rows):
    """Return the cells with another value in some rows."""
    return [value if row in rows else cell for row, cell in enumerate(cells)]


def counted(days):
    """Return dates as days since 1970."""
    return [(day - date(1970, 1, 1)).days for day in days]


def dummies(labels):
    """Return a column of 0 and 1 for each level but the first."""
    return [[label == level for label in labels] for level in sorted(set(labels))[1:]]


def assert_fit(reply, *columns, y=Y, without=(), intercept=True):
    """The reply is NumPy's fit of `y` on the columns, less the rows in `without`."""
    design = np.array([*[np.ones(len(y))] * intercept, *columns], float).T
    design, y = np.delete(design, without, 0), np.delete(np.array(y, float), without)
    lengths = np.linalg.norm(design, axis=0)
    # Dates and identifiers lie far from 0, which would cost NumPy its digits.
    means = design.mean(axis=0) * (np.arange(len(lengths)) > 0) * intercept
    spreads = np.linalg.norm(design - means, axis=0)
    wanted = np.linalg.lstsq((design - means) / spreads, y)[0] / spreads
    wanted[0] -= means @ wanted
    assert reply["statistics"]["n"] == len(y), reply["statistics"]
    # Each term is judged by its share of the fitted values.
    assert_digits(field(reply, "estimate") * lengths, wanted * lengths, 9, np.linalg.norm(y))
