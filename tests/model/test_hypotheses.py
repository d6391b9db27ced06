"""Tests, analyses of variance and adjusted means, against statsmodels and exact rationals."""

from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests

from tests.stats.test_against_statsmodels import both, formulas, seeds, table
from tests.support.calls import codes, field, fit, merge, refusal, update
from tests.support.digits import assert_digits, assert_same
from tests.support.exact import ExactFit, dot, inverse, powers, root
from tests.support.problems import wild_problems

ERRORS = st.sampled_from(["classical", "HC1", "HC3"])
CROSSED = ["g*h", "g*a", "g*h + a", "g*h*a", "a*b + g", "g*a + h*a", "(g + h + a)^2"]


def spelled(multiples, terms, right):
    left = " + ".join(f"{k}*{term}" for k, term in zip(multiples, terms, strict=True) if k)
    return f"{left} = {right}"


def unbalanced(seed):
    frame = table(seed, 120)
    return frame[(np.arange(120) > 40) | (frame.g != "p") | (frame.h != "u")].reset_index()


@given(formulas, seeds, st.booleans(), ERRORS)
def test_drawn_hypotheses(pieces, seed, weighted, errors):
    frame, rng = table(seed), np.random.default_rng(seed)
    kind = {} if errors == "classical" else {"cov_type": errors}
    plain, theirs, order = both(pieces, frame, weighted, kind)
    terms = field(plain, "term")
    rows = np.triu(rng.integers(-3, 4, (min(len(terms), 3), len(terms))))
    rows[np.diag_indices(len(rows))] = 2
    rights = rng.integers(-2, 3, len(rows)) / 4
    texts = [spelled(row, terms, right) for row, right in zip(rows, rights, strict=True)]
    ours, *_ = both(pieces, frame, weighted, standard_errors=errors, tests=[texts[0], texts])
    (single, joint), matrix = ours["tests"], rows[:, np.argsort(order)]
    wald, t = theirs.f_test((matrix, rights)), theirs.t_test((matrix[:1], rights[:1]))
    assert joint["df"] == len(rows)
    assert_digits([joint["f"], joint["p_value"]], [wald.fvalue, wald.pvalue], 6)
    assert_digits(single["std_error"], t.sd.item(), 9)
    wanted = np.array([t.effect.item(), *t.conf_int()[0]]) - rights[0]
    assert_digits([single[n] for n in ("estimate", "ci_lower", "ci_upper")], wanted, 9, t.sd.item())


@given(wild_problems(), seeds)
def test_a_hypothesis_keeps_its_digits(problem, seed):
    exact, terms = problem.exact(), field(fit(**problem.request()), "term")
    chosen = np.random.default_rng(seed).permutation(len(terms))[: seed % len(terms) + 1]
    reply = fit(**problem.request(), tests=[[f"{terms[j]} = 0" for j in chosen]])
    weights = inverse([[exact.bread[i][j] for j in chosen] for i in chosen])
    beta = [exact.beta[j] for j in chosen]
    f = dot(beta, [dot(row, beta) for row in weights]) / len(chosen) / exact.variance
    assert_digits(reply["tests"][0]["f"], float(f), 10)


def test_a_contrast_on_a_polynomial_of_timestamps():
    rng, degree, at = np.random.default_rng(1), 8, 1_700_000_500
    t, y = 1.7e9 + rng.uniform(0, 1000, 40), rng.normal(size=40)
    exact, row = ExactFit(powers([t], degree), y), powers([[at]], degree)[0]
    text = "intercept + " + " + ".join(f"{at}^{k}*x^{k}" for k in range(2, degree + 1))
    [found] = fit(x=t, y=y, degree=degree, tests=[f"{text} + {at}*x = 0.1"])["tests"]
    assert_digits(found["estimate"], float(dot(row, exact.beta) - Fraction(1, 10)), 13)
    assert_digits(found["std_error"], root(exact.variance * exact.length(row)), 13)


@given(st.sampled_from(CROSSED), seeds, st.sampled_from([1, 2, 3]), st.booleans(), st.booleans())
def test_each_type_of_anova(terms, seed, kind, robust, rebased):
    frame, robust = unbalanced(seed), robust and kind > 1
    own = terms.replace("g", 'C(g, ref="q")') if rebased else terms
    options = {"include": ["anova"], "standard_errors": "HC3" if robust else "classical"}
    ours = fit(columns=frame.to_dict("list"), formula=f"y ~ {own}", anova_type=kind, **options)
    rows = {frozenset(row["term"].split(":")): row for row in ours["anova"][:-1]}
    if kind == 1:
        # statsmodels sorts terms by their kind, so this compares each model with the one before.
        names = [row["term"] for row in ours["anova"][:-1]]
        fits = [
            smf.ols(" + ".join(["y ~ 1", *names[:k]]), frame).fit() for k in range(len(names) + 1)
        ]
        assert_digits([r["sum_sq"] for r in rows.values()], -np.diff([f.ssr for f in fits]), 9, 1)
        return
    coded = terms.replace("g", "C(g, Sum)").replace("h", "C(h, Sum)").replace("^", "**")
    theirs = anova_lm(
        smf.ols(f"y ~ {coded}", frame).fit(), typ=kind, robust="hc3" if robust else None
    )
    theirs = theirs.drop(["Residual", "Intercept"], errors="ignore")
    assert len(theirs) == len(rows)
    for name, row in theirs.iterrows():
        found = rows[frozenset(name.replace("C(", "").replace(", Sum)", "").split(":"))]
        assert found["df"] == row.df
        assert_digits(found["f"], row.F, 8, 1e-3)


