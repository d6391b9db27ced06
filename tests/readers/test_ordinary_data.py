"""Clean tables are fitted, whatever their outliers, zeros, identifiers and signs.

A file may be asked about only where a documented condition holds. Each is stated again here,
apart from the code that applies it.
"""

import re
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gramfit.errors import GramfitError
from tests.readers.sample import TYPED, UNTYPED, counted, dummies
from tests.support.calls import field, fit_file, refusal
from tests.support.digits import assert_digits
from tests.support.exact import ExactFit, powers

KINDS = {
    "measured": lambda rng, n: rng.normal(rng.choice([-50, 0, 50]), 9, n).round(2),
    "skewed": lambda rng, n: rng.lognormal(3, 2, n).round(1),
    "losses": lambda rng, n: -rng.lognormal(1, 2, n).round(),
    "mostly zero": lambda rng, n: rng.integers(1, 500, n) * (rng.random(n) < 0.3),
    "counts": lambda rng, n: rng.poisson(3, n),
    "ratings": lambda rng, n: rng.choice([1, 2, 3, 9], n),
    "settings": lambda rng, n: rng.choice([-80, 4, 20], n),
    "years": lambda rng, n: rng.integers(1990, 2025, n),
    "serial numbers": lambda rng, n: np.arange(n) + rng.choice([0, 1, 990, 100_000]),
    "six digits": lambda rng, n: rng.integers(190_000, 210_000, n),
    "eight digits": lambda rng, n: rng.integers(19_000_000, 21_000_000, n),
}
OUTLIERS = [0, -1, -40, -273.15, -999, -5000, 99, 1000, 9999, 123456.7]
LEVELS = [["a", "b"], ["EU", "NAM", "SA"], ["none", "some"], ["A-1", "B-2"], ["no", "yes"]]


@st.composite
def tables(draw):
    rng, rows = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(8, 40))
    table = {"id": [f"P{number:04}" for number in rng.permutation(9999)[:rows]]}
    for name in ("a", "b", "y"):
        cells = KINDS[draw(st.sampled_from(list(KINDS)))](rng, rows).tolist()
        for outlier in draw(st.lists(st.sampled_from(OUTLIERS), max_size=2)):
            for row in rng.choice(rows, rng.integers(1, 3)):
                cells[row] = outlier
        table[name] = cells
    table["day"] = [date(2020, 1, 1) + timedelta(int(gap)) for gap in rng.integers(0, 999, rows)]
    table["g"] = (draw(st.sampled_from(LEVELS)) * rows)[:rows]
    return table


def has_a_likely_code(cells):
    """An end is all nines, or negative and repeated, and further from the rest than they span."""
    for end in (min(cells), max(cells)):
        others = [cell for cell in cells if cell != end]
        nines = re.fullmatch(r"-?9+(\.9+)?", f"{end:.15g}")
        suspect = len(others) >= 8 and (nines or (end < 0 and cells.count(end) > 1))
        if suspect and min(abs(cell - end) for cell in others) > max(others) - min(others):
            return True
    return False


def assert_fitted(reply, table):
    columns = [table["a"], table["b"], counted(table["day"]), *dummies(table["g"])]
    if reply["conditioning"]["status"] == "rank_deficient":
        design = np.array([np.ones(len(table["y"])), *columns], float)
        assert np.linalg.matrix_rank(design) == reply["conditioning"]["rank"]
    else:
        # Two runs of serial numbers can be too nearly dependent for NumPy to be the judge.
        exact = ExactFit(powers(columns), table["y"])
        assert reply["statistics"]["n"] == len(table["y"])
        assert_digits(field(reply, "estimate"), exact.estimates, 11, 1e-9)


FORMULA = "y ~ a + b + day + g"


@pytest.mark.parametrize(("name", "share"), [("csv", 2), ("xlsx", 0.4), ("ods", 0.4)])
def test_a_clean_file_is_asked_about_only_for_a_likely_code(name, share):
    @settings(max_examples=int(share * settings().max_examples))
    @given(tables())
    def check(table):
        file = UNTYPED[name](table)
        try:
            reply = fit_file(file, formula=FORMULA)
        except GramfitError:
            place = refusal(fit_file, file, formula=FORMULA).place
            assert place["option"] == "na_values"
            assert has_a_likely_code(table[place["column"]])
            reply = fit_file(file, formula=FORMULA, na_values=[])
        assert_fitted(reply, table)

    check()


@given(tables(), st.sampled_from(list(TYPED)))
def test_a_clean_table_with_types_is_never_asked_about(table, name):
    assert_fitted(fit_file(TYPED[name](table), formula=FORMULA), table)
