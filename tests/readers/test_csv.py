"""Delimited text as people save and type it."""

import codecs
import csv
import io

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramfit.readers.cells.many import read_many
from gramfit.readers.cells.meanings import FEW_TEXTS, read_each
from tests.support.calls import field, fit, fit_file, refusal
from tests.support.digits import assert_digits, assert_same
from tests.support.tables import FORMULA, TABLE, as_csv, numbers_of

CLEAN = as_csv(TABLE)
LINES = CLEAN.splitlines()


def each_line(change):
    return "".join(change(index, line) + "\n" for index, line in enumerate(LINES))


def comma(value):
    return str(value).replace(".", ",")


def german(value):
    return f"{value:,.2f} €".translate({44: ".", 46: ","})


def dated(pattern):
    return as_csv(TABLE, day=lambda day: f'"{day:{pattern}}"')


ORDINARY = {
    "BOM": codecs.BOM_UTF8 + CLEAN.encode(),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": as_csv(TABLE, "\t").encode("utf-16"),
    "semicolons": as_csv(TABLE, ";"),
    "bars": as_csv(TABLE, "|"),
    "declared separator": "sep=;\n" + as_csv(TABLE, ";"),
    "decimal commas": as_csv(TABLE, ";", price=comma, share=comma, y=comma),
    "quoted decimal commas": as_csv(
        TABLE, **dict.fromkeys(("price", "share", "y"), lambda v: f'"{comma(v)}"')
    ),
    "German money": as_csv(TABLE, ";", price=german, share=comma, y=comma),
    "dollars": as_csv(TABLE, price='"${:,.2f}"'.format),
    "percent": as_csv(TABLE, share="{:.0%}".format),
    "accounting": as_csv(TABLE, y=lambda y: f"({-y})" if y < 0 else str(y)),
    "Unicode minus": as_csv(TABLE, y=lambda y: str(y).replace("-", "−")),
    "markers": CLEAN.replace(",,", ",#N/A,"),
    "title rows": "Sales, first quarter\nExported 2026-04-01\n\n" + CLEAN,
    "padded title rows": "Sales,,,,\nYear,2026,,,\n,,,,\n" + CLEAN,
    "comments": "# from the till; unchecked\n" + CLEAN,
    "blank rows": each_line(lambda i, line: line + ["", "\n", "\n,,,,", "\n  "][i % 4]),
    "padded": CLEAN.replace(",", " , "),
    "quoted": each_line(lambda i, line: '"' + line.replace(",", '","') + '"'),
    "padded and quoted": each_line(lambda i, line: ' "' + line.replace(",", '", "') + '" '),
    "trailing separators": each_line(lambda i, line: line + ",,"),
    "some trailing separators": each_line(lambda i, line: line + "," * (i % 2)),
    "index": each_line(lambda i, line: f"{i or ''},{line}"),
    "pandas index": each_line(lambda i, line: f"{i or 'Unnamed: 0'},{line}"),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "dotted dates": dated("%d.%m.%Y"),
    "month names": dated("%b %d, %Y"),
    "spreadsheet dates": dated("%d-%b-%y"),
    "midnights": dated("%Y-%m-%d 00:00:00"),
}


@pytest.mark.parametrize("name", ORDINARY)
@pytest.mark.parametrize("frames", ["one", "many"])
def test_an_ordinary_file_gives_the_clean_answer(request, name, frames):
    if frames == "many":
        request.getfixturevalue("small_frames")
    for options in ({}, {"formula": FORMULA}):
        reply = fit_file(ORDINARY[name], **options)
        assert_same(numbers_of(reply), numbers_of(fit(columns=TABLE, **options)))


@pytest.mark.parametrize(
    "text", ["0,1\n1,3\n2,6", "0;1,0\n1;3,0\n2;6,0", "0  1\n1  3\n 2 6", "Run 7\n0\t1\n1\t3\n2\t6"]
)
def test_two_bare_columns_are_x_and_y(text):
    assert fit_file(text) == fit(x=[0, 1, 2], y=[1, 3, 6])


def test_a_note_with_quotes_and_line_ends_keeps_the_lines_counted():
    text = 'note,x,y\n"two\nlines, ""quoted""",0,1\n5" pipe,1,3\n\nplain,2,oops\n'
    assert refusal(fit_file, text).place == {"row": 2, "line": 6, "column": "y"}


