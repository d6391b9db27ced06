"""`import gramfit`: the same calls, on Python's own tables."""

import json
import subprocess
import sys
import tracemalloc
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf

import gramfit
from gramfit.reporting.encoding import encode
from tests.support.calls import field
from tests.support.server import GRAMFIT, ROOT
from tests.support.tables import FORMULA, TABLE, as_csv, records_of

FORMS = {
    "lists": dict,
    "records": records_of,
    "pandas": pd.DataFrame,
    "pandas, nullable": lambda table: pd.DataFrame(table).convert_dtypes(),
    "pandas, categories": lambda table: pd.DataFrame(table).astype({"shop": "category"}),
    "pandas, indexed": lambda table: pd.DataFrame(table, index=np.arange(30)[::-1] * 3),
    "polars": pl.DataFrame,
    "polars, categories": lambda table: pl.DataFrame(table).cast({"shop": pl.Categorical}),
    "arrow": pa.table,
    "arrow reader": lambda table: pa.table(table).to_reader(),
    "series": lambda table: dict(pd.DataFrame(table).items()),
    "arrays": lambda table: {
        "day": np.array(table["day"], "datetime64[D]"),
        "share": np.array(table["share"], float),
        **{name: np.array(table[name]) for name in ("price", "shop", "y")},
    },
}


def as_json(reply):
    return json.loads(encode(reply))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_table_gives_statsmodels_fit(form):
    frame = pd.DataFrame({**TABLE, "day": [(day - date(1970, 1, 1)).days for day in TABLE["day"]]})
    wanted = smf.ols(FORMULA, frame).fit()
    reply = gramfit.fit(FORMS[form](TABLE), formula="y ~ .")
    assert reply["statistics"]["n"] == wanted.nobs
    assert sorted(field(reply, "estimate")) == pytest.approx(sorted(wanted.params), rel=1e-8)


@pytest.mark.parametrize(
    ("function", "path", "options"),
    [
        (gramfit.fit, "fit", {"formula": FORMULA, "standard_errors": "HC1", "include": "model"}),
        (gramfit.fit_groups, "fit/groups", {"formula": "y ~ price", "group_by": "shop"}),
        (gramfit.fit_rolling, "fit/rolling", {"formula": "y ~ price", "window": 9}),
        (gramfit.columns, "columns", {"target": "y"}),
    ],
)
def test_python_http_and_the_command_line_give_one_document(
    client, tmp_path, function, path, options
):
    file = tmp_path / "table.csv"
    file.write_text(as_csv(TABLE))
    over_http = client.post(f"/v1/{path}", params=options, files={"file": file.read_bytes()})
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command = [*GRAMFIT, path.rpartition("/")[2], file, "--json", *flags]
    printed = subprocess.run(command, capture_output=True, check=True, cwd=ROOT).stdout
    assert over_http.status_code == 200, over_http.text
    assert as_json(function(file, **options)) == over_http.json() == json.loads(printed)


def test_a_model_is_updated_merged_and_scored():
    frame = pd.DataFrame(TABLE).drop(columns="share")
    whole = gramfit.fit(frame, formula="y ~ .", include=["model", "residuals"])
    first, second = (
        gramfit.fit(part, formula="y ~ .", include="model")["model"]
        for part in (frame[:15], frame[15:])
    )
    for reply in (gramfit.update(first, frame[15:]), gramfit.merge([first, second])):
        assert field(reply, "estimate") == pytest.approx(field(whole, "estimate"), rel=1e-13)
    scored = gramfit.predict(whole["model"], frame)
    assert isinstance(scored["predictions"]["value"], np.ndarray)
    assert scored["predictions"]["value"] == pytest.approx(whole["residuals"]["fitted"])
    assert scored["score"]["r_squared"] == pytest.approx(whole["statistics"]["r_squared"])


def test_the_models_of_groups_predict_by_key():
    table = {"g": ["a", "a", "b", "b"], "x": [0, 1, 0, 1], "y": [0, 1, 5, 3]}
    groups = gramfit.fit_groups(table, group_by="g", formula="y ~ x", include="model")["groups"]
    models = [{"key": group["key"], "model": group["fit"]["model"]} for group in groups]
    found = gramfit.predict(models, {"g": ["b", "a"], "x": [2, 2]})["predictions"]["value"]
    assert found.tolist() == [1, 2]


