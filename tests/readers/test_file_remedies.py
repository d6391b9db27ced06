"""Whatever the refusal of a file or a body advises, doing it gives the right fit."""

import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from gramfit.runtime.limits import Limits
from tests.readers.remedies import Remedy, by_words, fits
from tests.readers.sample import CSV, MONTHS, ROWS, XGY, XY, G, X, Y, Z, counted, dummies, put
from tests.support.tables import (
    as_arrow,
    as_csv,
    as_ndjson,
    as_parquet,
    as_workbook,
    records_of,
    rows_of,
)

BODY = CSV.partition("\n")[2]
BARE = as_csv({"x": X, "z": Z, "y": Y}).partition("\n")[2]
ROWS_XY = rows_of(XY)
SHEET = [["x", "y"], *ROWS_XY]
NAMED_ROWS = [[f"car {row}", *cells] for row, cells in enumerate(ROWS_XY)]
NDJSON = as_ndjson(XY)
PERIODS = pd.Series(pd.PeriodIndex(MONTHS, freq="M"))
IDS = [2**60 + row % 3 for row in range(ROWS)]
LONG = {"x": X * 50, "y": Y * 50}
LONG_FIT = fits(LONG["x"], y=LONG["y"])
SMALL = Limits(max_body_bytes=4000)


def noted(note):
    return as_csv(XY | {"note": put(["ok"] * ROWS, note, 4)})


def sheet(rows):
    return as_workbook(data=rows)


def of_pandas(x):
    return as_parquet(pa.Table.from_pandas(pd.DataFrame({"x": x, "y": Y})))


def twice(write, names):
    return write(pa.table([X, Z, Z, Y], names=names))


TEXT = [
    Remedy("Send a header and at least one row", {"file": "\n"}, {"file": CSV}),
    Remedy("Send at least one", {"file": "x,y\n", "features": "x"}, {"file": CSV}),
    Remedy("Add a header", {"file": BARE}, {"file": "x,z,y\n" + BARE}, fits(X, Z)),
    Remedy("set header_row to 0 to call", {"file": BARE}, {"header_row": 0}, fits(X, Z)),
    Remedy(
        "If these are the names, set header_row to 1",
        {"file": "2021,2022,2023\n" + BARE},
        {"header_row": 1, "target": "2023"},
        fits(X, Z),
    ),
    Remedy(
        "If it is names, set header_row to 1 and target to 1",
        {"file": "0,1\n" + BODY},
        {"header_row": 1, "target": "1"},
    ),
    Remedy(
        "If it is data, set header_row to 0",
        {"file": "0,1\n" + BODY},
        {"header_row": 0},
        fits([0, *X], y=[1, *Y]),
    ),
    Remedy("Lines count from 1", {"file": "\n" + CSV, "header_row": 1}, {"header_row": 2}),
    Remedy(
        "more than once. Rename one",
        {"file": "x,x,y\n" + BARE},
        {"file": "x,z,y\n" + BARE},
        fits(X, Z),
    ),
    Remedy(
        "choose other columns with features",
        {"file": as_csv(XY | {"a": Z, "b": Z}).replace("b", "a")},
        {"features": "x"},
    ),
    Remedy(
        "Give it a separator for each empty cell",
        {"file": CSV + "5\n" + BODY * 2},
        {"file": CSV + "5,\n" + BODY * 2},
        fits(X * 3, y=Y * 3),
    ),
    Remedy(
        "Put quotes around a cell that holds the separator",
        {"file": noted("wet, cold")},
        {"file": noted('"wet, cold"')},
    ),
    Remedy(
        "or set separator",
        {"file": as_csv(XY | {"g,y": ["a,b,c,d"] * ROWS}, ":"), "formula": "y ~ 1"},
        {"separator": ":", "formula": "y ~ x"},
    ),
    Remedy(
        "If another line has the columns' names, set header_row",
        {"file": "Run 7,of,the,y\nx,z,y\n" + BARE, "header_row": 1},
        {"header_row": 2},
        fits(X, Z),
    ),
    Remedy(
        "If it is no data, set skip_rows to 2",
        {"file": "x,y\nFirst run\nunchecked\n" + BODY},
        {"skip_rows": 2},
    ),
    Remedy(
        "If it begins a footer, set skip_footer to 2",
        {"file": CSV + "Source: the till\n\nUnchecked\n"},
        {"skip_footer": 2},
    ),
    Remedy(
        "set skip_footer to 3",
        {"file": CSV + "Source: the till\nUnchecked\nPage 1\n", "skip_footer": 1},
        {"skip_footer": 3},
    ),
    Remedy("Close it", {"file": noted('"wet')}, {"file": noted('"wet"')}),
    Remedy("is written twice", {"file": noted('"5"" pipe')}, {"file": noted('"5"" pipe"')}),
    Remedy(
        "Check that it is whole",
        {"file": gzip.compress(CSV.encode(), mtime=0)[:-20]},
        {"file": gzip.compress(CSV.encode(), mtime=0)},
    ),
    Remedy(
        "are not in the first file. Say which to use with features",
        {"files": [CSV, "x,z,y\n" + BARE]},
        {"features": "x"},
        fits(X * 2, y=Y * 2),
    ),
]

