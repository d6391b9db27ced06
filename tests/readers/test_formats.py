"""One table gives one answer, in every format and by every way in."""

import gc
import gzip
import json
from contextlib import suppress
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from gramfit.errors import GramfitError
from gramfit.media import MEDIA_TYPES
from gramfit.readers.arrow.parquet_pages import Footer
from gramfit.readers.json.records import records_in
from gramfit.service import calls
from tests.readers.test_json import plain
from tests.support import tables
from tests.support.calls import codes, field, fit, fit_file, refusal
from tests.support.digits import assert_same
from tests.support.server import problem_in
from tests.support.tables import FORMULA, TABLE, WRITERS, numbers_of

every_format = pytest.mark.parametrize("media_type", MEDIA_TYPES, ids=lambda name: name[-12:])


def wanted(**options):
    return numbers_of(fit(columns=TABLE, **options))


@every_format
@pytest.mark.parametrize("way", ["body", "gzip", "chunked", "form", "gzipped form"])
def test_over_http(client, media_type, way):
    content, headers = WRITERS[media_type](TABLE), {"content-type": media_type}
    options = {"formula": FORMULA, "standard_errors": "HC1", "include": ["residuals", "anova"]}
    content = gzip.compress(content) if "gzip" in way else content
    if "form" in way:
        response = client.post("/v1/fit", data=options, files={"file": ("table", content)})
    else:
        headers |= {"content-encoding": "gzip"} if way == "gzip" else {}
        pieces = (content[start : start + 50] for start in range(0, len(content), 50))
        body = pieces if way == "chunked" else content
        response = client.post("/v1/fit", params=options, headers=headers, content=body)
    assert_same(numbers_of(response.json()), wanted(**options), 13)


@every_format
@pytest.mark.parametrize("options", [{}, {"formula": FORMULA, "include": ["residuals"]}])
def test_in_small_frames(small_frames, monkeypatch, media_type, options):
    # So that a second pass has to read the file again.
    monkeypatch.setattr("gramfit.model.spool.HELD_VALUES", 0)
    assert_same(numbers_of(fit_file(WRITERS[media_type](TABLE), **options)), wanted(**options))


def test_files_of_different_formats_are_one_table():
    edges = [0, 4, *range(8, 26, 2), 30]
    parts = [{k: v[start:stop] for k, v in TABLE.items()} for start, stop in pairwise(edges)]
    reply = fit_file(
        *map(lambda write, part: write(part), WRITERS.values(), parts, strict=False),
        formula=FORMULA,
    )
    assert_same(numbers_of(reply), wanted(formula=FORMULA))
    assert "row 3 of part1" not in reply["warnings"][0]["message"]
    assert "line 5 of part1" in reply["warnings"][0]["message"]


@every_format
@pytest.mark.parametrize("late", [2.5, None])
def test_a_late_decimal_gap_or_level_is_like_an_early_one(small_frames, media_type, late):
    table = {
        "x": [*range(299), late],
        "g": ["b", "c"] * 149 + ["a"] * 2,
        "y": [i % 7 for i in range(300)],
    }
    reply = fit_file(WRITERS[media_type](table), formula="y ~ x + g")
    assert_same(numbers_of(reply), numbers_of(fit(columns=table, formula="y ~ x + g")))


@every_format
def test_a_column_that_starts_empty_is_a_feature(small_frames, media_type):
    table = {
        "x": list(range(300)),
        "z": [None] * 280 + [i * i for i in range(20)],
        "y": [i % 7 for i in range(300)],
    }
    if "json" in media_type:
        assert_same(
            numbers_of(fit_file(WRITERS[media_type](table), features=["x", "z"])),
            numbers_of(fit(columns=table)),
        )
    else:
        assert_same(
            numbers_of(fit_file(WRITERS[media_type](table))), numbers_of(fit(columns=table))
        )


