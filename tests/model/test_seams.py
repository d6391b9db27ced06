"""What an estimator is given, and what is made of the fit that it returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from gramfit.estimators.least_squares import LeastSquares
from gramfit.model.fit import linear_predictor
from gramfit.schemas import option_table
from gramfit.schemas.options import Options
from tests.support.calls import field, fit, fit_file, groups, refusal
from tests.support.tables import as_csv

_RNG = np.random.default_rng(8)
X, G = _RNG.normal(3, 1, 400), _RNG.choice(["a", "b", "c"], 400)
COUNTS = {
    "x": X.tolist(),
    "g": G.tolist(),
    "y": _RNG.poisson(np.exp(0.4 * X + (G == "b"))).tolist(),
}


def response_of(data, block):
    return block.values[data.spec.variables[data.spec.target]]


@pytest.fixture
def use(monkeypatch):
    """A function that makes `ridge=1` choose another estimator."""

    def choose(estimator):
        row = option_table.ESTIMATORS[0]._replace(make=lambda ridge: estimator)
        monkeypatch.setattr(option_table, "ESTIMATORS", [row])

    return choose


@dataclass(frozen=True)
class Poisson:
    """Iteratively reweighted least squares, with nothing but the seams."""

    needs_rows = True
    batched = False

    def fit(self, data):
        current = None

        def step(block):
            y = response_of(data, block)
            eta = np.log(y + 0.5) if current is None else linear_predictor(current, block)
            return np.exp(eta), (eta + y / np.exp(eta) - 1)[None]

        for _ in range(8):
            [working] = data.reweighted(step)
            current = LeastSquares().fit(working)
        return current


@pytest.mark.parametrize("way", ["json", "stream", "groups"])
def test_reweighted_passes_make_a_poisson_regression(use, small_frames, small_blocks, way):
    small_blocks(64)
    use(Poisson())
    wanted = smf.glm("y ~ g + x", pd.DataFrame(COUNTS), family=sm.families.Poisson()).fit(tol=1e-13)
    if way == "groups":
        table = {**COUNTS, "k": [1] * 400}
        reply = groups(columns=table, formula="y ~ g + x", group_by="k", ridge=1)["groups"][0][
            "fit"
        ]
    elif way == "stream":
        reply = fit_file(as_csv(COUNTS), formula="y ~ g + x", ridge=1)
    else:
        reply = fit(columns=COUNTS, formula="y ~ g + x", ridge=1)
    assert field(reply, "estimate") == pytest.approx(wanted.params.tolist(), rel=1e-10)


def test_a_block_of_responses_is_summed_in_one_pass(use, small_blocks):
    small_blocks(64)
    seen, found = [], []

    class Powers(Poisson):
        def fit(self, data):
            def step(block):
                y = response_of(data, block)
                seen.append(len(y))
                return 1 + y, np.array([y, y**2, np.sqrt(y)])

            for one in map(LeastSquares().fit, data.reweighted(step, 3)):
                found.append(np.concatenate([linear_predictor(one, b) for b in data.blocks()]))
            return LeastSquares().fit(data)

    use(Powers())
    fit(columns=COUNTS, formula="y ~ x + g", ridge=1)
    y, design = np.array(COUNTS["y"]), np.column_stack([np.ones(400), X, G == "b", G == "c"])
    assert sum(seen) == 400
    for one, response in zip(found, (y, y**2, np.sqrt(y)), strict=True):
        wanted = sm.WLS(response, design, 1 + y).fit()
        assert one == pytest.approx(wanted.fittedvalues, rel=1e-10)


def test_predictions_and_residuals_follow_the_coefficients_and_not_the_factor(use):
    class Halved(Poisson):
        def fit(self, data):
            plain = LeastSquares().fit(data)
            own = plain.coefficients
            return plain._replace(
                coefficients=own._replace(raw=own.raw / 2, working=own.working / 2)
            )

    use(Halved())
    points = [[1, 4], [2, 8], [3, 12.5]]
    reply = fit(points=points, intercept=False, ridge=1, predict_at=[10], include="residuals")
    [slope] = field(reply, "estimate")
    assert slope == pytest.approx(57.5 / 14 / 2)
    assert reply["predictions"]["value"] == pytest.approx([10 * slope])
    assert reply["residuals"]["fitted"] == pytest.approx([slope, 2 * slope, 3 * slope])


def test_a_reweighted_fit_is_a_fit_of_the_model(use):
    class Huber(Poisson):
        def fit(self, data):
            current = LeastSquares().fit(data)

            def step(block):
                y = response_of(data, block)
                return 1 / np.maximum(abs(y - linear_predictor(current, block)), 1), y[None]

            for _ in range(60):
                current = LeastSquares().fit(data.reweighted(step)[0])
            return current

    use(Huber())
    reply = fit(columns=COUNTS, formula="y ~ x", ridge=1, predict_at=[2], include="residuals")
    a, b = field(reply, "estimate")
    residuals = COUNTS["y"] - (a + b * X)
    clipped = np.clip(residuals, -1, 1)
    assert [clipped.sum(), clipped @ X] == pytest.approx([0, 0], abs=1e-7)
    assert reply["equation"].startswith("y = ")
    assert reply["predictions"]["value"] == pytest.approx([a + 2 * b])
    assert reply["residuals"]["residual"] == pytest.approx(residuals.tolist())


def test_an_estimator_whose_option_a_document_lacks_is_not_saved(monkeypatch):
    class Shrinking(Options):
        shrink: float = 0

    row = option_table.ESTIMATORS[0]._replace(options=Shrinking)
    monkeypatch.setattr(option_table, "ESTIMATORS", [row])
    monkeypatch.setitem(option_table.ESTIMATOR_DEFAULTS, "shrink", 0)
    error = refusal(option_table.estimator_of, {"shrink": 1}, {"model": "include"})
    assert "no model document" in error.detail