def test_each_power_of_a_polynomial_has_a_row():
    rng = np.random.default_rng(2)
    t, y, g = 1.7e9 + rng.uniform(0, 500, 50), rng.normal(size=50), np.arange(50) % 3
    columns = {"t": t, "y": y, "g": [f"g{k}" for k in g]}
    rows = fit(columns=columns, formula="y ~ poly(t, 3) * g", include=["anova"])["anova"]
    names = ["t", "t^2", "t^3", "g", "t:g", "t^2:g", "t^3:g", "residuals"]
    assert [row["term"] for row in rows] == names
    own = list(zip(*powers([t], 3), strict=True))
    crossed = [
        [x * (k == level) for x, k in zip(c, g.tolist(), strict=True)]
        for c in own
        for level in (1, 2)
    ]
    design = [*own, *crossed]
    squares = [
        ExactFit(zip(*design[:k], strict=True), y).squares for k in (1, 2, 3, 4, 6, 8, 10, 12)
    ]
    assert_digits([row["sum_sq"] for row in rows[:-1]], (-np.diff(squares)).astype(float), 12)


def test_an_empty_cell_leaves_what_can_be_estimated():
    frame = table(3).query("g != 'r' or h != 'v'")
    request = {"columns": frame.to_dict("list"), "formula": "y ~ g * h"}
    hypotheses = ["g[r]:h[v] = 0", "g[q]:h[v] = 0", ["g[r] = 0", "g[r]:h[v] = 0"]]
    reply = fit(**request, include=["anova"], anova_type=2, tests=hypotheses, means="g")
    ssr = {terms: smf.ols(f"y ~ {terms}", frame).fit().ssr for terms in ("g", "h", "g + h")}
    within = frame.groupby(["g", "h"]).y.transform(lambda y: y - y.mean())
    wanted = [ssr["h"] - ssr["g + h"], ssr["g"] - ssr["g + h"], ssr["g + h"] - within @ within]
    assert_digits([row["sum_sq"] for row in reply["anova"][:3]], wanted, 10)
    assert [row["df"] for row in reply["anova"][:3]] == [2, 1, 1]
    assert [test["f"] is None for test in reply["tests"]] == [True, False, True]
    assert [mean["estimate"] is None for mean in reply["means"]] == [False, False, True]
    assert [pair["p_adjusted"] is None for pair in reply["differences"]] == [False, True, True]
    assert "not_estimable" in codes(reply)


def test_a_sum_over_a_dependency_is_estimable():
    frame = table(4).assign(total=lambda f: f.a + f.b)
    request = {"columns": frame.to_dict("list"), "formula": "y ~ a + b + total"}
    alone, summed = fit(**request, tests=["a = 0", "a + total = 0"])["tests"]
    assert alone["estimate"] is None
    assert_digits(summed["f"], smf.ols("y ~ a + b", frame).fit().tvalues["a"] ** 2, 10)


@given(st.sampled_from([*CROSSED, "g + log(c) + a^2", "0 + g + h"]), seeds, ERRORS)
def test_adjusted_means(terms, seed, errors):
    frame = unbalanced(seed)
    ours = fit(
        columns=frame.to_dict("list"), formula=f"y ~ {terms}", means="g", standard_errors=errors
    )
    terms = terms.replace("log", "np.log").replace("a^2", "I(a**2)").replace("^", "**")
    kind = {} if errors == "classical" else {"cov_type": errors}
    theirs = smf.ols(f"y ~ {terms}", frame).fit(use_t=True, **kind)
    grid = pd.DataFrame(product("pqr", "uv"), columns=["g", "h"]).assign(
        **frame[["a", "b", "c"]].mean()
    )
    rows = np.asarray(theirs._transform_predict_exog(grid)[0]).reshape(3, 2, -1).mean(axis=1)
    for section, matrix in (("means", rows), ("differences", rows[[1, 2, 2]] - rows[[0, 0, 1]])):
        wanted = theirs.t_test(matrix)
        assert_digits([row["estimate"] for row in ours[section]], wanted.effect, 10, wanted.sd)
        assert_digits([row["std_error"] for row in ours[section]], wanted.sd, 10)
        assert_digits([row["ci_upper"] for row in ours[section]], wanted.conf_int()[:, 1], 9, 1)
    adjusted = multipletests(wanted.pvalue, method="holm")[1]
    assert_digits([row["p_adjusted"] for row in ours["differences"]], adjusted, 8)
    assert [row["level"] + row["versus"] for row in ours["differences"]] == ["qp", "rp", "rq"]


