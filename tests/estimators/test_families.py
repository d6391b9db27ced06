"""Binomial, Poisson and gamma fits, against statsmodels and their own score equations."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

from gramfit.runtime.limits import Limits
from tests.stats.test_against_statsmodels import PIECES, as_ours, formulas, seeds, table
from tests.support.calls import codes, field, fit, fit_file, groups, predict, refusal, update
from tests.support.digits import assert_digits, assert_same
from tests.support.exact import powers
from tests.support.tables import as_csv

LINKS = sm.families.links
FAMILIES = {
    "logit": ({"family": "binomial"}, sm.families.Binomial()),
    "probit": ({"family": "binomial", "link": "probit"}, sm.families.Binomial(LINKS.Probit())),
    "poisson": ({"family": "poisson"}, sm.families.Poisson()),
    "gamma": ({"family": "gamma"}, sm.families.Gamma(LINKS.Log())),
}
kinds = st.sampled_from(list(FAMILIES))


def drawn(kind, seed, rows=300):
    frame, rng = table(seed, rows), np.random.default_rng(seed)
    frame["z"], frame["w"] = rng.normal(0, 0.3, rows), rng.integers(2, 9, rows)
    eta = frame.a / 2 - frame.b / 5 + (frame.g == "q") / 2 + frame.z
    draws = {"poisson": rng.poisson(np.exp(eta)), "gamma": rng.gamma(3, np.exp(eta))}
    frame["y"] = draws.get(kind, rng.random(rows) < special.expit(eta)) * 1.0
    frame["share"] = rng.binomial(frame.w, special.expit(eta)) / frame.w
    return frame


@given(kinds, formulas, seeds, st.booleans(), st.sampled_from(["classical", "HC0", "cluster"]))
def test_against_statsmodels(kind, pieces, seed, weighted, errors):
    frame, (options, family) = drawn(kind, seed), FAMILIES[kind]
    left = "share" if weighted and options["family"] == "binomial" else "y"
    options = options | {"weights": "w" if weighted else None, "standard_errors": errors}
    options |= {"cluster": "site"} if errors == "cluster" else {}
    formula, new = f"{left} ~ offset(z) + " + " + ".join(pieces), drawn(kind, seed + 1, 12)
    asked = {"predict_at": new.to_dict("list"), "include": ["residuals"]}
    ours = fit(columns=frame.to_dict("list"), formula=formula, **options, **asked)
    theirs = smf.glm(
        f"{left} ~ " + " + ".join(PIECES[piece] for piece in pieces),
        frame,
        family=family,
        offset=frame.z,
        var_weights=frame.w if weighted else None,
    ).fit(tol=1e-13, tol_criterion="params", use_t=kind == "gamma")
    names = [as_ours(name) for name in theirs.params.index]
    order = [names.index(set(term.split(":"))) for term in field(ours, "term")]
    covariance, scores = (
        theirs.cov_params().to_numpy(),
        theirs.model.score_obs(theirs.params, theirs.scale),
    )
    if errors != "classical":
        totals = scores if errors == "HC0" else np.eye(30)[frame.site].T @ scores * np.sqrt(30 / 29)
        covariance = covariance @ totals.T @ totals @ covariance
    errors_of = np.sqrt(covariance.diagonal())[order]
    assert_digits(field(ours, "estimate"), theirs.params.to_numpy()[order], 9, errors_of)
    assert_digits(field(ours, "std_error"), errors_of, 8)
    found = [ours["statistics"][name] for name in ("deviance", "dispersion", "null_deviance")]
    assert_digits(found[:2], [theirs.deviance, theirs.scale], 8)
    assert_digits(found[2], theirs.null_deviance, 6)
    assert_digits(ours["residuals"]["deviance"], theirs.resid_deviance, 7, 1)
    assert_digits(ours["residuals"]["pearson"], theirs.resid_pearson, 7, 1)
    assert_digits(ours["residuals"]["leverage"], theirs.get_hat_matrix_diag(observed=False), 7)
    # For shares, statsmodels leaves the binomial coefficients out.
    if kind != "gamma" and left == "y":
        assert_digits(ours["statistics"]["aic"], theirs.aic, 10)
    if errors == "classical":
        assert_digits(field(ours, "p_value"), theirs.pvalues.to_numpy()[order], 6)
    if errors == "classical" and kind != "gamma":
        wanted = theirs.get_prediction(new, offset=new.z.to_numpy()).summary_frame()
        assert list(ours["predictions"]) == ["value", "ci_lower", "ci_upper", "extrapolated"]
        assert_digits(ours["predictions"]["ci_upper"], wanted.mean_ci_upper, 7)


@given(st.sampled_from(["logit", "poisson", "gamma"]), seeds, st.integers(1, 4))
def test_the_score_is_zero_in_fifty_digits(kind, seed, degree):
    frame = drawn(kind, seed, 120)
    reply = fit(x=frame.a.tolist(), y=frame.y.tolist(), degree=degree, **FAMILIES[kind][0])
    with localcontext(prec=50):
        beta, scores = list(map(Decimal, field(reply, "estimate"))), []
        for row, y in zip(powers([frame.a], degree), frame.y, strict=True):
            x = [Decimal(v.numerator) / v.denominator for v in row]
            odds = sum(map(Decimal.__mul__, x, beta, strict=True)).exp()
            mean = odds / (1 + odds) if kind == "logit" else odds
            scores.append([v * (Decimal(y) - mean) / (mean if kind == "gamma" else 1) for v in x])
        for column in zip(*scores, strict=True):
            assert abs(sum(column)) < Decimal("1e-13") * sum(map(abs, column))


@given(kinds, seeds, st.sampled_from([1e3, 1.7e9, 1.7e12]), st.integers(-100, 100))
def test_a_shift_or_a_unit_changes_nothing_else(kind, seed, shift, power):
    frame, options = drawn(kind, seed, 150), FAMILIES[kind][0] | {"formula": "y ~ poly(a, 3) + b"}
    frame["a"] = np.round(frame.a * 256)
    moved = frame.assign(a=frame.a + shift, b=frame.b * 2.0**power)
    plain, other = (
        fit(columns=f.to_dict("list"), predict_at=f[:5].to_dict("list"), **options)
        for f in (frame, moved)
    )
    assert_same(other["predictions"], plain["predictions"], 10)
    assert_digits(field(other, "t_value")[3:], field(plain, "t_value")[3:], 9, 1e-2)
    assert_digits(other["statistics"]["deviance"], plain["statistics"]["deviance"], 12)


def separable_rows(design, y, is_binomial):
    """By linear programming: the most rows that some direction can take to their limit."""
    sides = (y == 1) * is_binomial - 1.0 * (y == 0)
    edge, size = np.flatnonzero(sides), design.shape[1]
    gains = np.hstack([-design[edge] * sides[edge, None], np.eye(len(edge))])
    fixed = np.hstack([design[sides == 0], np.zeros((len(y) - len(edge), len(edge)))])
    costs, bounds = [0] * size + [-1] * len(edge), [(None, None)] * size + [(0, 1)] * len(edge)
    found = optimize.linprog(costs, gains, np.zeros(len(edge)), fixed, np.zeros(len(fixed)), bounds)
    return edge[found.x[size:] > 0.5]


@given(
    st.sampled_from(["logit", "probit", "poisson"]),
    seeds,
    st.sampled_from(["a + g", "g*h + b", "a*g", "a + b + c"]),
    st.integers(12, 40),
)
def test_separation_against_linear_programming(kind, seed, terms, rows):
    frame, options = drawn(kind, seed, rows), FAMILIES[kind][0]
    frame["y"] *= np.random.default_rng(seed).random(rows) < 0.6
    design = smf.ols(f"y ~ {terms}", frame).exog
    gone = separable_rows(design, frame.y.to_numpy(), kind != "poisson")
    reply = fit(
        columns=frame.to_dict("list"), formula=f"y ~ {terms}", include=["residuals"], **options
    )
    assert ("separation" in codes(reply)) == bool(len(gone))
    if len(gone):
        rest = np.delete(design, gone, axis=0)
        free = (
            np.linalg.svd(rest)[2][np.linalg.matrix_rank(rest) :]
            if len(rest)
            else np.eye(design.shape[1])
        )
        assert field(reply, "estimate").count(None) == np.count_nonzero(
            np.abs(free).max(axis=0) > 1e-9
        )
        assert not np.take(reply["residuals"]["residual"], gone).any()
    if 0 < len(gone) < rows:
        basis = rest @ np.linalg.svd(rest)[2][: np.linalg.matrix_rank(rest)].T
        limiting = fit(x=basis, y=np.delete(frame.y.to_numpy(), gone), intercept=False, **options)
        assert_digits(reply["statistics"]["deviance"], limiting["statistics"]["deviance"], 8, 1)


def test_nearly_separated_rows_have_a_finite_fit():
    x = [-3, -2, -1, 1e-7, -1e-7, 1, 2, 3]
    reply = fit(x=x, y=[0, 0, 0, 0, 1, 1, 1, 1], family="binomial")
    slope = optimize.brentq(
        lambda b: (
            sum(v * special.expit(-b * v) for v in (1, 2, 3)) - 1e-7 * special.expit(b * 1e-7)
        ),
        1,
        99,
    )
    assert codes(reply) == []
    assert_digits(field(reply, "estimate")[1], slope, 8)


def test_a_far_row_is_no_separation():
    frame = drawn("logit", 1)
    plain = fit(x=frame.a.tolist(), y=frame.y.tolist(), family="binomial")
    far = fit(x=[*frame.a, 1e9], y=[*frame.y, 1], family="binomial")
    assert "separation" not in codes(far)
    assert_digits(field(far, "estimate"), field(plain, "estimate"), 10)


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_long_stream_is_spooled_and_starts_from_a_sample(kind, monkeypatch, small_blocks):
    frame, options = drawn(kind, 2, 3000), FAMILIES[kind][0] | {"formula": "y ~ a + g + offset(z)"}
    whole = fit(columns=frame.to_dict("list"), standard_errors="HC3", **options)
    small_blocks(400)
    monkeypatch.setattr("gramfit.model.spool.HELD_VALUES", 3000)
    monkeypatch.setattr("gramfit.estimators.generalised._SAMPLE", 1)
    monkeypatch.setattr("gramfit.estimators.generalised._SAMPLE_PER_COLUMN", 100)
    streamed = fit_file(as_csv(frame.to_dict("list")), standard_errors="HC3", **options)
    assert_same(streamed["coefficients"], whole["coefficients"], 8)


@pytest.mark.parametrize("kind", FAMILIES)
def test_counts_are_repeated_rows(kind):
    frame = drawn(kind, 3, 60)
    options = FAMILIES[kind][0] | {"formula": "y ~ a + h", "standard_errors": "HC1"}
    ours = fit(columns=frame.to_dict("list"), counts="w", **options)
    wanted = fit(columns=frame.loc[frame.index.repeat(frame.w)].to_dict("list"), **options)
    for section in ("coefficients", "statistics"):
        assert_same(ours[section], wanted[section], 9)


def test_a_target_of_two_levels_in_groups_and_a_saved_model():
    frame = drawn("logit", 4).assign(bought=lambda f: np.where(f.y == 1, "yes", "no"))
    frame.loc[frame.g == "p", ["y", "bought"]] = 1, "yes"
    columns, options = frame.to_dict("list"), {"family": "binomial", "include": ["model"]}
    named, plain = (
        groups(columns=columns, formula=f"{y} ~ a", group_by="g", **options)["groups"]
        for y in ("bought", "y")
    )
    assert [g["fit"]["coefficients"] for g in named] == [g["fit"]["coefficients"] for g in plain]
    reply = fit(
        columns=columns,
        formula="bought ~ a",
        predict_at=columns,
        standard_errors="cluster",
        cluster="site",
        **options,
    )
    scored = predict(model=reply["model"], columns=columns)
    assert (reply["family"]["event"], scored["inference"]) == ("yes", reply["inference"])
    assert scored["predictions"] == reply["predictions"]
    assert_digits(scored["score"]["mean_deviance"], reply["statistics"]["deviance"] / 300, 12)
    assert refusal(update, model=reply["model"], columns=columns).code == "invalid_model"
    assert (
        refusal(predict, model=reply["model"], columns={"a": [1], "bought": ["maybe"]}).place["row"]
        == 0
    )


def test_questions_to_a_family():
    frame = drawn("logit", 5)
    asked = {
        "tests": [["g[q] = 0", "g[r] = 0"]],
        "means": "g",
        "include": ["anova"],
        "anova_type": 2,
    }
    ours = fit(columns=frame.to_dict("list"), formula="y ~ a + g", family="binomial", **asked)
    theirs = smf.glm("y ~ a + g", frame, family=sm.families.Binomial()).fit(tol=1e-13)
    wald = theirs.wald_test("g[T.q] = 0, g[T.r] = 0", scalar=True)
    for found in (ours["tests"][0], ours["anova"][1]):
        assert_digits([2 * found["f"], found["p_value"]], [wald.statistic, wald.pvalue], 7)
    at_the_mean = theirs.predict(frame[:3].assign(a=frame.a.mean(), g=list("pqr")))
    assert_digits([mean["value"] for mean in ours["means"]], at_the_mean, 9)


def test_the_dose_of_half_the_events():
    frame = drawn("logit", 6)
    options = {"x": frame.a.tolist(), "y": frame.y.tolist(), "family": "binomial"}
    found = fit(**options, solve_for=[0.5])["solutions"]
    at = fit(**options, predict_at=[*found["x"], *found["lower"], *found["upper"]])["predictions"]
    assert_digits([at["value"][0], at["ci_upper"][1], at["ci_lower"][2]], [0.5] * 3, 11)


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({"family": "binomial"}, 2),
        ({"family": "binomial"}, 0.5),
        ({"family": "poisson"}, -1),
        ({"family": "gamma"}, 0),
    ],
)
def test_a_target_outside_the_range_is_refused_by_its_cell(options, value):
    error = refusal(fit_file, f"x,y\n1,1\n2,\n3,{value}\n4,1\n", **options)
    assert (error.code, error.place) == ("invalid_value", {"row": 2, "line": 4, "column": "y"})


def test_iterations_count_against_the_work_limit():
    text = as_csv(drawn("logit", 7)[["a", "y"]].to_dict("list"))
    error = refusal(fit_file, text, family="binomial", limits=Limits(max_solve_work=500_000))
    assert (error.code, "GRAMFIT_MAX_SOLVE_WORK" in error.detail) == ("too_large", True)
