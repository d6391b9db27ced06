"""Refusals that come late in a file or from the server, and the later of two remedies."""

import gzip
import io
import json
import socket
import zipfile
import zlib
from http.client import HTTPResponse
from urllib.parse import urlencode

import httpx
import numpy as np
import pytest
import xlsxwriter

from tests.readers.remedies import Remedy, by_words, fits
from tests.readers.sample import CSV, ROWS, XGY, XY, G, X, Y, Z, assert_fit, dummies, put
from tests.support.digits import assert_digits
from tests.support.server import serving, upload
from tests.support.tables import as_arrow, as_csv, as_ndjson, as_parquet

THOUSANDS = [1001 + 7 * row for row in range(10 * ROWS)]
WHOLE = [round(value) for value in Y] * 10
# Only the last cell of y shows that the points in x separate thousands.
LATE_COMMA = {"x": [f"{x / 1000:.3f}" for x in THOUSANDS], "y": [*WHOLE[:-1], "7,5"]}
# Only the last of these is no date.
CODES = [20240101 + row % 28 for row in range(10 * ROWS - 1)] + [20240199]
TEXT = {"Content-Type": "text/csv"}
PACKED = gzip.compress(CSV.encode(), mtime=0)
XZY = {"x": X, "z": Z, "y": Y}


def with_formulas(values):
    """A workbook whose x are formulas, each stored with a value as its result."""
    sink = io.BytesIO()
    with xlsxwriter.Workbook(sink) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        for row, (x, value, y) in enumerate(zip(X, values, Y, strict=True), 1):
            sheet.write_formula(row, 0, f"={x}*1", None, value)
            sheet.write_number(row, 1, y)
    return sink.getvalue()


def as_saved(workbook):
    """Saving also takes away the writer's request to calculate everything on opening."""
    sink = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as given, zipfile.ZipFile(sink, "w") as saved:
        for name in given.namelist():
            saved.writestr(name, given.read(name).replace(b' fullCalcOnLoad="1"', b""))
    return sink.getvalue()


LATE = [
    Remedy(
        'If they are plain numbers, set column_types to {"x":"number"}',
        {"file": as_csv({"x": CODES, "y": Y * 10})},
        {"column_types": {"x": "number"}},
        fits(CODES, y=Y * 10),
    ),
    Remedy(
        "Put the header and each row on a line of their own",
        {"file": as_csv({"x": X * 9, "y": Y * 9}).replace("\n", " ")},
        {"file": as_csv({"x": X * 9, "y": Y * 9})},
        fits(X * 9, y=Y * 9),
    ),
    Remedy(
        "or name the real format",
        {"file": json.dumps({"x": X * 9, "y": Y * 9}), "name": "a.csv"},
        {"name": "a.json"},
        fits(X * 9, y=Y * 9),
    ),
    Remedy(
        "but the rows before it were read with a decimal point. Set decimal",
        {"file": as_csv(LATE_COMMA, "\t")},
        {"decimal": ","},
        fits(THOUSANDS, y=[*WHOLE[:-1], 7.5]),
    ),
    Remedy(
        "Say which columns to use with features or a formula",
        {"file": as_ndjson(XY) * 3 + as_ndjson(XZY)},
        {"formula": "y ~ x"},
        fits(X * 4, y=Y * 4),
    ),
]

