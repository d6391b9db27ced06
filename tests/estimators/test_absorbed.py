"""Absorbed effects, against explicit indicators."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import assume, given
from hypothesis import strategies as st

from gramfit.reporting.model_document import checksum_of
from gramfit.reporting.tables import groups_table
from gramfit.runtime.limits import Limits
from tests.stats.test_against_statsmodels import seeds, table
from tests.support.calls import (
    codes,
    compare,
    field,
    fit,
    fit_file,
    groups,
    predict,
    refusal,
    rolling,
    update,
)
from tests.support.digits import assert_digits, assert_same
from tests.support.tables import as_arrow, as_csv


def panel(seed, rows=150, islands=1):
    """It is unbalanced, and no firm has a year of another island."""
    frame, rng = table(seed, rows), np.random.default_rng(seed)
    island = rng.integers(0, islands, rows)
    frame["firm"] = 100 * island + (rng.random(rows) ** 2 * 18 / islands).astype(int)
    frame["year"] = 10 * island + rng.integers(2000, 2005, rows)
    frame["desk"] = rng.choice(list("klmn"), rows)
    frame["a"] += np.sin(frame.firm)
    return frame.assign(y=frame.y + 3 * np.sin(frame.firm) + frame.year % 3)


def without_singletons(frame, effects):
    while (alone := np.any([~frame.duplicated(e, keep=False) for e in effects], axis=0)).any():
        frame = frame[~alone]
    return frame


def of(frame, formula, **options):
    return fit(columns=frame.to_dict("list"), formula=formula, **options)


def by_term(reply, name, terms):
    found = dict(zip(field(reply, "term"), field(reply, name), strict=True))
    return [found[term] for term in terms]


@given(
    seeds,
    st.sampled_from(["a", "a*b", "g + log(c)", "h*a + offset(b)", "poly(c, 3, raw=TRUE)"]),
    st.sampled_from([["firm"], ["year", "firm"], ["firm", "year", "desk"]]),
    st.sampled_from([None, "w"]),
    st.sampled_from(["classical", "HC1"]),
    st.integers(1, 3),
)
def test_absorbing_equals_explicit_indicators(seed, terms, effects, weights, errors, islands):
    frame = panel(seed, islands=islands)
    options = {"weights": weights, "standard_errors": errors, "include": ["residuals"]}
    ours = of(frame, f"y ~ {terms} | {' + '.join(effects)}", **options)
    kept = without_singletons(frame, effects)
    explicit = of(kept, f"y ~ {' + '.join(f'C({e})' for e in effects)} + {terms}", **options)
    names, statistics = field(ours, "term"), ours["statistics"]
    theirs = np.array(by_term(explicit, "std_error", names))
    assert_digits(field(ours, "estimate"), by_term(explicit, "estimate", names), 10, theirs)
    assert (statistics["n"], statistics["n_dropped"]) == (len(kept), len(frame) - len(kept))
    assert ours["absorbed"] == {effect: kept[effect].nunique() for effect in effects}
    counted = len(kept) - len(names) - sum(ours["absorbed"].values()) + len(effects) - 1
    assert statistics["df_residual"] == counted
    # As in fixest, a further island gives no degree of freedom back.
    ratio = explicit["statistics"]["df_residual"] / counted
    assert_digits(field(ours, "std_error"), theirs * ratio**0.5, 10)
    assert_digits(statistics["r_squared"], explicit["statistics"]["r_squared"], 10)
    for name in ("residual", "fitted"):
        own = np.array(ours["residuals"][name], float)
        assert_digits(own[kept.index], explicit["residuals"][name], 10, 1.0)
        assert np.isnan(np.delete(own, kept.index)).all()


@given(seeds, st.integers(1, 2))
def test_predictions_are_those_of_explicit_indicators_or_null(seed, islands):
    frame = without_singletons(panel(seed, islands=islands), ["firm", "year"])
    frame = frame.assign(size=np.cos(frame.firm))
    new = frame.head(30).assign(year=frame.year.tail(30).to_numpy(), a=1.5)
    new.loc[new.index[:3], "size"] += 1
    at = new[["a", "size", "firm", "year"]].to_dict("records")
    ours = of(frame, "y ~ a + size | firm + year", predict_at=at, include=["model"])
    explicit = of(frame, "y ~ C(firm) + C(year) + a + size", predict_at=at)["predictions"]
    assert explicit["value"][:3] == [None] * 3
    for found in (ours, predict(model=ours["model"], predict_at=at)):
        assert_digits(found["predictions"]["value"], explicit["value"], 9, 1.0)
        assert set(found["predictions"]["ci_lower"]) == {None}


@given(seeds)
def test_an_effect_nested_in_the_clusters_is_not_counted(seed):
    frame = without_singletons(panel(seed), ["firm", "year"])
    frame = frame.assign(sector=frame.firm // 3)
    theirs = smf.ols("y ~ a + C(firm) + C(year)", frame).fit()
    assume(theirs.df_model == len(theirs.params) - 1)
    robust = theirs.get_robustcov_results("cluster", groups=frame.sector, use_correction=False)
    n, clusters, k = len(frame), frame.sector.nunique(), 1 + frame.year.nunique()
    wanted = robust.bse[-1] * (clusters / (clusters - 1) * (n - 1) / (n - k)) ** 0.5
    ours = of(frame, "y ~ a | firm + year", standard_errors="cluster", cluster="sector")
    assert_digits(field(ours, "std_error"), [wanted], 9)


def test_a_long_chain_of_firms_converges():
    rng, firms = np.random.default_rng(0), 600
    worker = np.repeat(np.arange(firms - 1), 4)
    firm = worker + np.tile([0, 0, 1, 1], firms - 1)
    x = rng.normal(size=len(firm)) + firm / 10
    y = 2 * x + rng.normal(size=len(firm)) + np.sqrt(firm) - worker
    # A chain has no cycle, so its effects are as free as one for each pair.
    pairs = pd.DataFrame({"x": x, "y": y}).groupby([worker, firm]).transform("mean")
    dx, dy = x - pairs.x, y - pairs.y
    ours = fit(columns={"x": x, "y": y, "w": worker, "f": firm}, formula="y ~ x | w + f")
    assert_digits(field(ours, "estimate"), [dx @ dy / (dx @ dx)], 11)


def test_a_timestamps_powers_keep_their_digits():
    frame = without_singletons(panel(1), ["firm", "year"])
    frame = frame.assign(t=1.7e9 + (frame.c * 1000).round())
    ours = of(frame, "y ~ t + t^2 + t^3 | firm + year")
    explicit = of(frame, "y ~ C(firm) + C(year) + t + t^2 + t^3")
    for name in ("estimate", "std_error"):
        assert_digits(field(ours, name), field(explicit, name)[-3:], 9)


@pytest.mark.parametrize(
    ("terms", "aliased"),
    [
        ("size + a", {"size": {}}),
        ("a + age", {"age": {}}),
        ("a + b + rest", {"rest": {"a": -1.0}}),
        ("g + a + C(sector)", {"sector[1]": {}}),
    ],
)
def test_what_the_effects_absorb_is_named(terms, aliased):
    frame = panel(2)
    size = np.cos(frame.firm)
    frame = frame.assign(
        size=size, age=frame.year - 0.3 * frame.firm, rest=size - frame.a, sector=frame.firm % 2
    )
    reply = of(frame, f"y ~ {terms} | firm + year")
    assert {a["term"]: a["depends_on"] for a in reply["conditioning"]["aliased"]} == aliased
    assert "absorbed by the effects" in reply["warnings"][0]["message"]
    assert reply["conditioning"]["rank"] == len(reply["coefficients"]) - 1


def test_combined_effects_counts_and_singletons():
    frame = panel(3).assign(k=np.arange(150) % 3)
    combined = of(frame, "y ~ a | firm^desk", counts="k")
    repeated = frame.loc[frame.index.repeat(frame.k)]
    plain = of(repeated.assign(pair=repeated.desk + repeated.firm.astype(str)), "y ~ a | pair")
    assert_same(combined["coefficients"], plain["coefficients"], 11)
    assert combined["absorbed"] == {"firm^desk": plain["absorbed"]["pair"]}
    assert "rows_dropped" in codes(combined)


def test_blocks_formats_and_groups_give_the_same_fit(small_blocks):
    frame = panel(4, 2400)
    options = {"formula": "y ~ a + g | firm + desk", "standard_errors": "cluster"}
    options["cluster"] = ["site", "firm"]
    whole = fit(columns=frame.to_dict("list"), **options)
    both = pd.concat([frame.assign(part=1), panel(5).assign(part=2)])
    found = groups(columns=both.to_dict("list"), group_by="part", **options)["groups"][0]["fit"]
    assert_same(found["coefficients"], whole["coefficients"], 10)
    small_blocks(97)
    table = frame.to_dict("list")
    for content in (as_csv(table), as_arrow(table, rows=1100)):
        assert_same(fit_file(content, **options)["coefficients"], whole["coefficients"], 10)


def test_a_level_that_was_not_seen_is_refused_or_null():
    model = of(panel(6), "y ~ a | firm", include=["model"])["model"]
    at = [{"a": 1, "firm": 0.0}, {"a": 1, "firm": 777}, {"a": 1, "firm": None}]
    error = refusal(predict, model=model, predict_at=at)
    assert (error.code, error.place["row"], error.place["column"]) == ("unknown_level", 1, "firm")
    values = predict(model=model, predict_at=at, unknown_levels="null")["predictions"]["value"]
    assert [value is None for value in values] == [False, True, True]


@pytest.mark.parametrize("change", [{"labels": []}, {"labels": [["0"]]}, {"values": ""}])
def test_a_resealed_model_with_wrong_effects_is_refused(change):
    model = of(panel(6), "y ~ a | firm", include=["model"])["model"]
    model["effects"] |= change
    model["checksum"] = checksum_of(model)
    assert refusal(predict, model=model, predict_at=[[1, 0]]).code == "invalid_model"


@pytest.mark.parametrize(
    ("options", "option"),
    [
        ({"family": "gamma"}, "family"),
        ({"ridge": 1}, "ridge"),
        ({"penalty": 1}, "penalty"),
        ({"standard_errors": "HC3"}, "standard_errors"),
        ({"standard_errors": "HAC", "lags": 1}, "standard_errors"),
        ({"include": ["diagnostics"]}, "include"),
        ({"solve_for": [1]}, "solve_for"),
        ({"tests": ["intercept = 0"]}, "tests"),
    ],
)
def test_what_does_not_combine_is_refused_by_name(options, option):
    assert refusal(of, panel(7), "y ~ a | firm", **options).place["option"] == option


def test_calls_that_have_only_sums_refuse_effects():
    columns, formula = panel(7).to_dict("list"), "y ~ a | firm"
    model = fit(columns=columns, formula=formula, include=["model"])["model"]
    assert "not be updated" in refusal(update, columns=columns, model=model).detail
    assert "no effects" in refusal(rolling, columns=columns, formula=formula, window=50).detail
    assert "no effects" in refusal(compare, columns=columns, formulas=[formula]).detail


def test_a_category_of_too_many_levels_points_to_absorbing():
    columns = {"y": np.sin(np.arange(3600)), "x": np.cos(np.arange(3600)) ** 3}
    columns["route"] = np.arange(3600) % 1200
    assert "| route" in refusal(columns=columns, formula="y ~ x + C(route)").detail
    assert fit(columns=columns, formula="y ~ x | route")["absorbed"] == {"route": 1200}


def test_the_search_counts_against_the_work_limit():
    content, limits = as_csv(panel(8).to_dict("list")), Limits(max_solve_work=50_000)
    error = refusal(fit_file, content, formula="y ~ a | firm + year", limits=limits)
    assert error.code == "too_large"


def test_effects_alone_are_a_model():
    frame = panel(9)
    reply = groups(columns=frame.to_dict("list"), formula="y ~ 1 | desk", group_by="h")
    wanted = [smf.ols("y ~ desk", own).fit().rsquared for _, own in frame.groupby("h", sort=False)]
    assert_digits(groups_table(reply)["r_squared"], wanted, 12)
    assert reply["groups"][0]["fit"]["equation"] == "y = effect(desk)"
