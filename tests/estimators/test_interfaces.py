"""Each estimator through the Python interface and the command line, against other libraries."""

import csv
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special

import gramfit
from tests.cli.test_command_line import gramfit as command
from tests.support.calls import field
from tests.support.digits import assert_digits

FAMILIES = {
    "logit": sm.families.Binomial(),
    "probit": sm.families.Binomial(sm.families.links.Probit()),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}
CURVES = {
    "formula": (lambda x, a, b: a * np.exp(b * x), [2, 0.3]),
    "logistic4": (
        lambda x, low, top, at, hill: low + (top - low) / (1 + (at / x) ** hill),
        [1, 9, 2, 3],
    ),
}
OPTIONS = {
    "logit": {"family": "binomial"},
    "probit": {"family": "binomial", "link": "probit"},
    "poisson": {"family": "poisson"},
    "gamma": {"family": "gamma"},
    "huber": {"loss": "huber"},
    "quantile": {"loss": "quantile", "quantile": 0.7},
    "formula": {"formula": "y ~ a * exp(b * x)", "start": {"a": 1, "b": 0.1}},
    "logistic4": {"curve": "logistic4"},
}
each_estimator = pytest.mark.parametrize("kind", OPTIONS)


def options_of(kind):
    model = {"target": "y", "features": "x"} if kind == "logistic4" else {"formula": "y ~ x"}
    return model | OPTIONS[kind]


def sample(kind, seed=0, rows=122):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0.2, 6, rows)
    if kind in CURVES:
        curve, truth = CURVES[kind]
        y = curve(x, *truth) + rng.normal(0, 0.3, rows)
    elif kind in ("logit", "probit"):
        y = rng.random(rows) < special.expit(x - 3)
    elif kind in FAMILIES:
        y = rng.poisson(np.exp(x / 3)) if kind == "poisson" else rng.gamma(4, np.exp(x / 3))
    else:
        y = 1 + 2 * x + rng.standard_t(3, rows)
    return pd.DataFrame({"x": x, "y": y * 1.0, "site": np.resize(["east", "west"], rows)})


def reference(kind, frame):
    """The estimates by statsmodels or SciPy, and their curve."""
    design, y = sm.add_constant(frame.x.to_numpy()), frame.y.to_numpy()
    if kind in CURVES:
        curve, truth = CURVES[kind]
        found = optimize.curve_fit(curve, frame.x.to_numpy(), y, truth, xtol=1e-13, ftol=1e-13)[0]
        return found, lambda x: curve(np.asarray(x), *found)
    if kind in FAMILIES:
        found = sm.GLM(y, design, FAMILIES[kind]).fit(tol=1e-12, tol_criterion="params").params
    elif kind == "huber":
        # MASS::rlm rounds the normal distribution's quartile.
        found = np.linalg.lstsq(design, y)[0]
        for _ in range(200):
            sizes = np.abs(y - design @ found)
            roots = np.sqrt(np.minimum(1, 1.345 * np.median(sizes) / 0.6745 / sizes))
            found = np.linalg.lstsq(design * roots[:, None], y * roots)[0]
    else:
        dual = optimize.linprog(-y, A_eq=design.T, b_eq=[0, 0], bounds=(-0.3, 0.7))
        found = -dual.eqlin.marginals
    mean = FAMILIES[kind].link.inverse if kind in FAMILIES else np.asarray
    return found, lambda x: mean(found[0] + found[1] * np.asarray(x))


def flags_of(kind):
    return [
        f"--{name}={json.dumps(value) if isinstance(value, dict) else value}"
        for name, value in options_of(kind).items()
    ]


@each_estimator
def test_a_model_saved_as_json_predicts_and_is_scored(kind):
    frame, new = sample(kind), sample(kind, 1, 30)
    estimates, curve = reference(kind, frame)
    reply = gramfit.fit(frame, **options_of(kind), include=["model"])
    assert_digits(field(reply, "estimate"), estimates, 6)
    found = gramfit.predict(json.loads(json.dumps(reply["model"])), new)
    assert_digits(found["predictions"]["value"], curve(new.x), 5)
    errors, score = new.y - curve(new.x), found["score"]
    wanted = [30, np.sqrt(np.mean(errors**2)), np.mean(np.abs(errors))]
    assert_digits([score["n"], score["rmse"], score["mae"]], wanted, 5)
    if kind in FAMILIES:
        assert_digits(score["mean_deviance"], FAMILIES[kind].deviance(new.y, curve(new.x)) / 30, 6)
    direct = gramfit.fit(frame, **options_of(kind), predict_at=new.x.tolist())["predictions"]
    for end in ("ci_lower", "ci_upper"):
        assert_digits(found["predictions"][end], direct[end], 10)