def test_a_summary_and_a_plot():
    points = np.array([[0, 1], [1, 3], [2, 5.0]])
    assert "y = 1 + 2*x" in gramfit.summary(gramfit.fit(points))
    assert b"<svg" in gramfit.plot(x=points[:, 0], y=points[:, 1])
    assert gramfit.plot(points, image="png").startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("data", "options", "code"),
    [
        ("table.csv", {}, "invalid_data"),
        (TABLE, {"targte": "y"}, "invalid_option"),
        (TABLE, {"target": "z"}, "unknown_column"),
        (TABLE, {"x": [1], "y": [1]}, "invalid_option"),
        ({"x": np.array([1, np.inf]), "y": np.ones(2)}, {}, "invalid_value"),
        ({"x": np.ones(3), "y": np.ones(2)}, {}, "invalid_data"),
    ],
)
def test_a_mistake_raises_the_services_error(data, options, code):
    with pytest.raises(gramfit.GramfitError) as caught:
        gramfit.fit(data, **options)
    assert caught.value.code == code


@pytest.mark.parametrize("form", [dict, pa.table, pl.DataFrame, pd.DataFrame])
def test_a_large_table_is_neither_copied_nor_changed(form):
    values = np.random.default_rng(0).normal(size=(4, 2_000_000))
    table, before = form(dict(zip("abcy", values, strict=True))), values.copy()
    gramfit.fit(form({"x": [0, 1], "y": [0, 1]}))
    tracemalloc.start()
    try:
        assert gramfit.fit(table)["statistics"]["n"] == 2_000_000
        assert tracemalloc.get_traced_memory()[1] < values.nbytes / 2
    finally:
        tracemalloc.stop()
    assert np.array_equal(values, before)


def test_importing_and_fitting_change_nothing_about_the_process():
    program = """
import gc, logging, os, signal, sys
def state():
    return (dict(os.environ), gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval(),
            signal.getsignal(signal.SIGINT), logging.root.handlers[:], logging.root.level)
before = state()
import gramfit
assert "numpy" not in sys.modules
assert gramfit.fit([[0, 1], [1, 3]])["equation"] == "y = 1 + 2*x"
assert state() == before and "fastapi" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


SMALL = {"x": [1.0, 2, 3, 4, 5, 6], "k": [1, 2, 5] * 2, "y": [1.0, 3, 2, 5, 7, 9]}


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(SMALL).astype({"k": "category"}),
        {**SMALL, "k": pd.Categorical(SMALL["k"])},
        pl.DataFrame(SMALL).cast({"k": pl.String}).cast({"k": pl.Categorical}),
    ],
)
def test_a_categorical_of_numbers_is_a_category(table):
    reply = gramfit.fit(table, formula="y ~ k", include="model")
    assert field(reply, "estimate") == [3, 2, 2.5]
    assert (
        gramfit.predict(reply["model"], table)["predictions"]["value"].tolist() == [3, 5, 5.5] * 2
    )


@pytest.mark.parametrize(
    "form", [pl.DataFrame, pa.table, lambda table: pd.DataFrame(table).set_index("x")]
)
def test_a_frame_may_be_predict_at(form):
    reply = gramfit.fit([[0, 1], [1, 3]], predict_at=form({"x": [2, 3], "note": ["a", "b"]}))
    assert reply["predictions"]["value"].tolist() == [5, 7]


def test_a_named_index_is_a_column_also_beside_one_that_arrow_cannot_take():
    frame = pd.DataFrame(SMALL).set_index("k")
    wanted = gramfit.fit(frame)["equation"]
    assert gramfit.fit(frame.assign(mixed=[1, "a"] * 3), formula="y ~ x + k")["equation"] == wanted
    assert (
        gramfit.fit(frame.reset_index().to_records(index=False), formula="y ~ x + k")["equation"]
        == wanted
    )


def test_series_in_different_orders_are_not_paired_by_position():
    frame = pd.DataFrame(SMALL)
    for data, options in (
        (None, {"x": frame.x[::-1], "y": frame.y}),
        (frame[::-1], {"weights": frame.k}),
        ({"x": frame.x[::-1], "y": frame.y}, {}),
    ):
        with pytest.raises(gramfit.GramfitError, match="different indexes"):
            gramfit.fit(data, **options)


@pytest.mark.parametrize(
    "keys",
    [
        pd.to_datetime(["2024-01-01", "2024-02-01"] * 3),
        pd.to_datetime(["2024-01-01 08:30", "2024-02-01 09:00"] * 3).tz_localize("Europe/Oslo"),
        pd.to_datetime(["2024-01-01 08:30", "2024-02-01 09:00"] * 3, utc=True),
        np.float32([0.1, 0.7] * 3),
    ],
    ids=["dates", "zoned", "utc", "float32"],
)
def test_a_level_is_the_same_in_every_form(tmp_path, keys):
    frame = pd.DataFrame({**SMALL, "k": keys})
    frame.to_csv(tmp_path / "a.csv", index=False)
    model = gramfit.fit(frame, formula="y ~ C(k)", include="model")["model"]
    for more in (tmp_path / "a.csv", frame.to_dict("records")):
        assert field(gramfit.update(model, more), "estimate") == pytest.approx([10 / 3, 7 / 3])
