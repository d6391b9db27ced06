"""Huber's and a quantile's fits, against statsmodels and their own optimality conditions."""

from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from tests.stats.test_against_statsmodels import seeds, table
from tests.support.calls import codes, field, fit, fit_file, groups, predict
from tests.support.digits import assert_digits, assert_same
from tests.support.exact import dot, inverse, powers
from tests.support.tables import as_csv

LOSSES = [{"loss": "huber"}, {"loss": "quantile", "quantile": 0.8}]
shares = st.sampled_from([0.02, 0.25, 0.5, 0.9])


def heavy(seed, rows=90):
    frame = table(seed, rows)
    return frame.assign(y=frame.y + np.random.default_rng(seed).standard_t(1.5, rows))


@given(seeds, st.sampled_from(["a", "g + a + b", "h + c"]), st.booleans(), st.integers(25, 200))
def test_huber_against_statsmodels(seed, terms, weighted, rows):
    frame = heavy(seed, rows)
    ours = fit(
        columns=frame.to_dict("list"),
        formula=f"y ~ {terms}",
        loss="huber",
        weights="w" if weighted else None,
    )
    roots, scale = (
        np.sqrt(frame.w.to_numpy()) if weighted else np.ones(rows),
        ours["statistics"]["scale"],
    )
    design, y = smf.ols(f"y ~ {terms}", frame).exog * roots[:, None], frame.y.to_numpy() * roots
    residuals = y - design @ field(ours, "estimate")
    assert_digits(scale, np.median(np.abs(residuals)) / 0.6745, 9)
    assert_digits(
        design.T @ np.clip(residuals / scale, -1.345, 1.345), np.zeros(design.shape[1]), 9, rows
    )
    theirs = sm.RLM(y, design).fit(
        maxiter=2000, tol=1e-13, conv="coefs", scale_est=lambda _, r: np.median(np.abs(r)) / 0.6745
    )
    assert_digits(field(ours, "estimate"), theirs.params, 7, theirs.bse)
    # Its variance of the slopes of psi is over n, where MASS has n - 1.
    assert_digits(field(ours, "std_error"), theirs.bse, 2)


@given(seeds, shares, st.integers(1, 4), st.sampled_from([0, 1.7e9]), st.booleans())
def test_a_quantile_s_subgradient_in_exact_arithmetic(seed, share, degree, offset, weighted):
    frame = heavy(seed, 50)
    x, weights = (frame.a + offset).tolist(), frame.w.tolist() if weighted else [1] * 50
    options = {"degree": degree, "weights": weights if weighted else None, "include": ["residuals"]}
    reply = fit(x=x, y=frame.y.tolist(), loss="quantile", quantile=share, **options)
    basis = np.argsort(np.abs(reply["residuals"]["residual"]))[: degree + 1].tolist()
    design, y, tau = powers([x], degree), list(map(Fraction, frame.y)), Fraction(share)
    corner = [design[row] for row in basis]
    columns = list(zip(*corner, strict=True))
    bread = inverse([[dot(a, b) for b in columns] for a in columns])
    beta = [dot(row, [dot(c, [y[i] for i in basis]) for c in columns]) for row in bread]
    assert_digits(field(reply, "estimate"), [float(value) for value in beta], 13)
    pulls = [
        0 if i in basis else Fraction(weights[i]) * (tau - (y[i] < dot(design[i], beta)))
        for i in range(50)
    ]
    total = [dot(pulls, column) for column in zip(*design, strict=True)]
    for row in basis:
        balance = -dot(design[row], [dot(line, total) for line in bread]) / Fraction(weights[row])
        assert tau - 1 <= balance <= tau


def least_loss(design, y, share):
    found = optimize.linprog(
        -y, A_eq=design.T, b_eq=np.zeros(design.shape[1]), bounds=(share - 1, share)
    )
    return -found.fun


