"""Each limit, just below and just above, and bodies that expand past one."""

import gzip
import io
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from tests.support.server import peak_bytes, problem_in, serving
from tests.support.tables import WRITERS, as_arrow, as_parquet, as_workbook

JSON, CSV, _, NDJSON, STREAM, ARROW, PARQUET, XLSX, *_ = WRITERS
POINTS = {"x": [0, 1, 2], "y": [1, 3, 6]}
ONE_PAGE = {"row_group_size": 10**8, "data_page_size": 2**30, "max_rows_per_page": 10**8}
LOW = {
    "MAX_BODY_BYTES": 20_000,
    "MAX_STREAM_BYTES": 30_000,
    "MAX_GROUPS": 5,
    "MAX_REPLY_VALUES": 700,
    "MAX_SOLVE_WORK": 5000,
}


@pytest.fixture(scope="module")
def strict():
    with serving(**{f"GRAMFIT_{name}": value for name, value in LOW.items()}) as server:
        yield server.client


def assert_edge(post, last_allowed, setting):
    allowed = post(last_allowed)
    assert allowed.status_code == 200, allowed.text
    assert f"GRAMFIT_{setting}" in problem_in(post(last_allowed + 1), 413, "too_large")["detail"]


@pytest.mark.parametrize("way", ["declared", "chunked", "gzip"])
@pytest.mark.parametrize(
    ("media_type", "setting"), [(JSON, "MAX_BODY_BYTES"), (CSV, "MAX_STREAM_BYTES")]
)
def test_sizes(strict, media_type, setting, way):
    def post(size):
        body, headers = WRITERS[media_type](POINTS).ljust(size), {"content-type": media_type}
        if way == "gzip":
            body, headers["content-encoding"] = gzip.compress(body), "gzip"
        return strict.post(
            "/v1/fit", content=iter([body]) if way == "chunked" else body, headers=headers
        )

    assert_edge(post, LOW[setting], setting)


def test_groups_replies_and_work(strict):
    def groups(count):
        return strict.post(
            "/v1/fit/groups?group_by=k", json=[{"k": k, "x": 1, "y": 1} for k in range(count)]
        )

    def windows(count, **options):
        return strict.post(
            "/v1/fit/rolling", json={"points": [[1, 1]] * count, "window": 1, **options}
        )

    assert_edge(groups, 5, "MAX_GROUPS")
    assert_edge(windows, 100, "MAX_REPLY_VALUES")
    assert_edge(lambda count: windows(count, degree=3), 40, "MAX_SOLVE_WORK")


@pytest.mark.parametrize(
    ("request_of", "limit", "setting"),
    [
        (lambda n: {"x": [[1] * (n - 1)] * 2, "y": [1, 2]}, 1000, "MAX_COLUMNS"),
        (
            lambda n: {"columns": {"k": list(range(n)), "y": [1] * n}, "formula": "y ~ C(k)"},
            1000,
            "MAX_COLUMNS",
        ),
        (lambda n: {**POINTS, "degree": n}, 20, "MAX_DEGREE"),
        (lambda n: {**POINTS, "formula": "y ~ x".ljust(n)}, 10_000, "MAX_FORMULA_LENGTH"),
        (lambda n: {**POINTS, "formula": f"y ~ {'(' * n}x{')' * n}"}, 32, "MAX_FORMULA_DEPTH"),
    ],
)
def test_the_default_limits_on_a_model(client, request_of, limit, setting):
    assert_edge(lambda size: client.post("/v1/fit", json=request_of(size)), limit, setting)


def test_options_cannot_multiply_a_small_request(client):
    rows = [{"k": k, "x": k, "y": 1} for k in range(20_000)]
    wide = "y ~ fourier(x, 9, 499)"
    for path, options in (
        ("groups", {"group_by": "k", "formula": wide}),
        ("groups", {"group_by": "k", "predict_at": [1] * 20_000}),
        ("rolling", {"window": 2, "formula": wide}),
    ):
        problem_in(client.post(f"/v1/fit/{path}", json={"rows": rows, **options}), 413, "too_large")


def swollen_workbook(lying):
    sink = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(as_workbook(data=[["x", "y"], [0, 1]]))) as plain,
        zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as swollen,
    ):
        for name in plain.namelist():
            swollen.writestr(name, plain.read(name) + b" " * 2**28 * name.endswith("sheet1.xml"))
        if lying:
            swollen.getinfo("xl/worksheets/sheet1.xml").file_size = 1000
    return sink.getvalue()


def far_corners():
    return as_workbook(data=[["x", "y"], *[[]] * 1_000_000, [None] * 16_000 + [1]])


def test_bodies_that_expand_are_refused_in_little_memory():
    zeros = {"x": np.zeros(20_000_000), "y": np.zeros(20_000_000)}
    spaces = gzip.compress(b" " * 2**26) * 64
    nulls = {"x": pa.nulls(10**7), "y": pa.nulls(10**7)}
    with serving(GRAMFIT_MAX_STREAM_BYTES=5 * 10**8) as server:
        for media_type, body, status in (
            (JSON, spaces, 413),
            (CSV, spaces, 400),
            (NDJSON, spaces, 413),
            (XLSX, swollen_workbook(lying=False), 413),
            (XLSX, swollen_workbook(lying=True), 400),
            (XLSX, far_corners(), 413),
            (STREAM, as_arrow(zeros, compression="zstd"), 413),
            (ARROW, as_arrow(zeros, "file", compression="zstd"), 413),
            (PARQUET, as_parquet(pa.concat_tables([pa.table(zeros)] * 2)), 413),
            (
                PARQUET,
                as_parquet(zeros, use_dictionary=False, compression="zstd", **ONE_PAGE),
                413,
            ),
            (STREAM, as_arrow(nulls), 422),
        ):
            headers = {
                "content-type": media_type,
                "content-encoding": "gzip" if body is spaces else "",
            }
            response = server.client.post("/v1/fit", content=body, headers=headers)
            assert response.status_code == status, (media_type, response.text)
        assert peak_bytes(server) < 700_000 * 1024  # where the bodies would take gigabytes


def test_a_very_long_first_line_is_not_called_empty(client):
    refused = client.post("/v1/fit", content="x," * 3 * 10**6, headers={"content-type": CSV})
    assert "first line is longer" in problem_in(refused, 400, "malformed_body")["detail"]
