"""What a formula means, and what becomes of text that is none."""

from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gramfit.errors import GramfitError
from tests.support.calls import field, fit, refusal
from tests.support.digits import assert_digits
from tests.support.exact import ExactFit

_RNG = np.random.default_rng(2)
COLUMNS = {name: _RNG.uniform(1, 9, 24) for name in ("a", "b", "c", "y", "unit price")}
COLUMNS |= {"g": list("qpr") * 8, "k": [10, 9, 4, 4] * 6}


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("a*b", "intercept a b a:b"),
        ("a:b + c", "intercept c a:b"),
        ("(a + b + c)^2 - a:b", "intercept a b c a:c b:c"),
        ("a + a^2 + b**3 - 1", "a a^2 b^3"),
        ("poly(a, 2) + I(b / c)", "intercept a a^2 I(b/c)"),
        ("g", "intercept g[q] g[r]"),
        ("0 + g", "g[p] g[q] g[r]"),
        ("g/a", "intercept g[q] g[r] g[p]:a g[q]:a g[r]:a"),
        ("C(k)", "intercept k[9] k[10]"),
        ('factor(g, ref="r")', "intercept g[p] g[q]"),
        ("fourier(a, 12, 1)", "intercept sin(2*pi*a/12) cos(2*pi*a/12)"),
        (". - g - k - `unit price`", "intercept a b c"),
        ("1", "intercept"),
    ],
)
def test_terms_follow_r(right, terms):
    assert field(fit(columns=COLUMNS, formula=f"y ~ {right}"), "term") == terms.split()


@pytest.mark.parametrize(
    ("formula", "code", "position", "hint"),
    [
        ("y ~ a +", "invalid_formula", 7, "column or term"),
        ("y ~ (a + b", "invalid_formula", 10, "closing bracket"),
        ("y ~ a + ln(b)", "invalid_formula", 8, "'log'"),
        ("y ~ unit price", "invalid_formula", 9, "backticks"),
        ("y ~ a + `unit prize`", "unknown_column", 8, "'unit price'"),
        ("y = a", "invalid_formula", 2, "no ~"),
        ("exp(2) ~ a", "invalid_formula", 0, "left side"),
        ("y ~ __import__('os')", "invalid_formula", 4, "lacks the function"),
    ],
)
def test_a_fault_has_a_position_and_a_remedy(formula, code, position, hint):
    error = refusal(columns=COLUMNS, formula=formula)
    assert (error.code, error.place["position"]) == (code, position)
    assert hint in error.detail


_TOKENS = [*'abcgky~+-*:/()^.,01 2`="', "**", "30", "1e308", "0.5", "pi", "ref=", "C(", "I("]
_TOKENS += [f"{name}(" for name in ("log", "exp", "sqrt", "abs", "sin", "poly", "fourier")]
_terms = st.recursive(
    st.sampled_from([*"abcgk.012", "C(k)", "poly(a, 9)", "fourier(b, 3, 4)", "pi", "1e300"]),
    lambda inner: (
        st.builds("{}{}{}".format, inner, st.sampled_from("+-*:/^"), inner)
        | st.builds("{}({})".format, st.sampled_from(["", "", "I", "log", "exp", "abs"]), inner)
    ),
    max_leaves=10,
)
_texts = st.text() | (st.lists(st.sampled_from(_TOKENS)).map("".join) | _terms).map("y ~ {}".format)


@settings(max_examples=max(settings().max_examples, 600))
@given(_texts)
def test_any_text_gives_a_fit_or_a_refusal(formula):
    with suppress(GramfitError):
        reply = fit(columns=COLUMNS, formula=formula, predict_at=COLUMNS, include=["anova"])
        assert len(reply["coefficients"]) == reply["conditioning"]["columns"]


@pytest.mark.parametrize(
    "right",
    [
        "(" + "+".join(f"I(a+{i})" for i in range(40)) + ")^30",
        "*".join(f"I(a+{i})" for i in range(60)),
        ":".join(f"poly(I(a+{i}), 20)" for i in range(30)),
        ":".join(f"I(a+{i})" for i in range(60)),
        "(" * 4000 + "a" + ")" * 4000,
        "-" * 9000 + "a",
        "a" + "+a" * 6000,
        "a^99999999999",
        "fourier(a, 1, 1e18)",
    ],
    ids=lambda text: text[:20],
)
def test_a_formula_that_would_explode_is_refused_before_it_does(right):
    # Any of these would take hours if it were expanded, so an answer is proof enough.
    assert refusal(columns=COLUMNS, formula=f"y ~ {right}").code == "too_large"


def test_an_interaction_of_timestamps_keeps_its_digits():
    s, t = 1.7e9 + COLUMNS["a"], 1.8e9 + COLUMNS["b"]
    design = [[1, u, v, Fraction(u) * Fraction(v)] for u, v in zip(s, t, strict=True)]
    reply = fit(columns={"s": s, "t": t, "y": COLUMNS["y"]}, formula="y ~ s*t")
    assert_digits(field(reply, "estimate"), ExactFit(design, COLUMNS["y"]).estimates, 14)


def test_a_level_may_first_appear_in_the_last_block(small_blocks):
    columns = {**COLUMNS, "g": ["q"] * 11 + ["r"] * 10 + ["a"] * 3}
    whole = fit(columns=columns, formula="y ~ a*g")
    small_blocks(4)
    parts = fit(columns=columns, formula="y ~ a*g")
    assert field(parts, "term") == field(whole, "term")
    assert_digits(field(parts, "estimate"), field(whole, "estimate"), 13)


@pytest.mark.parametrize(
    ("extra", "options", "code", "place"),
    [
        ({"z": [1] * 5 + [0] * 19}, {"formula": "y ~ log(z)"}, "invalid_value", {"row": 5}),
        ({"z": [f"id{i}" for i in range(24)]}, {"formula": "y ~ z"}, "invalid_value", {}),
        (
            {"z": COLUMNS["g"]},
            {"formula": "y ~ z", "predict_at": ["p", "s"]},
            "unknown_level",
            {"row": 1, "option": "predict_at"},
        ),
    ],
)
def test_a_cell_that_the_model_cannot_take_is_named(extra, options, code, place):
    error = refusal(columns=COLUMNS | extra, **options)
    assert (error.code, error.place) == (code, {"column": "z", **place})


def test_a_dot_leaves_an_empty_column_out():
    reply = fit(
        columns={"a": COLUMNS["a"], "blank": [None] * 24, "y": COLUMNS["y"]}, formula="y ~ ."
    )
    assert (field(reply, "term"), reply["warnings"][0]["code"]) == (
        ["intercept", "a"],
        "column_ignored",
    )
