"""Arrow and Parquet as pandas, Dask, fastparquet and polars write them."""

import io
from datetime import timedelta
from uuid import UUID

import fastparquet
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gramfit.service import calls
from tests.readers.sample import ROWS, XGY, XY, G, X, Y, assert_fit, dummies, each
from tests.support.calls import field, fit_file, refusal
from tests.support.tables import as_arrow, as_parquet

SHUFFLED = [7 * row % ROWS for row in range(ROWS)]
columnar = each("write", {"arrow": as_arrow, "parquet": as_parquet})


def indexed(index):
    return pa.Table.from_pandas(pd.DataFrame(XY, index=index))


@columnar
@pytest.mark.parametrize("name", [None, "__null_dask_index__"], ids=["pandas", "Dask"])
def test_an_index_without_a_name_is_no_feature(write, name):
    assert_fit(fit_file(write(indexed(pd.Index(SHUFFLED, name=name)))), X)


def test_fastparquets_index_is_no_feature(tmp_path):
    fastparquet.write(str(tmp_path / "table"), pd.DataFrame(XY, index=SHUFFLED), write_index=True)
    assert_fit(fit_file((tmp_path / "table").read_bytes()), X)


@columnar
def test_a_column_that_is_merely_called_index_is_a_feature(write):
    table = pa.Table.from_pandas(pd.DataFrame(XY | {"index": SHUFFLED}))
    assert_fit(fit_file(write(table)), X, SHUFFLED)


@columnar
def test_a_range_index_counts_only_while_it_has_the_tables_length(write):
    table = indexed(pd.RangeIndex(1990, 1990 + ROWS, name="year"))
    assert_fit(fit_file(write(table), formula="y ~ year"), range(1990, 1990 + ROWS))
    filtered = write(table.take([row for row in range(ROWS) if row != 3]))
    assert_fit(fit_file(filtered), X, without=[3])
    assert refusal(fit_file, filtered, formula="y ~ year").code == "unknown_column"


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN"])
def test_parquet_text_in_any_encoding(small_frames, encoding):
    file = as_parquet(XGY, use_dictionary=False, column_encoding={"g": encoding})
    assert_fit(fit_file(file, formula="y ~ x + g"), X, *dummies(G))


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["east", "north", "west"]), pl.String])
@pytest.mark.parametrize("method", ["write_ipc", "write_ipc_stream", "write_parquet"])
def test_polars_categories(kind, method):
    sink = io.BytesIO()
    getattr(pl.DataFrame(XGY, schema_overrides={"g": kind}), method)(sink)
    assert_fit(fit_file(sink.getvalue(), formula="y ~ x + g"), X, *dummies(G))


@columnar
@each(
    "cell",
    {"list": [1, 2], "struct": {"a": 1}, "binary": b"\xff\x00", "duration": timedelta(hours=1)},
)
def test_a_column_that_holds_no_numbers_matters_only_if_it_is_used(write, cell):
    file = write(XY | {"extra": [cell] * ROWS})
    assert_fit(fit_file(file), X)
    listed = fit_file(file, call=calls.COLUMNS)["columns"]
    assert [column["name"] for column in listed] == ["x", "y", "extra"]
    assert refusal(fit_file, file, formula="y ~ log(extra)").place["column"] == "extra"


@columnar
def test_a_uuid_is_a_label(write):
    ids = [UUID(int=2**127 + row % 3) for row in range(ROWS)]
    file = write({"x": X, "id": pa.array([one.bytes for one in ids], pa.uuid()), "y": Y})
    assert_fit(fit_file(file), X)
    reply = fit_file(file, formula="y ~ x + id")
    assert field(reply, "term")[2:] == [f"id[{ids[1]}]", f"id[{ids[2]}]"]
    assert_fit(reply, X, *dummies(ids))
