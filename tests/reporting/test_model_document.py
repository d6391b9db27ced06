"""Model documents: predict, update and merge."""

import base64
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramfit.errors import GramfitError
from gramfit.reporting.model_document import checksum_of
from tests.support.calls import field, fit, merge, predict, refusal, update
from tests.support.digits import assert_digits, assert_same
from tests.support.problems import wild_problems
from tests.support.tables import FORMULA, TABLE, as_csv

AT = {
    "day": ["2026-05-01", "2026-02-01"],
    "price": [1000, 2000],
    "share": [0.5, None],
    "shop": ["Bern"] * 2,
}
SAVED = Path(__file__).with_name("format-1.json")


def model_of(include=(), **request):
    return fit(**request, include=[*include, "model"])["model"]


def part(rows):
    return {name: cells[rows] for name, cells in TABLE.items()}


def through_other_libraries(value):
    """Keys in another order, whole floats as integers, and no more than 15 digits."""
    if isinstance(value, dict):
        return {key: through_other_libraries(value[key]) for key in sorted(value, reverse=True)}
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(f"{value:.15g}")
    return value


@pytest.mark.parametrize(
    "options",
    [
        {"formula": FORMULA, "confidence": 0.8},
        {"formula": FORMULA, "standard_errors": "HC3", "weights": "price"},
        {"formula": FORMULA, "standard_errors": "cluster", "cluster": "shop"},
        {"formula": "log(price) ~ day * shop + I(2 * day)"},
        {"features": ["day", "shop"], "degree": 3},
        {"features": ["day", "price"], "ridge": 2},
        {"target": "price", "features": ["day"], "curve": "exponential", "solve_for": [1500]},
    ],
)
def test_a_model_predicts_exactly_what_its_fit_did(options):
    reply = fit(columns=TABLE, **options, predict_at=AT, include=["model"])
    model = through_other_libraries(reply["model"])
    for rows in (slice(None), slice(1)):
        at = {name: cells[rows] for name, cells in AT.items()}
        again = predict(model=model, predict_at=at, solve_for=options.get("solve_for"))
        assert again["predictions"] == {name: v[rows] for name, v in reply["predictions"].items()}
        assert again.get("solutions") == reply.get("solutions")


def test_documents_saved_in_format_1_still_open():
    for case in json.loads(SAVED.read_text()):
        assert_same(predict(model=case["model"], predict_at=AT)["predictions"], case["predictions"])
        again = merge(models=[case["model"]], standard_errors="classical")
        assert_digits(field(again, "estimate"), case["estimates"], 13)


@given(wild_problems(), st.data())
def test_any_split_merged_or_updated_equals_the_exact_whole(problem, data):
    exact, size = problem.exact(), len(problem.columns["y"])
    # Sorted, so that the parts have different origins and scales.
    order = np.argsort(problem.columns["x0"])
    cuts = data.draw(st.lists(st.integers(1, size - 1), unique=True, max_size=6))
    parts = data.draw(st.permutations(np.split(order, sorted(cuts))))
    merged = merge(models=[model_of(**problem.request(rows)) for rows in parts])
    updated = fit(**problem.request(parts[0]), include=["model"])
    for rows in parts[1:]:
        updated = update(model=updated["model"], columns=problem.request(rows)["columns"])
    for reply in (merged, updated):
        assert_digits(field(reply, "estimate"), exact.estimates, 12)
        assert_digits(field(reply, "std_error"), exact.errors, 12)


def test_parts_may_have_different_levels():
    order = np.argsort(TABLE["shop"])[::-1]
    parts = [
        {k: [v[i] for i in rows] for k, v in TABLE.items()} for rows in np.split(order, [8, 19])
    ]
    options = {"formula": "y ~ shop * price + share", "include": ["anova", "covariance"]}
    whole = fit(columns=TABLE, **options)
    merged = merge(
        models=[model_of(columns=p, **options) for p in parts], include=options["include"]
    )
    del merged["model"], merged["warnings"], whole["warnings"]
    assert_same(merged, whole)


