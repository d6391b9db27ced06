"""Drawn formulas and tables, fitted here and by statsmodels."""

import re

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats import diagnostic, stattools
from statsmodels.stats.outliers_influence import variance_inflation_factor

from tests.support.calls import field, fit
from tests.support.digits import assert_digits

# Each as we write it and as statsmodels does.
PIECES = {
    "a": "a",
    "b": "b",
    "a*b": "a*b",
    "a^2": "I(a**2)",
    "log(c)": "np.log(c)",
    "sqrt(c)": "np.sqrt(c)",
    "sin(b)": "np.sin(b)",
    "g": "g",
    "g*a": "g*a",
    "g*h": "g*h",
    "h*log(c)": "h*np.log(c)",
    "(a + b + h)^2": "(a + b + h)**2",
}
formulas = st.lists(st.sampled_from(list(PIECES)), min_size=1, max_size=3, unique=True)
seeds = st.integers(0, 2**32)


def table(seed, rows=90):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(1, 2, rows)})
    frame["c"], frame["w"] = rng.uniform(0.5, 9, (2, rows))
    cells = rng.permutation(rows)
    frame["g"], frame["h"] = np.array(list("pqr"))[cells % 3], np.array(list("uv"))[cells % 2]
    frame["site"] = np.arange(rows) % 30
    frame["y"] = frame.a - frame.b / 2 + (frame.g == "q") + rng.normal(size=rows) * frame.c / 3
    return frame


def both(pieces, frame, weighted, fit_options=None, **options):
    columns = frame.to_dict("list")
    formula = "y ~ " + " + ".join(pieces)
    ours = fit(columns=columns, formula=formula, weights="w" if weighted else None, **options)
    formula = "y ~ " + " + ".join(PIECES[piece] for piece in pieces)
    model = smf.wls(formula, frame, weights=frame.w) if weighted else smf.ols(formula, frame)
    theirs = model.fit(use_t=True, **(fit_options or {}))
    names = [as_ours(name) for name in theirs.params.index]
    assert len(names) == len(ours["coefficients"])
    return ours, theirs, [names.index(set(term.split(":"))) for term in field(ours, "term")]


def as_ours(name):
    name = re.sub(r"np\.|T\.", "", name).replace("I(a ** 2)", "a^2")
    return set(name.replace("Intercept", "intercept").split(":"))


def assert_same_inference(ours, theirs, order):
    errors = theirs.bse.to_numpy()[order]
    assert_digits(field(ours, "estimate"), theirs.params.to_numpy()[order], 9, errors)
    assert_digits(field(ours, "std_error"), errors, 9)
    assert_digits(field(ours, "p_value"), theirs.pvalues.to_numpy()[order], 7)
    assert_digits(field(ours, "ci_lower"), theirs.conf_int().to_numpy()[order, 0], 9, errors)
    assert_digits(ours["statistics"]["f_statistic"], np.squeeze(theirs.fvalue), 8)
    assert_digits(ours["statistics"]["f_p_value"], np.squeeze(theirs.f_pvalue), 6)


@given(formulas, seeds, st.booleans())
def test_classical_fits(pieces, seed, weighted):
    frame, new = table(seed), table(seed + 1, 30)
    asked = {"predict_at": new.to_dict("list"), "include": ["covariance"] if seed % 2 else []}
    ours, theirs, order = both(pieces, frame, weighted, **asked)
    assert_same_inference(ours, theirs, order)
    found = ours["statistics"]
    assert_digits(found["adjusted_r_squared"], theirs.rsquared_adj, 10, 0.01)
    assert_digits(found["log_likelihood"], theirs.llf, 11)
    # statsmodels does not count the error variance as a parameter.
    assert_digits([found["aic"], found["bic"]], [theirs.aic + 2, theirs.bic + np.log(90)], 11)
    wanted = theirs.get_prediction(
        new, weights=new.w.to_numpy() if weighted else None
    ).summary_frame()
    names = {"value": "mean", "ci_lower": "mean_ci_lower", "pi_upper": "obs_ci_upper"}
    for name, theirs_name in names.items():
        assert_digits(ours["predictions"][name], wanted[theirs_name], 9, 1)


@given(
    formulas, seeds, st.booleans(), st.sampled_from(["HC0", "HC1", "HC2", "HC3", "HAC", "cluster"])
)
def test_robust_errors(pieces, seed, weighted, kind):
    frame, lags = table(seed), seed % 6
    options, keywords = {
        "HAC": ({"lags": lags}, {"maxlags": lags}),
        "cluster": ({"cluster": "site"}, {"groups": frame.site}),
    }.get(kind, ({}, {}))
    fit_options = {"cov_type": kind, "cov_kwds": keywords}
    options |= {"standard_errors": kind, "include": ["covariance"]}
    ours, theirs, order = both(pieces, frame, weighted, fit_options, **options)
    assert_same_inference(ours, theirs, order)
    covariance = theirs.cov_params().to_numpy()[np.ix_(order, order)]
    scale = np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    assert_digits(ours["covariance"]["matrix"], covariance, 9, scale)


@given(pieces=formulas, seed=seeds, block=st.sampled_from([7, 1000]))
def test_residuals_and_diagnostics(small_blocks, pieces, seed, block):
    small_blocks(block)
    ours, theirs, order = both(pieces, table(seed), False, include=["residuals", "diagnostics"])
    influence, design = theirs.get_influence(), theirs.model.exog
    for name, wanted in {
        "residual": theirs.resid,
        "leverage": influence.hat_matrix_diag,
        "cooks_distance": influence.cooks_distance[0],
        "studentized": influence.resid_studentized_external,
    }.items():
        assert_digits(ours["residuals"][name], wanted, 9, 0.01)
    found = ours["diagnostics"]
    assert_digits(found["durbin_watson"], stattools.durbin_watson(theirs.resid), 10)
    assert_digits(list(found["jarque_bera"].values()), stattools.jarque_bera(theirs.resid)[:2], 8)
    breusch_pagan = diagnostic.het_breuschpagan(theirs.resid, design)[:2]
    assert_digits(list(found["breusch_pagan"].values()), breusch_pagan, 8, 0.01)
    inflation = [variance_inflation_factor(design, column) for column in order[1:]]
    assert_digits(list(found["vif"].values()), inflation, 8)


def test_sequential_anova():
    frame = table(5)
    reply = fit(columns=frame.to_dict("list"), formula="y ~ a*g + b", include=["anova"])
    steps = ["1", "a", "a + g", "a + g + b", "a*g + b"]
    squares = [smf.ols(f"y ~ {step}", frame).fit().ssr for step in steps]
    assert [row["term"] for row in reply["anova"]] == ["a", "g", "b", "a:g", "residuals"]
    assert [row["df"] for row in reply["anova"]] == [1, 2, 1, 2, 83]
    assert_digits([row["sum_sq"] for row in reply["anova"]], [*-np.diff(squares), squares[-1]], 10)
