"""Each target's fit is the one that it would get alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stats.test_against_statsmodels import seeds, table
from tests.support.calls import fit, fit_file, refusal, targets
from tests.support.digits import assert_same
from tests.support.tables import as_csv

OPTIONS = [
    {"features": ["a", "b"]},
    {"features": ["t"], "degree": 5, "weights": "w"},
    {"features": ["day", "g"], "counts": "site", "predict_at": {"day": ["2026-05-01"], "g": ["q"]}},
    {"formula": ". ~ g * log(c) + ns(a, 3)"},
    {"formula": ". ~ a + I(2 * a)"},
    {"formula": ". ~ a + I(a + b / 1e4)"},
    {"formula": "I(. - b) ~ a", "standard_errors": "HC1", "tests": ["a = 1"]},
    {"features": ["a"], "ridge": 2, "include": ["model"]},
]


def stocks(seed, count):
    frame, rng = table(seed), np.random.default_rng(seed)
    columns = (
        frame.drop(columns="y")
        .assign(t=frame.a + 1.7e9, b=frame.b.mask(frame.index == 5))
        .to_dict("list")
    )
    columns["day"] = [f"2026-0{1 + row % 9}-1{row % 7}T0{row % 5}:20" for row in range(90)]
    for index in range(count):
        values = (frame.y + rng.normal(size=90) + rng.choice([0, 1e6])) * 10.0 ** rng.integers(
            -30, 30
        )
        columns[f"stock {index}"] = values.mask(
            frame.index % 10 == rng.choice([3, 4, 10, 10, 10, 10])
        ).tolist()
    return columns, [f"stock {index}" for index in range(count)]


def alone(columns, name, options):
    if "formula" not in options:
        return fit(columns=columns, target=name, **options)
    return fit(
        columns=columns, **options | {"formula": options["formula"].replace(".", f"`{name}`", 1)}
    )


@given(seeds, st.sampled_from(OPTIONS), st.sampled_from([1, 2, 9]))
def test_each_is_its_own_fit(seed, options, count):
    columns, names = stocks(seed, count)
    reply = targets(columns=columns, targets=names, **options)["targets"]
    assert [entry["target"] for entry in reply] == names
    for entry in reply:
        assert_same(entry["fit"], alone(columns, entry["target"], options), 13)


def test_many_targets_in_a_stream(monkeypatch):
    monkeypatch.setattr("gramfit.readers.streams.CHUNK_BYTES", 20_000)
    columns, names = stocks(1, 130)
    reply = fit_file(as_csv(columns), call=targets.args[0], targets=names, features=["a", "g"])
    for entry in reply["targets"]:
        wanted = fit(columns=columns, target=entry["target"], features=["a", "g"])
        assert_same(entry["fit"]["coefficients"], wanted["coefficients"], 13)


@pytest.mark.parametrize("formula", ["~ a", ". ~ a", "y ~ a", "`stock 1` ~ a"])
def test_the_spellings_of_the_left_side(formula):
    columns, names = stocks(2, 2)
    reply = targets(columns=columns, targets=names, formula=formula)["targets"]
    assert [entry["fit"]["formula"] for entry in reply] == ["`stock 0` ~ a", "`stock 1` ~ a"]


def test_a_faulty_target_spoils_only_itself():
    columns = {
        "x": [1, 2, 3, 4],
        "typo": [1, 2, "n/k", 4],
        "empty": [None] * 4,
        "text": list("abab"),
        "good": [1, 3, 2, 5],
        "flat": [2, 2, 2, 2],
    }
    reply = targets(columns=columns, targets=list(columns)[1:])["targets"]
    assert [entry["error"]["code"] for entry in reply[:3]] == [
        "invalid_value",
        "no_rows",
        "invalid_value",
    ]
    for entry in reply[3:]:
        assert entry["fit"] == fit(columns=columns, target=entry["target"], features=["x"])


@pytest.mark.parametrize(
    ("options", "place"),
    [
        ({"targets": ["y", "q"]}, {"option": "targets", "column": "q"}),
        ({"targets": ["y", "y"]}, {"option": "targets", "column": "y"}),
        ({"targets": ["y"], "target": "y"}, {"option": "target"}),
        ({"targets": ["y"], "formula": "z ~ x"}, {"option": "formula", "position": 0}),
        ({"targets": ["y"], "formula": "~ x + * z"}, {"option": "formula", "position": 6}),
        ({"targets": ["y"], "formula": "~ log(x)"}, {"column": "x", "row": 0}),
        ({"targets": ["y"], "features": ["bad"]}, {"column": "bad", "row": 1}),
    ],
)
def test_a_fault_of_the_request_refuses_it(options, place):
    columns = {"x": [0, 1, 2], "y": [1, 3, 2], "z": [2, 1, 5], "bad": [1, "one", 3]}
    assert refusal(targets, columns=columns, **options).place == place