def test_an_update_may_be_a_file(client):
    model = json.dumps(model_of(columns=part(slice(15)), formula=FORMULA))
    files = {"file": ("new.csv", as_csv(part(slice(15, None)))), "model": ("model.json", model)}
    reply = client.post("/v1/update", files=files).json()
    assert_same(reply["coefficients"], fit(columns=TABLE, formula=FORMULA)["coefficients"])


def test_decay_weighs_and_counts_the_old_rows_less():
    x, y = TABLE["price"], TABLE["y"]
    reply = update(model=model_of(x=x[:21], y=y[:21]), x=x[21:], y=y[21:], decay=0.5)
    weighted = fit(x=x, y=y, weights=[0.5] * 21 + [1] * 9)
    assert (reply["statistics"]["n"], reply["statistics"]["df_residual"]) == (19.5, 17.5)
    assert_digits(field(reply, "estimate"), field(weighted, "estimate"), 13)
    assert_digits(
        field(reply, "std_error"), np.multiply(field(weighted, "std_error"), (28 / 17.5) ** 0.5), 13
    )


def test_intervals_keep_their_coverage_after_a_thousand_decayed_updates():
    rng, covered = np.random.default_rng(5), []
    model = model_of(x=[0, 1, 2], y=[0, 3, 4])
    for step in range(3000):
        x = step + rng.uniform(size=5)
        reply = update(model=model, x=x, y=2 * x + rng.normal(size=5), decay=0.9, predict_at=[step])
        model, slope, found = reply["model"], reply["coefficients"][1], reply["predictions"]
        new = 2 * step + rng.normal()
        covered.append(
            (
                found["pi_lower"][0] < new < found["pi_upper"][0],
                slope["ci_lower"] < 2 < slope["ci_upper"],
            )
        )
    of_new_rows, of_slope = np.mean(covered[1000:], axis=0)
    # Three standard errors of a share of 2,000.
    assert abs(of_new_rows - 0.95) < 0.015
    assert of_slope >= 0.95
    assert_digits(reply["statistics"]["n"], 50, 12)


@pytest.mark.parametrize(
    ("fitted", "asked", "option", "word"),
    [
        ({}, {"include": ["residuals"]}, "include", "residuals"),
        ({}, {"standard_errors": "HC1"}, "standard_errors", "HC1"),
        ({"standard_errors": "HC2"}, {}, "standard_errors", "HC2"),
        ({}, {"degree": 2}, "degree", "differs"),
        ({"weights": [1] * 30}, {}, "weights", "weights"),
    ],
)
def test_what_moments_cannot_give_is_refused_by_name(fitted, asked, option, word):
    error = refusal(update, model=model_of(columns=TABLE, **fitted), columns=TABLE, **asked)
    assert (error.code, error.place["option"], word in error.detail) == (
        "invalid_option",
        option,
        True,
    )


@pytest.mark.parametrize(
    ("other", "word"),
    [
        ({"degree": 2}, "day^2"),
        ({"intercept": False}, "intercept"),
        ({"time_unit": "hour"}, "time_unit"),
    ],
)
def test_different_specifications_are_refused(other, word):
    error = refusal(merge, models=[model_of(columns=TABLE), model_of(columns=TABLE, **other)])
    assert (error.code, word in error.detail) == ("invalid_model", True)


@pytest.mark.parametrize("formula", [None, "y ~ .", "y ~ . + shop:price + g:price"])
def test_parts_may_have_their_columns_in_any_order(formula):
    table = {**TABLE, "g": ["p", "q"] * 15}
    options = {"formula": formula} if formula else {"degree": 2}
    first = {name: cells[:17] for name, cells in table.items()}
    second = {name: table[name][17:] for name in reversed(table)}
    reply = merge(models=[model_of(columns=part, **options) for part in (first, second)])
    assert_same(reply["coefficients"], fit(columns=table, **options)["coefficients"])


@pytest.mark.parametrize(
    ("old", "new"), [(["a", "NA", "1"], ["1", "NA"]), (["1", "2"], ["NA"]), (["1", "2"], [None])]
)
def test_an_update_reads_na_as_the_whole_table_would(old, new):
    labels, y = old * 2 + new, [3, 1, 4, 1, 5, 9, 2, 6][: 2 * len(old) + len(new)]
    model = model_of(columns={"g": old * 2, "y": y[: -len(new)]}, formula="y ~ C(g)")
    reply = update(model=model, columns={"g": new, "y": y[-len(new) :]})
    whole = fit(columns={"g": labels, "y": y}, formula="y ~ C(g)")
    for section in ("coefficients", "statistics"):
        assert_same(reply[section], whole[section])