@pytest.mark.parametrize(
    ("text", "line", "settled_by", "slope"),
    [
        ('x,y\n0,0\n1,"1,137"', 3, {"decimal": "."}, 1137),
        ("x;y\n0;0\n1;1,137", 3, {"decimal": ","}, 1.137),
        ("x,y\n0,0 €\n1,1.250 €", 3, {"decimal": ","}, 1250),
        ("x;y\n0;0\n1;1.137", 3, {"decimal": ","}, 1137),
        ("x,y\n03/04/2026,0\n03/05/2026,30", 2, {"date_order": "dmy"}, 1),
        ("x,y\n03/04/2026,0\n03/05/2026,30", 2, {"date_order": "mdy"}, 30),
        ("x,a,a,y\n0,1,1,0\n1,2,2,5", 1, {"features": "x"}, 5),
        ("x,y\n0,0\n1,5\nMade by the till", 4, {"skip_footer": 1}, 5),
        ("k,x,y\na,0,0\nb,1,5\nTotal,1,9", 4, {"skip_footer": 1}, 5),
        ("x,y\n1,3\n2,5\n3,7\n4,9\n10,24", 6, {"skip_footer": 1}, 2),
        ("x,y\n1,2\n2,4\n3,6\n4,8\n10,20", 6, {"skip_footer": 0}, 2),
        ("0,0,0\n1,0,4\n0,1,1", 1, {"header_row": 0}, 4),
    ],
)
def test_an_ambiguous_file_names_the_line_and_the_option(text, line, settled_by, slope):
    error = refusal(fit_file, text)
    assert (error.place["line"], [error.place["option"]]) == (line, list(settled_by))
    assert error.place["option"] in error.detail
    assert_digits(field(fit_file(text, **settled_by), "estimate")[1], slope, 14)


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ("x,z,y\n0,1,1\n1,2\n2,5,3", "invalid_data", 3),
        ("x,y\n0,1\n1,2,5\n2,5", "invalid_data", 3),
        ('k,x,y\n"a,0,1\nb,1,2\n', "invalid_data", 2),
        ('k,x,y\n"a,0,1\nb,1,2\n"c,2,4\nd,3,4', "invalid_data", 2),
        ('k,x,y\na,0,1\n",1,2\n",2,4\nd,3,4', "invalid_data", 3),
        ('ids,x,y\n"1,2",0,0\n"3,4",1,1.125', "invalid_value", 3),
        ("k,x,y\na,1,2\nb,2,5\nSum,3,7\nSource: the till,,", "invalid_data", 4),
        ("k,x,y\na,1,2\na Total,1,2\n" + "b,2,5\n" * 9, "invalid_data", 3),
        ("x,y\n1,3\n2,5\n3,7\n4,8\n10,23\n4,4", "invalid_data", 6),
        ("x,y,\n0,1,\n1,2,5\n2,5,", "invalid_data", 3),
        ("x,y\nm,s\n0,1\n1,2", "invalid_value", 2),
        ("x,y\n0,1\n1,2\nx,y\n2,4", "invalid_value", 4),
        ("x,y\n0,1\n1,0x1F\n2,4", "invalid_value", 3),
        ("x,y\n0,1.5\n1,inf\n2,4", "invalid_value", 3),
        ("x;y\n0;1,5\n1;2.5\n2;4,5", "invalid_value", 3),
        ("k,x,y\na,0,1\nSubtotal,0,1\nb,2,4\nc,3,3", "invalid_data", 3),
    ],
)
def test_nothing_is_silently_misread(text, code, line):
    error = refusal(fit_file, text)
    assert (error.code, error.place["line"]) == (code, line)


def test_with_no_column_y_the_columns_are_listed():
    assert "'area', 'price'" in refusal(fit_file, "Flats\narea,price\n1,2\n").detail


def test_a_late_cell_settles_the_early_ones(small_frames):
    early = "".join(f"{i};{i % 9 + 1},125\n" for i in range(400))
    wanted = fit(x=list(range(401)), y=[i % 9 + 1.125 for i in range(400)] + [0.5])
    assert_same(fit_file(f"x;y\n{early}400;0,5"), wanted)