@given(
    seeds,
    shares,
    st.sampled_from(["1", "g", "g*h + a", "C(site) + b"]),
    st.sampled_from([1, 0.1, 1e-9]),
)
def test_ties_and_bands_reach_the_least_loss(seed, share, terms, grain):
    frame = heavy(seed, 600).assign(
        a=lambda f: f.a.round(), y=lambda f: (f.y / grain).round() * grain
    )
    frame.loc[:1, "g"] = "rare"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gramfit.estimators.quantile._FEW", 50)
        patch.setattr("gramfit.estimators.quantile._FEW_PER_COLUMN", 5)
        patch.setattr("gramfit.estimators.quantile._WIDTH", [0.1, 2][seed % 2])
        reply = fit(
            columns=frame.to_dict("list"), formula=f"y ~ {terms}", loss="quantile", quantile=share
        )
    wanted = least_loss(smf.ols(f"y ~ {terms}", frame).exog, frame.y.to_numpy(), share)
    assert_digits(reply["statistics"]["loss"], wanted, 9)


def test_a_quantile_against_statsmodels():
    frame = heavy(1, 5000)
    ours = fit(columns=frame.to_dict("list"), formula="y ~ g + a", loss="quantile", quantile=0.9)
    theirs = smf.quantreg("y ~ g + a", frame).fit(0.9, kernel="gau", p_tol=1e-11, max_iter=5000)
    assert_digits(field(ours, "estimate"), theirs.params, 4, 1)


def test_the_median_of_an_even_number_is_not_unique():
    assert codes(fit(columns={"y": [1, 2, 4, 9]}, formula="y ~ 1", loss="quantile")) == [
        "not_unique"
    ]


@given(st.sampled_from(LOSSES), seeds, st.sampled_from([1e3, 1.7e9]), st.integers(-200, 200))
def test_a_shift_or_a_unit_changes_nothing_else(options, seed, shift, power):
    frame = heavy(seed, 91).assign(
        a=lambda f: np.round(f.a * 4096), y=lambda f: np.round(f.y * 2**20) / 2**20
    )
    moved = frame.assign(
        a=frame.a + shift, b=frame.b * 2.0**-power, y=(frame.y + shift) * 2.0**power
    )
    plain, other = (
        fit(columns=f.to_dict("list"), formula="y ~ poly(a, 3) + b", **options)
        for f in (frame, moved)
    )
    assert_digits(field(other, "t_value")[3:], field(plain, "t_value")[3:], 8, 1e-2)


@pytest.mark.parametrize("options", LOSSES)
def test_a_wild_value_is_just_another_outlier(options):
    frame = heavy(2)
    mild, wild = (fit(x=frame.a.tolist(), y=[far, *frame.y[1:]], **options) for far in (1e4, 1e15))
    assert_digits(field(wild, "estimate"), field(mild, "estimate"), 10)


@pytest.mark.parametrize("options", LOSSES)
def test_most_rows_on_a_line(options):
    x = np.arange(20.0)
    reply = fit(x=x, y=np.where(x == 7, 90, 2 * x + 1), **options)
    assert_digits(field(reply, "estimate"), [1, 2], 10)
    assert reply["warnings"]


@pytest.mark.parametrize("options", LOSSES)
def test_counts_streams_groups_and_saved_models(options, small_blocks, small_frames):
    frame, options = (
        heavy(3, 151).assign(k=lambda f: f.site % 3),
        options | {"formula": "y ~ a + b"},
    )
    repeated = fit(columns=frame.loc[frame.index.repeat(frame.k)].to_dict("list"), **options)
    small_blocks(20)
    counted = fit_file(as_csv(frame.to_dict("list")), counts="k", **options)
    assert_same(counted["coefficients"], repeated["coefficients"], 8)
    asked = {"predict_at": [[0.3, 2]], "include": ["model"]}
    for group in groups(columns=frame.to_dict("list"), group_by="g", **options, **asked)["groups"]:
        alone = fit(columns=frame[frame.g == group["key"]["g"]].to_dict("list"), **options, **asked)
        assert_same(group["fit"]["coefficients"], alone["coefficients"], 8)
        assert (
            predict(model=alone["model"], predict_at=[[0.3, 2]])["predictions"]
            == alone["predictions"]
        )