def test_a_later_format_is_refused():
    error = refusal(predict, model={"format": 2, "weights": []}, predict_at=[1])
    assert (error.code, "format 2" in error.detail) == ("invalid_model", True)


def leaves(value):
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(member, dict | list):
            yield from leaves(member)


_junk = st.sampled_from(
    [None, -1, 2, 0.25, 1e300, True, "", "y", "day", "AAAA", "power", [], {}, ["y"], [["a"]]]
)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(
    st.data(),
    st.booleans(),
    st.sampled_from([{"formula": FORMULA, "standard_errors": "HC1"}, {"weights": "price"}]),
)
def test_a_damaged_model_is_refused_and_a_forged_one_does_no_harm(data, forged, options):
    model = model_of(columns=TABLE, **options)
    before = json.dumps(model)
    if data.draw(st.booleans()):
        owner, key = data.draw(st.sampled_from(list(leaves(model))))
        owner[key] = data.draw(_junk)
    else:
        numbers = np.frombuffer(base64.b64decode(model["moments"])).copy()
        numbers[data.draw(st.integers(0, len(numbers) - 1))] = data.draw(st.floats())
        model["moments"] = base64.b64encode(numbers).decode()
    if not forged and json.loads(before) != model:
        assert refusal(predict, model=model, predict_at=AT).code == "invalid_model"
        return
    with suppress(TypeError, ValueError, KeyError):
        model["checksum"] = checksum_of(model)
    everything = {
        "include": ["anova", "covariance", "correlation", "normal_equations"],
        "standard_errors": "classical",
    }
    with suppress(GramfitError):
        assert len(predict(model=model, predict_at=AT)["predictions"]["value"]) == 2
    with suppress(GramfitError):
        assert merge(models=[model, model], **everything)["coefficients"]


@pytest.mark.parametrize(("old", "new"), [("old", "new"), (1, 0)])
@pytest.mark.parametrize("power", [*range(20, 340, 20), 305, 315, 322])
def test_a_level_that_has_faded_keeps_its_estimate_or_is_null(old, new, power):
    x, y = [1, 2, 3, 4], np.array([3, 5, 6, 9])
    reply = fit(columns={"x": x, "g": [old] * 4, "y": y + 100}, formula="y~x+g", include=["model"])
    for _ in range(2):
        columns, at = {"x": x, "g": [new] * 4, "y": y}, {"x": 1, "g": old}
        reply = update(
            model=reply["model"], columns=columns, decay=10 ** (-power / 2), predict_at=at
        )
    found = [field(reply, "estimate")[2], *reply["predictions"]["value"]]
    assert_digits(found, [100, 102.9] if power < 290 else [None, None], 13)


@pytest.mark.parametrize("curve", ["exponential", "power", "logarithmic"])
@pytest.mark.parametrize("value", [0.0, -1.0, 1e300])
def test_a_forged_curve_is_written_up_or_refused(curve, value):
    model = model_of(points=[[1, 2], [2, 5], [3, 7]], curve=curve)
    numbers = np.frombuffer(base64.b64decode(model["moments"]))
    changes = [
        {"specification": {**model["specification"], **change}}
        for change in ({"formula": "y ~ 1"}, {"formula": "y ~ 0 + x"}, {"features": ["x", "x"]})
    ]
    for index in range(len(numbers)):
        forged = np.where(np.arange(len(numbers)) == index, value, numbers)
        changes.append({"moments": base64.b64encode(forged).decode()})
    for change in changes:
        resealed = {**model, **change}
        resealed["checksum"] = checksum_of(resealed)
        with suppress(GramfitError), np.errstate(all="ignore"):
            assert merge(models=[resealed])["equation"].startswith(("y = ", "log(y) = "))


def test_models_with_different_penalties_are_not_merged():
    models = [model_of(points=[[1, 2], [2, 5], [3, 7]], ridge=ridge) for ridge in (1, 2)]
    assert "their ridge" in refusal(merge, models=models).detail