OTHERS = [
    Remedy(
        "Open the workbook in a spreadsheet program and save it",
        {"file": with_formulas([0] * ROWS)},
        {"file": as_saved(with_formulas(X))},
    ),
    Remedy(
        "Say which to use with features or a formula",
        {"files": [CSV, as_csv(XZY)]},
        {"formula": "y ~ x"},
        fits(X * 2, y=Y * 2),
    ),
    Remedy(
        "Close it, or remove it",
        {"file": as_csv(XY | {"note": put(["ok"] * ROWS, '"wet', 4)})},
        {"file": as_csv(XY | {"note": put(["ok"] * ROWS, "wet", 4)})},
    ),
    Remedy(
        "for float64. Correct it", {"file": as_csv(XY | {"x": put(X, "inf", 4)})}, {"file": CSV}
    ),
    Remedy(
        "needs one there. Correct it",
        {"file": as_csv({"x": G, "y": Y}), "formula": "y ~ log(x)"},
        {"file": CSV},
        fits(np.log(X)),
    ),
    Remedy(
        "Convert the column, or use another",
        {"file": as_arrow(XY | {"g": [[g] for g in G]}), "formula": "y ~ C(g)"},
        {"file": as_arrow(XGY)},
        fits(*dummies(G)),
    ),
    Remedy(
        "Send one stream",
        {"file": as_arrow(XY) * 2},
        {"file": as_arrow({"x": X * 2, "y": Y * 2})},
        fits(X * 2, y=Y * 2),
    ),
    Remedy(
        "or an object of such lists by column",
        {"file": as_csv(XY | {"x": put(X, "-", 4)}), "na_values": [["x", "-"]]},
        {"na_values": {"x": ["-"]}},
        fits(X, without=[4]),
    ),
    Remedy(
        "it is empty. Send data such as", {"file": " ", "name": "a.json"}, {"file": json.dumps(XY)}
    ),
]


def body(content, headers=TEXT):
    return {"content": content, "headers": headers}


DEFLATED = body(zlib.compress(CSV.encode()), TEXT | {"Content-Encoding": "deflate"})
FORM = {"files": {"file": ("a.csv", CSV)}}
# The words, the request that is refused, the one that follows them, and its copies of the rows.
REQUESTS = {
    "Send the body plain": (DEFLATED, body(CSV), 1),
    "or as gzip": (DEFLATED, body(PACKED, TEXT | {"Content-Encoding": "gzip"}), 1),
    "Send UTF-8": (
        body(CSV.encode("utf-32"), {"Content-Type": "text/csv; charset=utf-32"}),
        body(CSV),
        1,
    ),
    "Set Content-Type to multipart/form-data": (body(CSV, {"Content-Type": "image/png"}), FORM, 1),
    "or one of": (body(CSV, {"Content-Type": "image/png"}), body(CSV), 1),
    "Send the table as one": ({"files": {"table": ("a.csv", CSV)}}, FORM, 1),
    "Join the files": (
        {"files": [("file", ("a.csv", CSV))] * 101},
        {"files": {"file": ("a.csv", as_csv({"x": X * 101, "y": Y * 101}))}},
        101,
    ),
    "or give long lists as JSON": (
        {"data": {"predict_at": [1] * ROWS * 50}, "files": {"file": ("a.csv", CSV)}},
        {"data": {"predict_at": json.dumps([1] * ROWS * 50)}, "files": {"file": ("a.csv", CSV)}},
        1,
    ),
    "in the form and in the query string. Remove one": (
        FORM | {"data": {"target": "y"}, "params": {"target": "x"}},
        FORM | {"data": {"target": "y"}},
        1,
    ),
}


@pytest.mark.parametrize("remedy", LATE, ids=by_words)
def test_the_remedy_for_a_late_row_gives_the_right_fit(small_frames, remedy):
    remedy.follow()


@pytest.mark.parametrize("remedy", OTHERS, ids=by_words)
def test_the_remedy_gives_the_right_fit(remedy):
    remedy.follow()


@pytest.mark.parametrize("words", REQUESTS)
def test_the_request_that_is_advised_gives_the_right_fit(client, words):
    refused, followed, copies = REQUESTS[words]
    assert words in client.post("/v1/fit", **refused).json()["detail"]
    assert_fit(client.post("/v1/fit", **followed).json(), X * copies, y=Y * copies)