SHEETS = [
    Remedy("The workbook is empty. Send a header", {"file": sheet([])}, {"file": sheet(SHEET)}),
    Remedy(
        "Name one with sheet",
        {"file": as_workbook(old=SHEET[:9], new=SHEET)},
        {"sheet": "new"},
    ),
    Remedy("Did you mean 'data'?", {"file": sheet(SHEET), "sheet": "dta"}, {"sheet": "data"}),
    Remedy(
        "Clear stray cells far from the table",
        {"file": sheet([*SHEET, *[[]] * 99_999, [None] * 9999 + ["stray"]])},
        {"file": sheet(SHEET)},
    ),
    Remedy("Save it as .xlsx", {"file": sheet(SHEET)[:-99]}, {"file": sheet(SHEET)}),
    Remedy(
        "move the header one cell to the right",
        {"file": sheet([["x", "y"], *NAMED_ROWS])},
        {"file": sheet([[None, "x", "y"], *NAMED_ROWS])},
    ),
    Remedy(
        "give the last column a name",
        {"file": sheet([["car", "x"], *NAMED_ROWS]), "formula": "y ~ x"},
        {"file": sheet([["car", "x", "y"], *NAMED_ROWS])},
    ),
    Remedy(
        "write values in place of formulas",
        {"file": sheet([["x", "y"], *([f"={x}", y] for x, y in ROWS_XY)])},
        {"file": sheet(SHEET)},
    ),
]

COLUMNAR = [
    Remedy(
        "Convert them with to_timestamp()",
        {"file": of_pandas(PERIODS)},
        {"file": of_pandas(PERIODS.dt.to_timestamp())},
        fits(counted(MONTHS)),
    ),
    Remedy(
        "Two columns are called 'z'. Rename one",
        {"file": twice(as_arrow, list("xzzy")), "formula": "y ~ x + z"},
        {"file": twice(as_arrow, list("xzwy"))},
        fits(X, Z),
    ),
    Remedy(
        "choose other columns with features",
        {"file": twice(as_parquet, list("xzzy"))},
        {"features": "x"},
    ),
    Remedy(
        "the model needs a number. Convert the column",
        {"file": as_arrow({"x": [[x] for x in X], "y": Y}), "formula": "y ~ x"},
        {"file": as_arrow(XY)},
    ),
    Remedy(
        "Convert the column, or use another",
        {"file": as_arrow(XY | {"g": [[g] for g in G]}), "formula": "y ~ C(g)"},
        {"formula": "y ~ x"},
    ),
    Remedy(
        "Send one stream, or several as files",
        {"file": as_arrow(XY) * 2},
        {"file": None, "files": [as_arrow(XY)] * 2},
        fits(X * 2, y=Y * 2),
    ),
    Remedy("Check that it is whole", {"file": as_parquet(XY)[:-9]}, {"file": as_parquet(XY)}),
    Remedy(
        "Write smaller record batches",
        {"file": as_arrow(LONG, compression="zstd"), "limits": SMALL},
        {"file": as_arrow(LONG, rows=100, compression="zstd")},
        LONG_FIT,
    ),
    Remedy(
        "Write smaller pages",
        {"file": as_parquet(LONG, use_dictionary=False), "limits": SMALL},
        {"file": as_parquet(LONG, use_dictionary=False, data_page_size=999, write_batch_size=99)},
        LONG_FIT,
    ),
    Remedy(
        "Send fewer rows or columns",
        {"file": as_parquet(LONG), "limits": Limits(max_stream_bytes=4000)},
        {"file": as_parquet(XY)},
    ),
    Remedy(
        "Send it as CSV, NDJSON, Arrow or Parquet",
        {"file": json.dumps(records_of(LONG)), "limits": SMALL},
        {"file": as_csv(LONG)},
        LONG_FIT,
    ),
]

