"""Conditions, offsets, calendars, splines and scaling, against the columns that they stand for."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

from tests.stats.test_against_statsmodels import seeds, table
from tests.support.calls import field, fit, fit_file, groups, merge, predict, refusal, update
from tests.support.digits import assert_digits, assert_same
from tests.support.tables import as_csv

FRAME = table(0).assign(
    t=pd.date_range("1969-06-01 01:00", periods=90, freq="199h"), flag=np.arange(90) % 4 == 0
)
COLUMNS = FRAME.assign(t=FRAME.t.dt.strftime("%Y-%m-%dT%H:%M")).to_dict("list")
A, B, C, Y, G, H, T = (FRAME[name] for name in "abcyght")


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("I(a > 0)", A > 0),
        ("(a<=b)", A <= B),
        ("I(a > 0 & b < 1 | !(c >= 2))", (A > 0) & (B < 1) | (C < 2)),
        ("I(!a > 0)", A <= 0),
        ("I(site == 3 || site != site)", FRAME.site == 3),
        ('I(g != "p")', G != "p"),
        ("I('q' <= g)", G >= "q"),
        ('I(b * (g == "q" & h == "u"))', B * ((G == "q") & (H == "u"))),
        ("I(flag == TRUE)", FRAME.flag),
        ("I(!flag)", ~FRAME.flag),
        ('I(t >= "1970-01-01")', T >= "1970"),
        (f'I(t == "{T[40].isoformat()}")', FRAME.index == 40),
        ("pmax(a, b, 0)", np.maximum(np.maximum(A, B), 0)),
        ("np.minimum(c - 3, 0)", np.minimum(C - 3, 0)),
        ("floor(c)", np.floor(C)),
        ("tan(a)", np.tan(A)),
        ("np.arctan(b)", np.arctan(B)),
        ("log(c, 3)", np.log(C) / np.log(3)),
        ("log(base = 10, x = c)", np.log10(C)),
        ("np.power(c, 1.5)", C**1.5),
        ("I(np.pi * Q('a'))", np.pi * A),
        ("as.numeric(a > 0)", A > 0),
        ("scale(c)", (C - C.mean()) / C.std()),
        ("center(c)", C - C.mean()),
        ("scale(c, scale = FALSE)", C - C.mean()),
        ("scale(c, FALSE)", C / np.sqrt(C @ C / 89)),
        ("scale(c, 2, 4)", (C - 2) / 4),
        ("scale(exp(scale(c)))", ((e := np.exp((C - C.mean()) / C.std())) - e.mean()) / e.std()),
        ("row()", FRAME.index + 1),
    ],
)
def test_a_term_is_its_column(term, column):
    ours = fit(columns=COLUMNS, formula=f"y ~ {term}", include=["model"])
    wanted = fit(x=np.asarray(column, float), y=Y.tolist(), include=["residuals"])
    assert_digits(field(ours, "estimate"), field(wanted, "estimate"), 12)
    scored = predict(model=ours["model"], columns={**COLUMNS, "row()": np.arange(1, 91)})
    assert_digits(scored["predictions"]["value"], wanted["residuals"]["fitted"], 12, 1)
    again = fit(columns=COLUMNS, formula=f"y ~ {field(ours, 'term')[1]}")
    assert again["coefficients"] == ours["coefficients"]


@pytest.mark.parametrize(
    "spelling",
    [
        'relevel(g, "q")',
        'relevel(as.factor(g), ref = "q")',
        "C(g, Treatment('q'))",
        "C(g, Treatment(reference='q'))",
    ],
)
def test_the_spellings_of_a_baseline(spelling):
    assert field(fit(columns=COLUMNS, formula=f"y ~ {spelling}"), "term") == [
        "intercept",
        "g[p]",
        "g[r]",
    ]


@pytest.mark.parametrize("name", ["tanh", "logit", "cut", "ifelse", "cr", "np.round"])
def test_a_function_that_we_lack_is_not_taken_for_another(name):
    detail = refusal(columns=COLUMNS, formula=f"y ~ {name}(a)").detail
    assert "lacks the function" in detail
    assert "Did you mean" not in detail


@pytest.mark.parametrize("unit", ["day", "hour", "second"])
@pytest.mark.parametrize(
    ("part", "spelling"), [("month", "%b"), ("weekday", "%a"), ("hour", "%-H")]
)
def test_calendar_terms(part, spelling, unit):
    ours = fit(columns=COLUMNS, formula=f"y ~ 0 + {part}(t)", time_unit=unit)
    means = Y.groupby(
        [getattr(T.dt, part.replace("weekday", "day_of_week")), T.dt.strftime(spelling)]
    ).mean()
    assert field(ours, "term") == [f"{part}(t)[{level}]" for _, level in means.index]
    assert_digits(field(ours, "estimate"), means, 13)


def test_calendar_levels_stay_in_order_through_an_update():
    late, early = (
        {n: v[rows] for n, v in COLUMNS.items()} for rows in (slice(20), slice(20, None))
    )
    model = fit(columns=late, formula="y ~ month(t) + a", include=["model"])["model"]
    whole = fit(columns=COLUMNS, formula="y ~ month(t) + a")
    assert_same(update(model=model, columns=early)["coefficients"], whole["coefficients"])


@pytest.mark.parametrize(
    ("left", "values", "back"),
    [
        ("I(y - a)", Y - A, None),
        ("log(c / w)", np.log(C / FRAME.w), None),
        ('I(g == "q")', G == "q", None),
        ("I(y^2)", Y**2, None),
        ("I(y / 1000)", Y / 1000, lambda v: 1000 * v),
        ("log(c + 1, 2)", np.log2(C + 1), lambda v: 2**v - 1),
        ("scale(y)", (Y - Y.mean()) / Y.std(), lambda v: Y.mean() + Y.std() * v),
    ],
)
def test_arithmetic_on_the_left(left, values, back):
    ours = fit(columns=COLUMNS, formula=f"{left} ~ a", predict_at=[0.3], include=["model"])
    wanted = fit(x=A.tolist(), y=np.asarray(values, float), predict_at=[0.3], include=["model"])
    assert_digits(field(ours, "estimate"), field(wanted, "estimate"), 12)
    for name in ("value", "ci_upper"):
        assert_digits(
            ours["predictions"][name], (back or np.array)(np.array(wanted["predictions"][name])), 12
        )
    if back is None:
        score = predict(model=wanted["model"], x=A.tolist(), y=np.asarray(values, float))["score"]
        assert_same(predict(model=ours["model"], columns=COLUMNS)["score"], score)


def test_an_offset_is_in_fitted_values_and_means():
    asked = {
        "predict_at": {"g": ["q"], "a": [2.0], "b": [1.0]},
        "include": ["residuals"],
        "means": "g",
    }
    ours = fit(columns=COLUMNS, formula="log(c) ~ g + offset(a) + offset(2*b)", **asked)
    wanted = fit(
        columns={"g": G.tolist(), "y": (np.log(C) - A - 2 * B).tolist()}, formula="y ~ g", **asked
    )
    assert_same(ours["coefficients"], wanted["coefficients"])
    assert_digits(
        ours["predictions"]["ci_lower"], np.exp(np.add(wanted["predictions"]["ci_lower"], 4)), 12
    )
    assert_digits(ours["residuals"]["fitted"], wanted["residuals"]["fitted"] + A + 2 * B, 12, 1)
    assert_digits(
        ours["means"][0]["estimate"], wanted["means"][0]["estimate"] + (A + 2 * B).mean(), 12
    )
    assert ours["equation"].endswith(" + (a + 2*b)")


@given(seeds, st.integers(3, 9), st.booleans(), st.sampled_from([0, 1.7e9]))
def test_splines_against_statsmodels(seed, df, natural, offset):
    frame = table(seed).assign(c=lambda f: np.round(f.c * 1024) / 1024)
    new = pd.DataFrame(
        {"c": np.round(np.linspace(frame.c.min() + 0.1, frame.c.max() - 0.1, 7) * 8) / 8}
    )
    knots = np.quantile(frame.c, np.arange(1, df) / df).tolist()
    theirs = smf.ols(
        f"y ~ 0 + cr(c, knots={knots})" if natural else f"y ~ bs(c, df={df})", frame
    ).fit()
    columns = {"c": (frame.c + offset).tolist(), "y": frame.y.tolist()}
    formula = f"y ~ {'ns' if natural else 'bs'}(c, {df})"
    ours = fit(columns=columns, formula=formula, predict_at=(new.c + offset).tolist())
    wanted = theirs.get_prediction(new).summary_frame()
    # At an offset, a knot between two values is itself rounded.
    digits = 5 if offset else 9
    assert_digits(ours["statistics"]["r_squared"], 1 - theirs.ssr / theirs.centered_tss, digits)
    assert_digits(ours["predictions"]["value"], wanted["mean"], digits, 1)
    assert_digits(ours["predictions"]["ci_upper"], wanted.mean_ci_upper, digits, 1)


def test_a_natural_spline_goes_on_as_a_line():
    values = fit(columns=COLUMNS, formula="y ~ ns(c, 4)", predict_at=[10, 20, 30])["predictions"][
        "value"
    ]
    assert_digits(values[2] - values[1], values[1] - values[0], 11)


LEARNING = "y ~ ns(c, 3) + scale(a) * h + row()"


def test_a_stream_learns_what_a_whole_table_does(small_frames, monkeypatch):
    monkeypatch.setattr("gramfit.model.spool.HELD_VALUES", 100)
    assert_same(
        fit_file(as_csv(COLUMNS), formula=LEARNING), fit(columns=COLUMNS, formula=LEARNING), 11
    )


def test_an_update_replays_what_was_learnt():
    first, rest = (
        {n: v[rows] for n, v in COLUMNS.items()} for rows in (slice(50), slice(50, None))
    )
    reply = fit(columns=first, formula=LEARNING, include=["model"])
    spline, scale = reply["learnt"]["ns(c, 3)"], reply["learnt"]["scale(a)"]
    knots, ends = (", ".join(map(repr, spline[name])) for name in ("knots", "boundary_knots"))
    fixed = f"y ~ ns(c, knots = c({knots}), Boundary.knots = c({ends}))"
    fixed += f" + scale(a, {scale['center']}, {scale['scale']}) * h + row()"
    wanted, updated = (
        fit(columns=COLUMNS, formula=fixed),
        update(model=reply["model"], columns=rest),
    )
    assert_digits(field(updated, "estimate"), field(wanted, "estimate"), 11)
    assert updated["model"]["numbered"] == 90


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ scale(a)", "center and scale"),
        ("y ~ bs(c)", "Boundary.knots"),
        ("y ~ row()", "column of numbers"),
    ],
)
def test_models_that_learnt_differently_are_not_merged(formula, words):
    parts = ({n: v[rows] for n, v in COLUMNS.items()} for rows in (slice(50), slice(50, None)))
    models = [fit(columns=part, formula=formula, include=["model"])["model"] for part in parts]
    error = refusal(merge, models=models)
    assert (error.code, words in error.detail) == ("invalid_model", True)


def test_models_with_given_constants_are_merged():
    formula = "y ~ scale(a, 0, 2) + bs(c, knots = c(3, 6), Boundary.knots = c(0, 10))"
    parts = ({n: v[rows] for n, v in COLUMNS.items()} for rows in (slice(50), slice(50, None)))
    models = [fit(columns=part, formula=formula, include=["model"])["model"] for part in parts]
    assert_same(
        merge(models=models)["coefficients"], fit(columns=COLUMNS, formula=formula)["coefficients"]
    )


def test_each_group_learns_for_itself_and_keeps_it():
    frame, options = pd.DataFrame(COLUMNS), {"formula": LEARNING, "include": ["model"]}
    early, late = frame[:70], frame[70:].assign(**{"row()": 99})
    found = groups(columns=early.to_dict("list"), group_by="g", **options)["groups"]
    models = [{"key": group["key"], "model": group["fit"]["model"]} for group in found]
    updated = update(models=models, columns=late.to_dict("list"))["groups"]
    scored = np.array(predict(models=models, columns=late.to_dict("list"))["predictions"]["value"])
    for group, later in zip(found, updated, strict=True):
        own, more = (part[part.g == group["key"]["g"]].to_dict("list") for part in (early, late))
        alone = fit(columns=own, **options)
        assert group["fit"] == alone
        assert later["fit"] == update(model=alone["model"], columns=more)
        wanted = predict(model=alone["model"], columns=more)["predictions"]["value"]
        assert_digits(scored[late.g == group["key"]["g"]], wanted, 14)
