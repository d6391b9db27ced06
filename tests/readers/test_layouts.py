"""What stands around a file's table: comments, units, row names, notes and merged cells."""

import io
from datetime import datetime

import numpy as np
import openpyxl
import pytest
import xlsxwriter
import xlwt

from tests.readers.sample import (
    CSV,
    ROWS,
    XGY,
    XY,
    G,
    X,
    Y,
    Z,
    any_format,
    assert_fit,
    dummies,
    each,
    put,
    untyped,
)
from tests.support.calls import field, fit, fit_file, refusal
from tests.support.tables import as_csv, as_ndjson, as_workbook, rows_of
from tests.support.workbooks import as_ods, as_xls

BLOCKS = sorted(G)
RUN = ROWS // 3
# Under the header, each label stands once for its run of rows.
MERGED = [["g", "x", "y"]] + [
    [None if row % RUN else BLOCKS[row], X[row], Y[row]] for row in range(ROWS)
]
TOPS = range(1, ROWS, RUN)


def as_numpy_writes(**options):
    sink = io.StringIO()
    np.savetxt(sink, np.column_stack([Y, X]), **options)
    return sink.getvalue()


COMMENTED = {
    "prose": "# Station 4, north slope\n# x, y and more\n#\n" + CSV,
    "numbers": "# 1,2\n# 3,4\n" + CSV,
    "under the header": CSV.replace("\n", "\n# checked\n", 1),
    "NumPy's header": as_numpy_writes(header="y x"),
    "NumPy's header with commas": as_numpy_writes(header="Run 7\ny,x", delimiter=","),
}


@each("text", COMMENTED)
def test_comments_are_no_rows(text):
    assert_fit(fit_file(text), X)


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
@pytest.mark.parametrize("name", ['"{}"', '"car {}"', "{}"])
def test_rs_short_header_shifts_no_column(separator, name):
    lines = as_csv({"n": [*range(1, ROWS + 1)], "y": Y, "x": X, "z": Z}, separator, n=name.format)
    text = separator.join(['"y"', '"x"', '"z"']) + "\n" + lines.partition("\n")[2]
    reply = fit_file(text)
    assert field(reply, "term") == ["intercept", "x", "z"]
    assert_fit(reply, X, Z)


@untyped
def test_a_row_of_units_is_skipped_only_if_asked(write):
    file = write({"x": ["m", *X], "y": ["kg", *Y]})
    assert refusal(fit_file, file).place["option"] == "skip_rows"
    assert_fit(fit_file(file, skip_rows=1), X)


@untyped
@pytest.mark.parametrize("note", ["total recall", "not in the total", "Total loss of signal"])
@pytest.mark.parametrize("first", [True, False], ids=["before", "after"])
def test_a_note_may_have_the_word_total(write, note, first):
    notes = {"note": put(["ok"] * ROWS, note, 5, ROWS - 1)}
    assert_fit(fit_file(write(notes | XY if first else XY | notes)), X)


@any_format
def test_a_name_may_be_in_another_letter_case(write):
    assert_fit(fit_file(write({"X": X, "Y": Y})), X)
    assert_fit(fit_file(write({"X": X, "G": G, "Y": Y}), formula="y ~ x + g"), X, *dummies(G))


@any_format
def test_a_name_as_it_is_spelled_wins(write):
    assert_fit(fit_file(write({"x": X, "Y": Z, "y": Y}), formula="y ~ x"), X)


def test_json_may_have_the_shapes_of_scikit_learn_and_pandas():
    assert_fit(fit(X=[*zip(X, Z, strict=True)], y=[[value] for value in Y]), X, Z)
    assert_fit(fit(columns=["x", "y"], data=rows_of(XY), index=[*range(ROWS)]), X)


@pytest.mark.parametrize("name", ["rows.json", "rows.jsonl", "rows"])
def test_json_lines_are_known_under_any_name(name):
    assert_fit(fit_file(as_ndjson(XY), name=name), X)


@untyped
@pytest.mark.parametrize("name", ["export.xls", "export"])
def test_a_file_is_known_by_its_content(write, name):
    assert_fit(fit_file(write(XGY), name=name, formula="y ~ x + g"), X, *dummies(G))


def with_openpyxl(rows, merged=()):
    workbook, sink = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    for area in merged:
        workbook.active.merge_cells(area)
    workbook.save(sink)
    return sink.getvalue()


def merged_xls():
    workbook, sink = xlwt.Workbook(), io.BytesIO()
    sheet = workbook.add_sheet("data")
    for row, (label, *numbers) in enumerate(MERGED):
        if label:
            sheet.write_merge(row, row and row + RUN - 1, 0, 0, label)
        for column, number in enumerate(numbers, 1):
            sheet.write(row, column, number)
    workbook.save(sink)
    return sink.getvalue()


@each(
    "write",
    {
        "xlsx": lambda: with_openpyxl(MERGED, [f"A{top + 1}:A{top + RUN}" for top in TOPS]),
        "xls": merged_xls,
        "ods": lambda: as_ods(MERGED, {(top, 0): RUN for top in TOPS}),
    },
)
def test_a_merged_label_holds_for_each_of_its_rows(write):
    assert_fit(fit_file(write(), formula="y ~ x + g"), X, *dummies(BLOCKS))


@pytest.mark.parametrize("write", [with_openpyxl, as_xls, as_ods])
def test_a_blank_under_a_label_is_a_gap_unless_it_is_merged(write):
    reply = fit_file(write(MERGED), formula="y ~ g")
    assert_fit(reply, *dummies(BLOCKS), without=[row for row in range(ROWS) if row % RUN])


@pytest.mark.parametrize("write", [with_openpyxl, lambda rows: as_workbook(data=rows)])
def test_formulas_that_were_never_calculated_are_no_zeros(write):
    file = write([["x", "y", "twice"], *([X[r], Y[r], f"=2*A{r + 2}"] for r in range(ROWS))])
    error = refusal(fit_file, file, formula="y ~ twice")
    assert (error.place["column"], error.place["line"]) == ("twice", 2)
    assert "never calculated" in error.detail
    assert_fit(fit_file(file, formula="y ~ x"), X)


def test_formulas_that_were_calculated_are_their_values():
    sink, values = io.BytesIO(), put(X, 0, 4)
    with xlsxwriter.Workbook(sink) as workbook:
        workbook.set_properties({"created": datetime(2026, 1, 1)})
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write_column(1, 1, Y)
        for row, value in enumerate(values, 1):
            sheet.write_formula(row, 0, f"={value}", None, value)
    assert_fit(fit_file(sink.getvalue()), values)