def test_a_key_that_first_appears_late_is_not_ignored(small_frames):
    table = {"x": list(range(300)), "z": [None] * 299 + [1], "y": list(range(300))}
    assert refusal(fit_file, tables.as_ndjson(table)).place["column"] == "z"


@pytest.mark.parametrize("write", [tables.as_arrow, tables.as_parquet])
def test_arrow_types(write):
    typed = {
        "__index_level_0__": range(len(TABLE["y"])),
        "day": pa.array(TABLE["day"]).cast(pa.timestamp("ns", "Asia/Tokyo")),
        "price": [Decimal(str(price)) for price in TABLE["price"]],
        "share": pa.array(
            [None if s is None else f"{s:.0%}" for s in TABLE["share"]], pa.string_view()
        ),
        "shop": pa.array(TABLE["shop"]).dictionary_encode(),
        "y": TABLE["y"],
    }
    assert_same(numbers_of(fit_file(write(typed))), wanted())
    nested = {**typed, "tags": [[1]] * len(TABLE["y"])}
    assert fit_file(write(nested))["coefficients"] == fit_file(write(typed))["coefficients"]
    assert refusal(fit_file, write(nested), features="tags").place["column"] == "tags"
    assert_same(numbers_of(fit_file(write(nested), formula=FORMULA)), wanted(formula=FORMULA))
    infinite = refusal(fit_file, write({"x": [1, np.inf], "y": [1, 2]}))
    assert (infinite.code, infinite.place) == ("invalid_value", {"row": 1, "column": "x"})


def test_a_workbook_as_people_lay_it_out():
    rows = [["Sales report"], [], list(TABLE), *tables.rows_of(TABLE)]
    workbook = tables.as_workbook((1, 2), notes=[["Read me"]], data=rows)
    reply = fit_file(workbook)
    assert_same(numbers_of(reply), wanted())
    assert "line 12" in reply["warnings"][1]["message"]
    two = tables.as_workbook(old=[["x", "y"], [0, 1], [1, 2]], new=[["x", "y"], [0, 1], [1, 4]])
    assert refusal(fit_file, two).place == {"option": "sheet"}
    for sheet in ("new", "2"):
        assert field(fit_file(two, sheet=sheet), "estimate") == [1, 3]
    assert "'new'" in refusal(fit_file, two, sheet="nwe").detail


def test_a_workbook_keeps_every_digit_beside_text():
    x = [1.234567890123456e-7, 2e-7, 4e-7]
    reply = fit_file(
        tables.as_workbook(data=[["x", "y"], *zip(x, [1, 2, 5], strict=True), ["NA", 1]])
    )
    assert reply["coefficients"] == fit(x=x, y=[1, 2, 5])["coefficients"]
    assert codes(reply) == ["rows_dropped"]