JSON = [
    Remedy("Give one y for each row of x", {"x": X, "y": Y[1:]}, {"y": Y}),
    Remedy("x must be a list such as", {"x": 5, "y": Y}, {"x": X}),
    Remedy(
        "Use null for a missing value",
        {"points": put(ROWS_XY, [5], 4)},
        {"points": put(ROWS_XY, [5, None], 4)},
        fits(X, without=[4]),
    ),
    Remedy(
        "Give all the same length, with null",
        {"columns": {"x": X, "y": Y[:-1]}},
        {"columns": {"x": X, "y": [*Y[:-1], None]}},
        fits(X, without=[ROWS - 1]),
    ),
    Remedy("columns must be an object of lists", {"columns": 5}, {"columns": XY}),
    Remedy("twice. Rename one", {"columns": ["y", "y"], "rows": ROWS_XY}, {"columns": ["x", "y"]}),
    Remedy("one name for each value", {"columns": ["y"], "rows": ROWS_XY}, {"columns": ["x", "y"]}),
    Remedy('such as "columns": ["x", "y"]', {"rows": ROWS_XY}, {"columns": ["x", "y"]}),
    Remedy(
        "is not an object such as", {"rows": put(records_of(XY), 5, 4)}, {"rows": records_of(XY)}
    ),
    Remedy("A cell is a number, text", {"x": put(X, [5], 4), "y": Y}, {"x": X}),
    Remedy(
        "Send the column's values as text",
        {"columns": XY | {"g": np.array(IDS, float)}, "formula": "y ~ x + C(g)"},
        {"columns": XY | {"g": [*map(str, IDS)]}},
        fits(X, *dummies(IDS)),
    ),
    Remedy(
        "appears twice in one object. Rename or remove one",
        {"file": f'{{"x": {Z}, "x": {X}, "y": {Y}}}'},
        {"file": json.dumps(XY)},
    ),
    Remedy(
        "JSON has no Infinity. Send null",
        {"file": json.dumps({"x": put(X, np.inf, 4), "y": Y})},
        {"file": json.dumps({"x": put(X, None, 4), "y": Y})},
        fits(X, without=[4]),
    ),
    Remedy(
        "must be a list of rows, or have only rows, columns or points",
        {"files": [CSV, json.dumps({"columns": XY, "degree": 2})]},
        {"files": [CSV, json.dumps({"columns": XY})]},
        fits(X * 2, y=Y * 2),
    ),
    Remedy(
        "If the whole file is one JSON value, name it .json",
        {"file": json.dumps(records_of(XY), indent=1), "name": "a.jsonl"},
        {"name": "a.json"},
    ),
    Remedy("Send at least one record", {"file": "\n", "name": "a.jsonl"}, {"file": NDJSON}),
    Remedy("Line 25 must be one whole record", {"file": NDJSON + '{"x":\n'}, {"file": NDJSON}),
]

# These arise only where a file is more than one frame.
STREAMED = [
    Remedy(
        "Say which columns to use with features",
        {"file": NDJSON * 3 + as_ndjson(XY | {"z": Z})},
        {"features": "x"},
        fits(X * 4, y=Y * 4),
    ),
    Remedy(
        "Put each record on a line of its own",
        {"file": as_ndjson(LONG).replace("\n", " "), "name": "a.jsonl", "limits": SMALL},
        {"file": as_ndjson(LONG)},
        LONG_FIT,
    ),
    Remedy(
        "Check its line ends and quotes",
        {"file": as_csv(XGY) + '1,"east,2\n' + "1,east,2\n" * 999, "limits": SMALL},
        {"file": as_csv(XGY) + "1,east,2\n" * 1000, "na_values": []},
        fits(X + [1] * 1000, y=Y + [2] * 1000),
    ),
]


@pytest.mark.parametrize("remedy", TEXT + SHEETS + COLUMNAR + JSON, ids=by_words)
def test_the_remedy_gives_the_right_fit(remedy):
    remedy.follow()


@pytest.mark.parametrize("remedy", STREAMED, ids=by_words)
def test_the_remedy_for_a_stream_gives_the_right_fit(small_frames, remedy):
    remedy.follow()
