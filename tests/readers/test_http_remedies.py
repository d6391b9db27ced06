"""Refusals whose remedy is a header or the query string, which only HTTP has."""

import gzip
import json

import pytest

from tests.readers.sample import CSV, XY, X, assert_fit
from tests.support.tables import as_ndjson, as_parquet

JSON, TEXT = "application/json", "text/csv"
UTF_16 = CSV.encode("utf-16-le")


@pytest.mark.parametrize(
    ("words", "body", "media_type", "headers"),
    [
        ("such as text/csv", CSV, JSON, {"Content-Type": TEXT}),
        (
            "set Content-Type to application/x-ndjson",
            as_ndjson(XY),
            JSON,
            {"Content-Type": "application/x-ndjson"},
        ),
        (
            "set Content-Type to application/json",
            json.dumps(XY, indent=1),
            "application/x-ndjson",
            {"Content-Type": JSON},
        ),
        (
            "Name its real format with Content-Type",
            as_parquet(XY),
            TEXT,
            {"Content-Type": "application/vnd.apache.parquet"},
        ),
        (
            "gzip with Content-Encoding",
            gzip.compress(CSV.encode(), mtime=0),
            TEXT,
            {"Content-Type": TEXT, "Content-Encoding": "gzip"},
        ),
        ("with the type's charset", UTF_16, TEXT, {"Content-Type": f"{TEXT}; charset=utf-16le"}),
    ],
    ids=["CSV", "JSON Lines", "JSON", "Parquet", "gzip", "UTF-16"],
)
def test_the_header_that_is_advised_gives_the_right_fit(client, words, body, media_type, headers):
    refused = client.post("/v1/fit", content=body, headers={"Content-Type": media_type})
    assert words in refused.json()["detail"]
    assert_fit(client.post("/v1/fit", content=body, headers=headers).json(), X)


def test_an_option_that_is_given_twice_is_to_be_removed_once(client):
    refused = client.post("/v1/fit?intercept=false", json=XY | {"intercept": False})
    assert "Remove one" in refused.json()["detail"]
    assert_fit(client.post("/v1/fit?intercept=false", json=XY).json(), X, intercept=False)