@pytest.mark.parametrize(
    "media_type", [name for name in MEDIA_TYPES if not name.startswith("text")]
)
@pytest.mark.parametrize("gzipped", [False, True])
def test_half_a_file_is_refused(client, media_type, gzipped):
    content = WRITERS[media_type](TABLE)
    content = gzip.compress(content) if gzipped else content
    headers = {"content-type": media_type, "content-encoding": "gzip" if gzipped else "identity"}
    response = client.post("/v1/fit", content=content[: len(content) // 2 + 1], headers=headers)
    problem_in(response, 400, "malformed_body")


def test_a_faulty_record_is_named_by_its_line():
    for line, code in (('{"x": 2,', "malformed_body"), ('{"x": "a", "y": 1}', "invalid_value")):
        error = refusal(fit_file, '{"x": 0, "y": 1}\n\n{"x": 1, "y": 1}\n' + line, name="a.ndjson")
        assert (error.code, error.place["line"]) == (code, 4)


_cells = (
    st.floats(allow_nan=False, allow_infinity=False)
    | st.none()
    | st.booleans()
    | st.text('a"\\,}:é')
)
_records = st.lists(st.dictionaries(st.sampled_from(["a", "b", 'c"', "é"]), _cells), min_size=1)


@given(
    _records,
    st.booleans(),
    st.none() | st.tuples(st.integers(0, 999), st.sampled_from(["", *'{}[],:"\n '])),
)
def test_records_are_transposed_or_left_alone(records, lines, damage):
    text = ("\n" if lines else ", ").join(map(json.dumps, records))
    if damage:
        at = damage[0] % len(text)
        text = text[:at] + damage[1] + text[at + 1 :]
    found = records_in(memoryview(text.encode()), ord("\n" if lines else ","))
    assert found is not None or damage or len(text) < 12 * len(records)
    if found is not None:
        rows = (
            [json.loads(line) for line in text.split("\n") if line.strip()]
            if lines
            else json.loads(f"[{text}]")
        )
        names = dict.fromkeys(name for row in rows for name in row)
        assert plain(found.columns) == {name: [row.get(name) for row in rows] for name in names}
        assert found.size == len(rows)


@every_format
@given(data=st.data())
def test_a_damaged_file_gives_a_fit_or_a_refusal(media_type, data):
    content = bytearray(WRITERS[media_type](TABLE))
    for _ in range(data.draw(st.integers(1, 3))):
        content[data.draw(st.integers(6, len(content) - 1))] = data.draw(st.integers(0, 255))
    try:
        assert fit_file(bytes(content), formula=FORMULA)["statistics"]["n"] <= tables.ROWS
    except GramfitError as error:
        assert error.detail  # noqa: PT017


def test_a_workbooks_own_numbers_are_never_thousands():
    rows = [["x", "y"], [1, 1.125], [2, 2.375, None, 99], [3, "3,5"]]
    for options in ({}, {"decimal": ","}):
        assert field(fit_file(tables.as_workbook(data=rows), **options), "estimate")[1] == 1.1875
    doubtful = tables.as_workbook(data=[*rows[:3], [3, "3,500"]])
    assert refusal(fit_file, doubtful).place["option"] == "decimal"
    terms = field(fit_file(tables.as_workbook(data=rows[:3]), formula="x ~ C(y)"), "term")
    assert terms == ["intercept", "y[2.375]"]


def test_what_pandas_keeps_outside_the_columns():
    frame = pd.DataFrame(
        {"z": [1, 5, 2, 4], "y": [2, 4, 7, 8]}, pd.RangeIndex(2020, 2028, 2, name="year")
    )
    assert fit_file(frame.to_parquet(row_group_size=3)) == fit_file(frame.to_csv())
    frame["month"] = pd.period_range("2026-01", periods=4, freq="M")
    assert refusal(fit_file, frame.to_parquet()).place == {"column": "month"}


def test_nothing_may_follow_an_arrow_stream():
    assert refusal(fit_file, tables.as_arrow(TABLE) * 2).code == "malformed_body"


@given(st.lists(st.text('a1.0,[]"\\\tué', max_size=6), min_size=2, max_size=5))
def test_any_text_in_a_workbook_keeps_its_spelling(texts):
    rows = [["g", "x", "y"], *([f"<{text}>", row + 0.125, 1] for row, text in enumerate(texts))]
    reply = fit_file(tables.as_workbook(data=rows), call=calls.GROUPS, group_by="g")
    assert [group["key"]["g"] for group in reply["groups"]] == [
        *dict.fromkeys(row[0] for row in rows[1:])
    ]


@every_format
def test_a_small_file_that_is_no_small_job_has_the_same_answer(client, media_type):
    table = {"g": [f"g{row % 60}" for row in range(180)], "y": [row**2 % 17 for row in range(180)]}
    request = {"content": WRITERS[media_type](table), "headers": {"content-type": media_type}}
    for _ in range(2):  # the first of a format never tries the event loop
        reply = client.post("/v1/fit?formula=y~g", **request).json()
        assert_same(numbers_of(reply), numbers_of(fit(columns=table, formula="y~g")))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"data_page_version": "2.0", "write_page_index": True, "write_page_checksum": True},
        {"data_page_size": 1, "write_batch_size": 4, "row_group_size": 11, "compression": "gzip"},
        {"use_dictionary": False, "write_statistics": False, "compression": "none"},
    ],
)
def test_parquet_pages_add_up_to_what_the_library_says(options):
    content = tables.as_parquet({**TABLE, "nested": [[{"a": 1}]] * tables.ROWS}, **options)
    metadata = parquet.read_metadata(pa.BufferReader(content))
    chunks = [c for group in metadata.to_dict()["row_groups"] for c in group["columns"]]
    shape = metadata.num_row_groups, metadata.num_columns
    file = memoryview(content)
    found = Footer(file, *shape).page_sizes(file, *(list(range(count)) for count in shape))
    for total, largest, chunk in zip(*map(np.ravel, found), chunks, strict=True):
        # The library counts the headers too.
        stated = chunk["total_uncompressed_size"], chunk["total_compressed_size"]
        assert stated[0] / 8 < total <= max(stated)
        assert 0 < largest <= total
    assert fit_file(content, formula=FORMULA)["statistics"] == wanted(formula=FORMULA)["statistics"]