def test_a_late_cell_that_goes_against_custom_is_refused(small_frames):
    early = "".join(f"{i}\t{i % 9 + 1}.125\n" for i in range(400))
    for last in ("400\t1.125,5", "400,5\t1.125"):
        assert refusal(fit_file, f"x\ty\n{early}{last}").place["option"] == "decimal"


_labels = st.text('ab,;"\n é', min_size=1, max_size=5).map("k{}k".format)


@given(
    st.lists(_labels, min_size=2, max_size=40),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_is_read_back(small_frames, labels, separator, quoting):
    columns, text = {"g": labels, "y": [float(i % 5) for i in range(len(labels))]}, io.StringIO()
    rows = [columns, *zip(*columns.values(), strict=True)]
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    reply = fit_file(text.getvalue(), formula="y ~ 0 + C(g)")
    wanted = fit(columns=columns, formula="y ~ 0 + C(g)")
    assert field(reply, "term") == field(wanted, "term")
    assert_digits(field(reply, "estimate"), field(wanted, "estimate"), 13)


_PARTS = [
    *"0123456789.,-−+$€% e()/:T",
    "000",
    "2026-03-04",
    "3/4/26",
    " 9:15",
    "12:30",
    "Z",
    "Mar",
    "NA",
    "inf",
    "true",
]


_DAYS = ["3/4/2026", "31.12.25", "Sat, 4 Oct 2026", "30/2/2026", "2026-03-04", "03/2026"]
_CLOCKS = ["", " 09:15", "T23:59:60", " 24:00", ", 9:15 pm", " 12:30:01.25", " 10:00+01:00", " 7"]
_JUMBLES = st.lists(st.sampled_from(_PARTS), max_size=6).map("".join)
_MOMENTS = st.tuples(st.sampled_from(_DAYS), st.sampled_from(_CLOCKS)).map("".join)


@given(st.lists(_JUMBLES, min_size=1, max_size=30) | st.lists(_MOMENTS, min_size=1, max_size=4))
def test_many_cells_mean_what_each_would_alone(texts):
    many = read_many(pa.array(texts * (FEW_TEXTS // len(texts) + 1), pa.large_string()))
    each = read_each(texts)
    assert many.meanings[: len(texts)].tolist() == each.meanings.tolist()
    for name in ("first", "second", "fractions"):
        assert getattr(many, name)[: len(texts)].tobytes() == getattr(each, name).tobytes()


@pytest.mark.parametrize(
    ("text", "dropped"),
    [
        ("7,\n8,\n0,1\n1,3\n2,6", 2),
        (",smoker,x,y\n0,n,0,1\n1,y,1,3\n2,n,2,6", 0),
        ("Unnamed: 0.1,Unnamed: 0,x,y\n0,5,0,1\n1,7,1,3\n2,6,2,6", 0),
        ("x,y,,\n0,1,,\n1,3,,check this\n2,6,,", 0),
        ("# x y\n0 1\n1 3\n2 6", 0),
        ("x,y\n $- ,1\n$1,3\n$2,6", 0),
    ],
)
def test_the_table_is_found_whole(text, dropped):
    reply = fit_file(text)
    assert reply["coefficients"] == fit(x=[0, 1, 2], y=[1, 3, 6])["coefficients"]
    assert reply["statistics"]["n_dropped"] == dropped


def test_a_subtotal_is_found_in_any_chunk(small_frames):
    rows = "a,1,2\nb,2,5\n" * 100
    assert refusal(fit_file, f"k,x,y\n{rows}Subtotal,3,7\n{rows}").place["line"] == 202


def test_one_files_decimal_point_says_nothing_of_a_file_with_semicolons():
    error = refusal(fit_file, "x,y\n0,0.5\n1,2.5", "x;y\n2;1.200\n3;1.350")
    assert (error.place["file"], error.place["option"]) == ("part1", "decimal")


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_before_an_exponent_is_the_decimal_one(mark):
    text = "x;y\n1;1.125e3\n2;2.125e3\n3;3.125e3\n".replace(".", mark)
    assert field(fit_file(text), "estimate") == [125, 1000]