def answer_on(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return json.load(response)


def test_long_options_go_in_the_body_or_in_a_form(server):
    options = {"predict_at": json.dumps([2.000000001] * 6000)}
    # httpx will not send so long a URL.
    with upload(server, CSV.encode(), len(CSV), path=f"/v1/fit?{urlencode(options)}") as connection:
        detail = answer_on(connection)["detail"]
    assert "Send long options in the body, or as fields of a form" in detail
    in_body = {"json": XY | {"predict_at": json.loads(options["predict_at"])}}
    for request in (in_body, FORM | {"data": options}):
        reply = server.client.post("/v1/fit", **request).json()
        assert_digits(
            reply["predictions"]["value"], [np.polyval(np.polyfit(X, Y, 1), 2.000000001)] * 6000, 10
        )


ORIGIN = "https://app.example"


@pytest.fixture(scope="module")
def strict():
    with serving(
        GRAMFIT_CORS_ORIGINS=ORIGIN, GRAMFIT_STALL_SECONDS=0.5, GRAMFIT_MAX_MEMORY_BYTES=2**27
    ) as running:
        yield running


def test_a_key_is_sent_as_a_bearer_and_an_origin_is_added(strict):
    asking = {"Origin": ORIGIN, "Access-Control-Request-Method": "POST"}
    with serving(GRAMFIT_API_KEYS="one", GRAMFIT_CORS_ORIGINS="https://other.example") as keyed:
        detail = keyed.client.post("/v1/fit", json=XY).json()["detail"]
        assert "Send it as the header Authorization: Bearer KEY" in detail
        assert_fit(
            keyed.client.post("/v1/fit", json=XY, headers={"Authorization": "Bearer one"}).json(), X
        )
        detail = keyed.client.options("/v1/fit", headers=asking).json()["detail"]
    assert "Add its origin to GRAMFIT_CORS_ORIGINS" in detail
    assert strict.client.options("/v1/fit", headers=asking).status_code == 200
    response = strict.client.post("/v1/fit", json=XY, headers={"Origin": ORIGIN})
    assert response.headers["Access-Control-Allow-Origin"] == ORIGIN
    assert_fit(response.json(), X)


def test_a_body_is_sent_without_pauses(strict):
    with upload(strict, CSV[:99].encode(), len(CSV)) as connection:
        assert "Send the body without long pauses" in answer_on(connection)["detail"]
    with upload(strict, CSV.encode(), len(CSV)) as connection:
        assert_fit(answer_on(connection), X)


def test_headers_are_sent_without_pauses(strict):
    with socket.create_connection(("127.0.0.1", httpx.URL(strict.url).port), 30) as connection:
        connection.sendall(b"POST /v1/fit HTTP/1.1\r\nHost: a\r\n")
        assert "Send them without pauses" in answer_on(connection)["detail"]
    assert_fit(strict.client.post("/v1/fit", json=XY).json(), X)


def test_what_needs_too_much_memory_is_made_smaller(strict):
    x, y = X * 30_000, Y * 30_000
    table = {"x": x, "y": y}
    detail = strict.client.post("/v1/fit", json=table | {"include": ["residuals"]}).json()["detail"]
    assert "Send less or ask for less, or send a large table as CSV, Arrow or Parquet" in detail
    assert_fit(strict.client.post("/v1/fit", json=XY | {"include": ["residuals"]}).json(), X)
    assert_fit(strict.client.post("/v1/fit", json=table).json(), x, y=y)


def test_a_table_that_needs_too_much_memory_as_json_is_streamed(strict):
    table = {"x": X * 30_000, "y": Y * 30_000}
    records = [{"x": x, "y": y} for x, y in zip(X, Y, strict=True)] * 30_000
    detail = strict.client.post("/v1/fit", json={"rows": records}).json()["detail"]
    assert "send a large table as CSV, Arrow or Parquet" in detail
    for file in (as_arrow(table), as_parquet(table)):
        reply = strict.client.post("/v1/fit", files={"file": ("table", file)}).json()
        assert_fit(reply, table["x"], y=table["y"])