def test_no_flipped_bit_in_a_parquet_footer_ends_the_process():
    content = tables.as_parquet({"x": [0, 1, 2], "y": [1, 3, 6]}, store_schema=False)
    refused = 0
    for bit in range(8 * (int.from_bytes(content[-8:-4], "little") + 8)):
        damaged = bytearray(content)
        damaged[-1 - bit // 8] ^= 1 << bit % 8
        try:
            assert fit_file(bytes(damaged))["statistics"]["n"] <= 3
        except GramfitError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ C(x)"])
@pytest.mark.parametrize(
    "column",
    [
        pa.array([1, 2, 2], pa.int32()).cast(pa.time32("s")),
        pa.array([(1, 2, 3)] * 3, pa.month_day_nano_interval()),
        pa.array([b"\xff", b"a", b"a"]),
        pa.array([b"ab", b"cd", b"cd"], pa.binary(2)),
        pa.array([b"a" * 16] * 3, pa.uuid()),
        pa.array(np.array([1, 2, 2], np.float16)),
        pa.array([1, 2, 2], pa.decimal32(5, 1)),
        pa.array([1, 2, 2], pa.decimal128(5, 0)).view(pa.decimal128(5, 99)),
        pa.array([1, 2, 2**62], pa.timestamp("s", "Nowhere/City")),
        pa.array([1, 2, 2**31 - 1], pa.date32()),
        pa.RunEndEncodedArray.from_arrays([1, 3], [1.0, 2.0]),
        pa.DictionaryArray.from_arrays([0, 1, 1], [[1], [2]]),
        pa.UnionArray.from_sparse(pa.array([0] * 3, pa.int8()), [pa.array([1, 2, 2])]),
    ],
    ids=lambda column: str(column.type),
)
def test_any_arrow_type_gives_a_fit_or_names_its_column(column, formula):
    try:
        reply = fit_file(tables.as_arrow({"x": column, "y": [1, 3, 6]}), formula=formula)
    except GramfitError as error:
        assert error.place["column"] == "x"  # noqa: PT017
    else:
        assert reply["statistics"]["n"] == 3


@pytest.mark.parametrize("write", [tables.as_arrow, tables.as_parquet])
def test_a_refused_file_is_let_go_without_a_collection(small_frames, write):
    content = write({"x": ["1", "2", "a"] * 99, "y": [1] * 297}, compression="zstd")
    gc.collect()
    gc.disable()
    try:
        before = pa.total_allocated_bytes()
        with suppress(GramfitError):
            fit_file(content)
        assert pa.total_allocated_bytes() == before
    finally:
        gc.enable()
