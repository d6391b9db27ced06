"""Each group equals its own single fit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramfit.errors import GramfitError
from gramfit.service import calls
from tests.stats.test_against_statsmodels import table as drawn_table
from tests.support.calls import codes, field, fit, fit_file, groups, merge
from tests.support.digits import assert_same
from tests.support.tables import WRITERS, numbers_of

MODELS = [
    {"features": ["x"], "predict_at": [5, 1e6], "solve_for": [3]},
    {"features": ["x"], "degree": 2, "weights": "w", "predict_at": [5]},
    {"formula": "log(w) ~ log(x)", "predict_at": [5], "solve_for": [3]},
    {"formula": "y ~ x + g", "predict_at": [[5, "a"]]},
    {"formula": "y ~ g * x", "include": ["anova"]},
    {"formula": "y ~ x + g", "standard_errors": "HC1", "include": ["residuals"]},
    {"features": ["x"], "ridge": 1, "missing": "error"},
]


@given(seed=st.integers(0, 2**32), model=st.sampled_from(MODELS), block=st.sampled_from([9, 999]))
def test_each_group_equals_its_own_fit(small_blocks, seed, model, block):
    rng = np.random.default_rng(seed)
    hosts = rng.choice(6, 80, p=[0.4, 0.3, 0.2, 0.05, 0.03, 0.02])
    x = (rng.normal(size=80) + np.array([9, 1e6, 2, 9, 9, 9])[hosts]) * np.array(
        [1, 1, 1e-30, 1, 1, 1]
    )[hosts]
    columns = {"host": hosts, "x": x, "g": rng.choice(list("abc"), 80), "w": rng.uniform(1, 9, 80)}
    columns["y"] = np.where(rng.uniform(size=80) < 0.03, np.nan, rng.normal(size=80))
    small_blocks(block)
    found = groups(columns={k: v.tolist() for k, v in columns.items()}, group_by="host", **model)[
        "groups"
    ]
    assert [entry["key"] for entry in found] == [{"host": str(h)} for h in dict.fromkeys(hosts)]
    for entry in found:
        own = {
            name: cells[hosts == int(entry["key"]["host"])].tolist()
            for name, cells in columns.items()
        }
        try:
            wanted = numbers_of(fit(columns=own, **model))
        except GramfitError as error:
            assert entry["error"]["code"] == error.code  # noqa: PT017
        else:
            # The shifted form names an origin, which is the mean only to its last digit or so.
            equation = {"equation": None} if "large_offset" in wanted["warnings"] else {}
            assert_same(numbers_of(entry["fit"]) | equation, wanted | equation, 8)


@pytest.mark.parametrize(
    ("cell", "code"), [(-1, "invalid_value"), ("oops", "invalid_value"), ("inf", "invalid_value")]
)
def test_one_bad_group_spoils_no_other(cell, code):
    columns = {"k": list("abababc"), "x": [1, 1, 2, cell, 4, 3, None], "y": [0, 1, 1, 2, 2, 4, 1]}
    a, b, c = groups(columns=columns, formula="y ~ log2(x)", group_by=["k"])["groups"]
    assert field(a["fit"], "estimate") == [0, 1]
    assert (b["error"]["code"], b["error"]["row"], b["error"]["column"]) == (code, 3, "x")
    assert c["error"]["code"] == "no_rows"


@pytest.mark.parametrize("write", WRITERS.values())
def test_keys_keep_their_spelling_in_every_format(small_frames, write):
    table = {
        "id": ["007", "7", None] * 20,
        "rack": [1, 1, 1, 2, 2, 2] * 10,
        "x": list(range(60)),
        "y": list(range(0, 120, 2)),
    }
    found = fit_file(write(table), call=calls.GROUPS, group_by=["id", "rack"])["groups"]
    assert [tuple(entry["key"].values()) for entry in found] == [
        (i, r) for r in "12" for i in ("007", "7", None)
    ]
    assert {(entry["fit"]["equation"], entry["fit"]["statistics"]["n"]) for entry in found} == {
        ("y = 0 + 2*x", 10)
    }


@pytest.mark.parametrize("errors", ["classical", "HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize(
    "formula", ["y ~ a + t", "y ~ 0 + a + b", "y ~ h * a", "y ~ 0 + h", "y ~ 1"]
)
@pytest.mark.parametrize("weights", [None, "w"])
def test_a_batch_gives_each_group_what_it_has_alone(errors, formula, weights, small_blocks):
    """Among the groups are short ones, ones with gaps, one that lacks a level, and a lone row."""
    frame, rng = drawn_table(5, 400), np.random.default_rng(5)
    frame = frame.assign(key=(rng.random(400) ** 3 * 16).astype(int), t=1.7e9 + frame.c.round(2))
    frame.loc[::37, "a"], frame.loc[frame.key == 3, "h"] = np.nan, "u"
    frame.loc[frame.key == 2, "b"] = 1.0 * (np.arange(sum(frame.key == 2)) == 0)
    options = {"formula": formula, "weights": weights, "standard_errors": errors}
    options["include"] = ["model"] * (errors == "classical")
    small_blocks(150)
    reply = groups(columns=frame.to_dict("list"), group_by="key", **options)
    for found, (_, own) in zip(reply["groups"], frame.groupby("key", sort=False), strict=True):
        alone, found = fit(columns=own.to_dict("list"), **options), found["fit"]
        assert codes(found) == codes(alone)
        for name in ("coefficients", "statistics", "inference"):
            assert_same(found[name], alone[name], 10)
        if "model" in alone:
            assert_same(merge(models=[found["model"]])["statistics"], alone["statistics"], 10)
