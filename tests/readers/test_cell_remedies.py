"""Whatever the refusal of a cell advises, doing it gives the right fit."""

from datetime import date

import numpy as np
import pytest

from tests.readers.remedies import Remedy, by_words, fits
from tests.readers.sample import (
    DAYS,
    ROWS,
    UNTYPED,
    XGY,
    XY,
    G,
    X,
    Y,
    counted,
    dummies,
    each,
    put,
)
from tests.support.tables import as_csv

WITH_NA = put(G, "NA", 2, 7)
CODED = put(X, -200, 2, 7)
SIZES = ["1", "2", "3+"] * (ROWS // 3)
SEASONS = ["2008-09", "2009-10"] * (ROWS // 2)
THOUSANDS = [1001 + 37 * row for row in range(ROWS)]
# A decimal point in y would settle the question for x.
WHOLE = [round(value) for value in Y]
EARLY = [date(2024, row % 12 + 1, row // 2 + 1) for row in range(ROWS)]
SWAPPED = [date(2024, day.day, day.month) for day in EARLY]
# The last row happens to be the sum of the others.
GROWING = {"x": [1, 2, 4, 5, 12], "y": [2, 3, 5, 9, 19]}
BY_G = {"formula": "y ~ x + g"}


def xs(cells):
    return {"x": cells, "y": Y}


def with_row(label, x, y):
    return {"g": [*G, label], "x": [*X, x], "y": [*Y, y]}


# The words, the table and its options, and what is changed: options, or the table itself.
CELLS = [
    Remedy(
        "If it is missing, set na_values to NA",
        {"file": XGY | {"g": WITH_NA}, **BY_G},
        {"na_values": "NA"},
        fits(X, *dummies(G), without=[2, 7]),
    ),
    Remedy(
        "If it is a label, set na_values to []",
        {"file": XGY | {"g": WITH_NA}, **BY_G},
        {"na_values": []},
        fits(X, *dummies(WITH_NA)),
    ),
    Remedy(
        "set na_values to -200", {"file": xs(CODED)}, {"na_values": "-200"}, fits(X, without=[2, 7])
    ),
    Remedy("it is data, set na_values to []", {"file": xs(CODED)}, {"na_values": []}, fits(CODED)),
    Remedy(
        "There are likely codes in 'y' (line 7) too. List them all at once",
        {"file": {"x": CODED, "y": put(Y, 9999, 5)}},
        {"na_values": [-200, 9999]},
        fits(X, without=[2, 5, 7]),
    ),
    Remedy("Otherwise correct the cell", {"file": xs(put(X, "#DIV/0!", 0))}, {"file": XY}),
    Remedy("Correct the cell", {"file": xs(put(X, "l.5", 4))}, {"file": XY}),
    Remedy(
        "If it stands for a missing value, list it in na_values",
        {"file": xs(put(X, "-", 4))},
        {"na_values": ["-"]},
        fits(X, without=[4]),
    ),
    Remedy(
        "If the text stands for a missing value, list it in na_values",
        {"file": xs(put(X, "n.d.", *range(1, 15)))},
        {"na_values": ["n.d."]},
        fits(X, without=range(1, 15)),
    ),
    Remedy(
        'If the cells are labels, set column_types to {"x":"text"}',
        {"file": xs(SIZES), "formula": "y ~ x"},
        {"column_types": {"x": "text"}},
        fits(*dummies(SIZES)),
    ),
    Remedy(
        'For seasons, set column_types to {"x":"text"}',
        {"file": xs(SEASONS), "features": "x"},
        {"column_types": {"x": "text"}},
        fits(*dummies(SEASONS)),
    ),
    Remedy(
        'For months, set column_types to {"x":"date"}',
        {"file": xs(SEASONS)},
        {"column_types": {"x": "date"}},
        fits(counted([date(2008, 9, 1), date(2009, 10, 1)] * (ROWS // 2))),
    ),
    Remedy(
        "Drop that entry",
        {"file": XY, "column_types": {"y": "text"}},
        {"column_types": None},
    ),
    Remedy(
        "set skip_rows to the number of such rows under the header (2 more)",
        {"file": {"x": ["length", "m", *X], "y": ["mass", "kg", *Y]}},
        {"skip_rows": 2},
    ),
    Remedy(
        "(1 more). If it stands for a missing value, list it in na_values",
        {"file": xs(put(X, "-", 0))},
        {"na_values": "-"},
        fits(X, without=[0]),
    ),
    Remedy(
        "Correct it, or leave it empty",
        {"file": xs(put(X, "inf", 4))},
        {"file": xs(put(X, None, 4))},
        fits(X, without=[4]),
    ),
    Remedy(
        "is not a date, as the other cells are. Correct it",
        {"file": xs(put(DAYS, "true", 4))},
        {"file": xs(DAYS)},
        fits(counted(DAYS)),
    ),
    Remedy("or use another column", {"file": XGY, "formula": "y ~ log(g)"}, {"formula": "y ~ x"}),
    *(
        Remedy(
            'Set decimal to "." or ","',
            {"file": {"x": [f"{value:,}" for value in THOUSANDS], "y": WHOLE}},
            {"decimal": mark},
            fits(np.divide(THOUSANDS, unit), y=WHOLE),
        )
        for mark, unit in ((".", 1), (",", 1000))
    ),
    *(
        Remedy(
            'Set date_order to "dmy" or "mdy"',
            {"file": xs([f"{day:%d/%m/%Y}" for day in EARLY])},
            {"date_order": order},
            fits(counted(days)),
        )
        for order, days in (("dmy", EARLY), ("mdy", SWAPPED))
    ),
    Remedy(
        "Write them all one way, and set date_order to match",
        {"file": xs([f"{day:%d/%m/%Y}" for day in DAYS]), "date_order": "mdy"},
        {"date_order": "dmy"},
        fits(counted(DAYS)),
    ),
    Remedy(
        "Write them all one way, and set decimal to match",
        {"file": xs(put([*map(str, X)], "1,5", 4))},
        {"file": xs(put(X, 1.5, 4)), "decimal": "."},
        fits(put(X, 1.5, 4)),
    ),
    Remedy("totals: it says 'Total'. Remove it", {"file": with_row("Total", 1, 2)}, {"file": XGY}),
    Remedy(
        "set skip_footer to the number of rows to leave off",
        {"file": with_row("All", sum(X), sum(Y))},
        {"skip_footer": 1},
    ),
    Remedy(
        "If it is data, set skip_footer to 0",
        {"file": with_row("Total", 1, 2)},
        {"skip_footer": 0},
        fits([*X, 1], y=[*Y, 2]),
    ),
    Remedy(
        "each number is the sum of those above it",
        {"file": GROWING},
        {"skip_footer": 0},
        fits(GROWING["x"], y=GROWING["y"]),
    ),
    *(
        Remedy(
            f"{option} leaves out all 24 rows under the header. Give a smaller number",
            {"file": XY, option: 30},
            {option: 2},
            fits(X, without=rows),
        )
        for option, rows in (("skip_rows", [0, 1]), ("skip_footer", [22, 23]))
    ),
]


def as_text(table):
    return as_csv(table, "\t")


@each("write", {"text": as_text, "sheet": UNTYPED["xlsx"]})
@pytest.mark.parametrize("remedy", CELLS, ids=by_words)
def test_the_remedy_gives_the_right_fit(remedy, write):
    def written(request):
        return {name: write(value) if name == "file" else value for name, value in request.items()}

    remedy._replace(request=written(remedy.request), change=written(remedy.change)).follow()


def test_a_late_decimal_comma_is_settled_by_decimal(small_frames):
    x = [1001 + 7 * row for row in range(10 * ROWS)]
    cells = [*(f"{value / 1000:.3f}" for value in x[:-1]), f"{x[-1]},5"]
    text = as_text({"x": cells, "y": WHOLE * 10})
    check = fits([*x[:-1], x[-1] + 0.5], y=WHOLE * 10)
    Remedy("set decimal to match", {"file": text}, {"decimal": ","}, check).follow()


@pytest.mark.parametrize("write", UNTYPED.values(), ids=list(UNTYPED))
def test_a_target_is_never_advised_to_become_a_category(write):
    advice = "If it stands for a missing value, list it in na_values."
    file = write({"x": X, "y": put(Y, "lost", 4)})
    remedy = Remedy(advice, {"file": file}, {"na_values": "lost"}, fits(X, without=[4]))
    assert remedy.follow().endswith(advice)
