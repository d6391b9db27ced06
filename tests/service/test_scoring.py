"""Predictions for whole tables, their score, models by key, and replies as tables."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf

from tests.support.calls import codes, field, fit, groups, predict, refusal, update
from tests.support.server import peak_bytes, problem_in, serving
from tests.support.tables import WRITERS, as_arrow

ARROW = "application/vnd.apache.arrow.stream"
FORMULA = "y ~ g + x"


def table_of(seed, rows):
    rng = np.random.default_rng(seed)
    x, g = rng.uniform(0, 9, rows).round(3), np.resize(["north", "south", "west"], rows)
    y = (x * (1 + (g == "west")) + rng.normal(size=rows)).round(3)
    return {"g": g.tolist(), "x": x.tolist(), "y": y.tolist()}


OLD, NEW = table_of(1, 60), table_of(2, 21)


@pytest.fixture(scope="module")
def model():
    return fit(columns=OLD, formula=FORMULA, include="model")["model"]


@pytest.fixture(scope="module")
def models():
    found = groups(columns=OLD, formula="y ~ x", group_by="g", include="model")["groups"]
    return [{"key": group["key"], "model": group["fit"]["model"]} for group in found]


def scored(client, model, content, media_type, accept="*/*"):
    form = {"data": {"model": json.dumps(model)}, "files": {"file": ("new", content, media_type)}}
    return client.post("/v1/predict", **form, headers={"accept": accept})


@pytest.mark.parametrize("media_type", [kind for kind in WRITERS if kind != "application/json"])
def test_a_table_in_any_format_is_predicted_and_scored(client, model, media_type):
    reply = scored(client, model, WRITERS[media_type](NEW), media_type).json()
    wanted = smf.ols(FORMULA, pd.DataFrame(OLD)).fit().predict(pd.DataFrame(NEW))
    errors = NEW["y"] - wanted
    assert reply["predictions"]["value"] == pytest.approx(wanted.tolist(), rel=1e-11)
    assert reply["score"] == pytest.approx(
        {
            "n": 21,
            "rmse": np.sqrt(np.mean(errors**2)),
            "mae": np.mean(abs(errors)),
            "r_squared": 1 - np.mean(errors**2) / np.var(NEW["y"]),
        }
    )


def test_every_row_keeps_its_place(model):
    rows = {"g": ["west", "east", "north", "north"], "x": [1, 2, None, 4], "y": [2, 2, 2, None]}
    assert refusal(predict, model=model, columns=rows).code == "unknown_level"
    reply = predict(model=model, columns=rows, unknown_levels="null")
    assert [value is None for value in reply["predictions"]["value"]] == [False, True, True, False]
    assert (reply["score"]["n"], "unknown_level" in codes(reply)) == (1, True)


def test_each_row_goes_to_its_keys_model(models):
    wanted = smf.ols("y ~ g * x", pd.DataFrame(OLD)).fit().predict(pd.DataFrame(NEW))
    found = predict(models=models[::-1], columns=NEW)["predictions"]["value"]
    assert found == pytest.approx(wanted.tolist(), rel=1e-11)
    assert "west" in refusal(predict, models=models[:2], columns=NEW).detail


def test_an_update_by_key_keeps_the_order_and_puts_new_keys_last(models):
    new = {
        name: [*NEW[name], *more]
        for name, more in zip(NEW, ("eee", (1, 2, 3), (2, 4, 7)), strict=True)
    }
    found = update(models=models[::-1], columns=new)["groups"]
    assert [group["key"]["g"] for group in found] == ["west", "south", "north", "e"]
    both = pd.concat([pd.DataFrame(OLD), pd.DataFrame(new)])
    for group in found:
        wanted = smf.ols("y ~ x", both[both.g == group["key"]["g"]]).fit().params
        assert field(group["fit"], "estimate") == pytest.approx(wanted.tolist(), rel=1e-10)


def test_in_groups_a_row_to_predict_at_goes_to_its_own_group():
    table = {"g": ["a", "a", "b", "b"], "x": [0, 1, 0, 1], "y": [0, 1, 5, 3]}
    at = [{"g": "b", "x": 2}, {"g": "a", "x": 7}]
    found = groups(columns=table, formula="y ~ x", group_by="g", predict_at=at)["groups"]
    values = [group["fit"]["predictions"]["value"] for group in found]
    assert [[v for v in some if v is not None] for some in values] == [[7], [1]]


def test_csv_and_arrow_replies_hold_the_json_replys_numbers(client, model):
    as_json, as_text, as_stream = (
        scored(client, model, as_arrow(NEW), ARROW, accept) for accept in ("*/*", "text/csv", ARROW)
    )
    wanted = as_json.json()
    assert pa.ipc.open_stream(as_stream.content).read_all().to_pydict() == wanted["predictions"]
    rows = list(csv.DictReader(io.StringIO(as_text.text)))
    assert {n: [json.loads(row[n]) for row in rows] for n in rows[0]} == wanted["predictions"]
    assert json.loads(as_text.headers["x-gramfit-score"]) == wanted["score"]


def test_a_key_stays_text_in_a_csv_reply(client):
    request = {"rows": [{"g": '=1+"2"', "x": x, "y": -x} for x in range(3)], "group_by": "g"}
    reply = client.post("/v1/fit/groups", json=request, headers={"accept": "text/csv"})
    assert {row["g"] for row in csv.DictReader(io.StringIO(reply.text))} == {'\'=1+"2"'}
    refused = client.post(
        "/v1/fit/groups", json={**request, "include": "model"}, headers={"accept": "text/csv"}
    )
    problem_in(refused, 422, "invalid_option")


def test_a_table_is_scored_in_flat_memory():
    model = fit(points=[[0, 1], [1, 3], [2, 6]], include="model")["model"]
    batch = pa.record_batch({"x": np.linspace(0, 2, 100_000)})
    with serving() as server:

        def peak_after(batches):
            body = as_arrow(pa.Table.from_batches([batch] * batches))
            reply = scored(server.client, model, body, ARROW, ARROW)
            assert pa.ipc.open_stream(reply.content).read_all().num_rows == batches * 100_000
            return peak_bytes(server)

        before = peak_after(15)
        assert peak_after(60) - before < 80e6  # where the reply grows by over 200e6