@each_estimator
def test_each_group_has_its_own_fit_and_predicts_its_own_rows(kind):
    frame, new = sample(kind), sample(kind, 1, 10)
    reply = gramfit.fit_groups(frame, **options_of(kind), group_by="site", include=["model"])
    models = [{"key": group["key"], "model": group["fit"]["model"]} for group in reply["groups"]]
    values = gramfit.predict(models, new)["predictions"]["value"]
    for site, group in zip(["east", "west"], reply["groups"], strict=True):
        estimates, curve = reference(kind, frame[frame.site == site])
        assert_digits(field(group["fit"], "estimate"), estimates, 6)
        assert_digits(values[new.site == site], curve(new.x[new.site == site]), 5)
        assert f"site = {site}" in gramfit.summary(reply)


@each_estimator
def test_a_saved_model_is_neither_updated_nor_merged(kind):
    frame = sample(kind)
    model = gramfit.fit(frame, **options_of(kind), include=["model"])["model"]
    with pytest.raises(gramfit.GramfitError, match="update"):
        gramfit.update(model, frame)
    with pytest.raises(gramfit.GramfitError, match="merge"):
        gramfit.merge([model, model])


@pytest.mark.parametrize(
    ("kind", "shown", "absent"),
    [
        ("logit", ["Pr(>|z|)", "Family: binomial, link: logit", "Deviance:"], ["R-squared"]),
        ("probit", ["Pr(>|z|)", "link: probit", "AIC:"], ["Residual standard error"]),
        ("poisson", ["Pr(>|z|)", "Family: poisson, link: log"], ["R-squared"]),
        ("gamma", ["Pr(>|t|)", "Dispersion:"], ["R-squared"]),
        ("huber", ["Scale:"], ["R-squared", "AIC"]),
        ("quantile", ["Quantile: 0.7"], ["R-squared", "AIC"]),
        ("formula", ["Residual standard error:", "on 120 degrees"], ["(Intercept)", "F:"]),
        ("logistic4", ["ec50", "on 118 degrees"], ["(Intercept)", "F:"]),
    ],
)
def test_the_summary_shows_what_the_estimator_has(kind, shown, absent):
    reply = gramfit.fit(sample(kind), **options_of(kind))
    text = gramfit.summary(reply)
    assert [part for part in [*shown, "Iterations:"] if part not in text] == []
    assert [part for part in [*absent, "NA", "None"] if part in text] == []
    printed = [
        float(re.search(rf"^{re.escape(term)}  +(\S+)", text, re.MULTILINE)[1])
        for term in field(reply, "term")
    ]
    assert_digits(printed, reference(kind, sample(kind))[0], 5)


@pytest.mark.parametrize("kind", ["probit", "quantile", "formula"])
def test_the_command_line_saves_a_model_and_predicts_from_it(kind, tmp_path):
    frame, new, model = sample(kind), sample(kind, 1, 10), tmp_path / "model.json"
    flags, table = [*flags_of(kind), "--include=model", "--json"], frame.to_csv(index=False)
    model.write_text(command("fit", "-", *flags, given=table.encode()))
    written = command("predict", model, "-", given=new.to_csv(index=False).encode())
    values = [float(row["value"]) for row in csv.DictReader(io.StringIO(written))]
    assert_digits(values, reference(kind, frame)[1](new.x), 5)


@pytest.mark.parametrize("kind", ["poisson", "huber", "logistic4"])
def test_the_command_line_fits_groups(kind):
    frame = sample(kind)
    flags, table = [*flags_of(kind), "--group-by=site", "--json"], frame.to_csv(index=False)
    reply = json.loads(command("groups", "-", *flags, given=table.encode()))
    for group, (_, own) in zip(reply["groups"], frame.groupby("site"), strict=True):
        assert_digits(field(group["fit"], "estimate"), reference(kind, own)[0], 6)
