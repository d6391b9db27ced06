"""Tallied rows, weights as arithmetic, and reading x back from a curve."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stats.test_against_statsmodels import formulas, seeds, table
from tests.support.calls import codes, fit, groups, merge, predict, refusal, update
from tests.support.digits import assert_digits, assert_same

CONC = np.repeat([0.5, 1, 2, 4, 8, 12], 3)
SIGNAL = 0.1 + 2 * CONC - 0.05 * CONC**2 + np.random.default_rng(0).normal(0, 0.02, 18) * CONC
ASSAY = {"conc": CONC, "signal": SIGNAL}


def tallied(seed):
    frame = table(seed).assign(k=np.random.default_rng(seed).integers(0, 4, 90))
    return frame, frame.loc[frame.index.repeat(frame.k)]


@given(formulas, seeds, st.booleans(), st.sampled_from(["classical", "HC1", "HC3", "cluster"]))
def test_counts_are_repeated_rows(pieces, seed, weighted, errors):
    frame, repeated = tallied(seed)
    options = {
        "formula": "y ~ " + " + ".join([*pieces, "ns(w, 3)", "scale(site)"]),
        "weights": "w" if weighted else None,
        "standard_errors": errors,
        "cluster": "site" if errors == "cluster" else None,
        "include": ["anova", "diagnostics", "cross_validation", "lack_of_fit"],
        "predict_at": table(seed + 1, 6).to_dict("list"),
    }
    ours = fit(columns=frame.to_dict("list"), counts="k", **options)
    wanted = fit(columns=repeated.to_dict("list"), **options)
    assert_same(ours | {"equation": ""}, wanted | {"equation": ""}, 7)


def test_counts_in_groups_and_saved_models():
    (frame, repeated), options = tallied(1), {"formula": "y ~ a + h"}
    wanted = fit(columns=repeated.to_dict("list"), **options)
    parts = [part.to_dict("list") for part in (frame[:40], frame[40:])]
    models = [fit(columns=p, counts="k", include=["model"], **options)["model"] for p in parts]
    for reply in (update(model=models[0], columns=parts[1]), merge(models=models)):
        assert_same(reply["coefficients"], wanted["coefficients"])
        assert_same(reply["statistics"], wanted["statistics"])
    ours = groups(columns=frame.to_dict("list"), counts="k", group_by="g", **options)["groups"]
    for group in ours:
        own = repeated[repeated.g == group["key"]["g"]]
        assert_same(group["fit"], fit(columns=own.to_dict("list"), **options))


@pytest.mark.parametrize("count", [-1, 0.5, 1e13])
def test_a_count_is_a_whole_number(count):
    error = refusal(columns={"x": [1, 2, 3], "y": [1, 3, 2], "k": [1, count, 2]}, counts="k")
    assert error.place == {"row": 1, "column": "k", "option": "counts"}


@pytest.mark.parametrize("degree", [1, 2])
def test_weights_as_arithmetic_reach_new_rows_and_readings(degree):
    options = {"columns": ASSAY, "target": "signal", "degree": degree}
    asked = {"predict_at": [3, 10], "solve_for": [5, 15]}
    ours = fit(**options, **asked, weights="1/conc^2", include=["model"])
    listed = {**options, "weights": 1 / CONC**2}
    rows = fit(**listed, predict_at=[3, 10], new_weights=[1 / 9, 1 / 100])
    readings = fit(
        **listed, solve_for=[5, 15], new_weights=1 / np.array(ours["solutions"]["x"]) ** 2
    )
    assert_same(ours["coefficients"], rows["coefficients"])
    for reply in (ours, predict(model=ours["model"], **asked)):
        assert_same(reply["predictions"], rows["predictions"])
        assert_same(reply["solutions"], readings["solutions"])
        assert reply["warnings"] == []


def test_weights_from_the_target_take_the_prediction():
    ours = fit(columns=ASSAY, target="signal", weights="1/signal^2", predict_at=[3])
    weight = 1 / ours["predictions"]["value"][0] ** 2
    wanted = fit(
        columns=ASSAY, target="signal", weights=1 / SIGNAL**2, predict_at=[3], new_weights=weight
    )
    assert_same(ours, wanted)


def test_a_column_s_name_wins_and_a_saved_model_remembers_which():
    columns = {**ASSAY, "1/conc": np.arange(1.0, 19)}
    options = {"formula": "signal ~ conc", "include": ["model"]}
    named = fit(columns=columns, weights="1/conc", **options)
    assert_same(
        named["coefficients"],
        fit(columns=ASSAY, weights=columns["1/conc"], **options)["coefficients"],
    )
    assert codes(predict(model=named["model"], predict_at=[3])) == ["weight_needed"]
    computed = fit(columns=ASSAY, weights="1/conc", **options)
    twice = fit(columns={n: np.tile(v, 2) for n, v in ASSAY.items()}, weights="1/conc", **options)
    assert_same(
        update(model=computed["model"], columns=columns)["coefficients"], twice["coefficients"]
    )


def test_a_column_that_only_weighs_is_no_default_feature():
    reply = fit(columns={**ASSAY, "sd": CONC[::-1].copy()}, target="signal", weights="1/sd^2")
    assert (reply["formula"], codes(reply)) == ("signal ~ conc", ["column_ignored"])


def test_an_undefined_weight_is_refused_by_its_row():
    error = refusal(x=[1, 0, 2, 3], y=[1, 2, 3, 5], weights="1/x^2")
    assert error.place == {"row": 1, "column": "x", "option": "weights"}


CURVES = [
    "signal ~ poly(conc, 2)",
    "signal ~ conc + log(conc)",
    "log(signal) ~ poly(log(conc), 2)",
    "signal ~ ns(conc, 3)",
    "I(1/signal) ~ I(1/conc) + offset(conc/1000)",
    "signal ~ I(conc + sqrt(conc))",
]


@pytest.mark.parametrize("errors", ["classical", "HC3"])
@pytest.mark.parametrize("formula", CURVES)
def test_a_reading_is_where_the_fit_and_its_band_have_it(formula, errors):
    options = {"columns": ASSAY, "formula": formula, "standard_errors": errors}
    found = fit(**options, solve_for=[3, 6])["solutions"]
    at = fit(**options, predict_at=[*found["x"], *found["lower"], *found["upper"]])["predictions"]
    assert_digits([*at["value"][:2], *at["pi_upper"][2:4], *at["pi_lower"][4:]], [3, 6] * 3, 11)


def test_a_parabola_is_read_on_the_data_s_branch_up_to_its_top():
    options = {"columns": ASSAY, "target": "signal", "degree": 2}
    c, b, a = (row["estimate"] for row in fit(**options)["coefficients"])
    top = c - b * b / (4 * a)
    reply = fit(**options, solve_for=[-50, top - 1e-6, top + 1e-6])
    roots = [(-b + np.sqrt(b * b - 4 * a * (c - y))) / (2 * a) for y in (-50, top - 1e-6)]
    assert_digits(reply["solutions"]["x"], [*roots, None], 9)
    assert reply["solutions"]["upper"][1:] == [None, None]
    assert reply["solutions"]["extrapolated"][:2] == [True, True]


def test_a_curve_that_turns_within_the_data_is_not_read_back():
    error = refusal(x=[0, 1, 2, 3, 4], y=[4, 1.1, 0, 0.9, 4], degree=2, solve_for=[2])
    assert error.place == {"option": "solve_for"}


def test_a_curve_of_timestamps_is_read_back():
    shifted = fit(x=CONC + 1.7e9, y=SIGNAL, degree=2, solve_for=[5])["solutions"]
    plain = fit(x=CONC, y=SIGNAL, degree=2, solve_for=[5])["solutions"]
    for end in ("x", "lower", "upper"):
        assert_digits(shifted[end], np.add(plain[end], 1.7e9), 15)