def test_a_difference_of_means_keeps_its_digits_beside_an_offset():
    frame = table(5).assign(y=lambda f: f.y + 1e9, a=lambda f: f.a + 1.7e9)
    reply = fit(columns=frame.to_dict("list"), formula="y ~ g + poly(a, 5)", means="g")
    assert_digits(
        [d["estimate"] for d in reply["differences"][:2]], field(reply, "estimate")[1:3], 14
    )


@given(st.sampled_from(["g + a + b", "g*a + h", "poly(a, 3) + g + c", "g*h + b"]), seeds)
def test_the_generalised_variance_inflation(terms, seed):
    frame = unbalanced(seed)
    ours = fit(columns=frame.to_dict("list"), formula=f"y ~ {terms}", include=["diagnostics"])
    model = smf.ols("y ~ " + terms.replace("poly(a, 3)", "a + I(a**2) + I(a**3)"), frame)
    correlation = np.corrcoef(model.exog[:, 1:].T)
    owners = [
        name.replace("I(a ** 2)", "a").replace("I(a ** 3)", "a") for name in model.exog_names[1:]
    ]
    owners = [{factor[0] for factor in name.split(":")} for name in owners]
    for term, found in ours["diagnostics"]["gvif"].items():
        own = np.array([o == set(term.replace("poly(a, 3)", "a").split(":")) for o in owners])
        parts = [np.linalg.det(correlation[np.ix_(m, m)]) for m in (own, ~own, own | ~own)]
        assert_digits(found, parts[0] * parts[1] / parts[2], 8)


def test_the_moments_are_enough():
    frame, asked = unbalanced(6), {"tests": ["a = g[q]"], "means": "h", "anova_type": 3}
    whole = fit(columns=frame.to_dict("list"), formula="y ~ g*h + a", include=["anova"], **asked)
    parts = [part.to_dict("list") for part in (frame[:50], frame[50:])]
    models = [fit(columns=p, formula="y ~ g*h + a", include=["model"])["model"] for p in parts]
    for reply in (
        update(model=models[0], columns=parts[1], include=["anova"], **asked),
        merge(models=models, include=["anova"], **asked),
    ):
        for section in ("tests", "means", "differences", "anova"):
            assert_same(reply[section], whole[section], 11)


ODD = {"unit price": table(7).a.tolist(), "2020": table(7).b.tolist(), "y": table(7).y.tolist()}


@pytest.mark.parametrize(
    "text",
    [
        "unit price = `2020`",
        "`unit price` - `2020`",
        "-(`2020`)/4 == -0.25*unit price",
        "unit price + Intercept + 1 = `2020` + (Intercept) + 2^0",
        "unit price = `2020`, 2*unit price = 2*`2020`",
    ],
)
def test_the_spellings_of_a_hypothesis(text):
    first, second = fit(columns=ODD, tests=["unit price - `2020` = 0", text])["tests"]
    assert_digits([second["f"], second["df"]], [first["f"], 1], 14)


@pytest.mark.parametrize(
    ("text", "position", "words"),
    [
        ("a = bb", 4, "no term 'bb'"),
        ("a*b = 0", 2, "linear"),
        ("a^2 = 0", 2, "linear"),
        ("a = 1/b", 6, "linear"),
        ("a > 0", 2, "two-sided"),
        ("a = b = 0", 6, "a = b, b = c"),
        ("g[q] = g[p]", 7, "baseline"),
        ("a:b = 0", 0, "no term 'a:b'"),
        ("1 = 2", 0, "Name one"),
        ("a = 1, a = 2", 6, "contradict"),
        ("a = ", 4, "should follow"),
        ("a = 1/0", 6, "divides by 0"),
        ("a = 9^9^9", 6, "too large"),
        ("a = 1e999999999", 4, "too large"),
        ("__import__('os') = 0", 0, "no term"),
    ],
)
def test_a_fault_in_a_hypothesis_has_its_position(text, position, words):
    error = refusal(
        columns=table(8).to_dict("list"), formula="y ~ a + b + g", tests=["a = 0", text]
    )
    assert (error.code, error.place) == (
        "invalid_option",
        {"option": "tests", "row": 1, "position": position},
    )
    assert words in error.detail
