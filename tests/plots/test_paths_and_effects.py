"""The pictures of a penalty's path, of absorbed effects and of instruments."""

import numpy as np
import pytest

from tests.plots.test_plots import drawn, texts_in
from tests.support.calls import field, fit, refusal
from tests.support.digits import assert_digits

_X, _Z, _SHOCK, _NOISE = np.random.default_rng(2).normal(size=(4, 80))
_FIRM, _YEAR, _P = np.arange(80) % 8, np.arange(80) // 16, _Z + _SHOCK
_Y = 2 * _X - _P + 0.3 * _FIRM + _SHOCK + _NOISE
_ARRAYS = {"x": _X, "z": _Z, "p": _P, "firm": _FIRM, "year": _YEAR, "y": _Y, "won": 1 * (_Y > 1)}
COLUMNS = {name: values.tolist() for name, values in _ARRAYS.items()}


def dummies_fit():
    design = np.column_stack([_X, np.eye(8)[_FIRM], np.eye(5)[_YEAR][:, 1:]])
    estimates = np.linalg.lstsq(design, _Y)[0]
    return estimates[:1], design @ estimates


def two_stage_fit():
    design, instruments = (np.column_stack([np.ones(80), _X, last]) for last in (_P, _Z))
    estimates = np.linalg.solve(instruments.T @ design, instruments.T @ _Y)
    return estimates[1:], design @ estimates


@pytest.mark.parametrize(
    ("formula", "reference"),
    [("y ~ x | firm + year", dummies_fit), ("y ~ x | p ~ z", two_stage_fit)],
)
def test_what_follows_a_bar_is_in_every_picture(formula, reference):
    (slopes, fitted), request = reference(), {"columns": COLUMNS, "formula": formula}
    assert_digits(drawn(**request)["points-0"].get_data(), [fitted, _Y], 6, 1)
    assert_digits(drawn(**request, kind="coefficients")["estimates"].get_xdata(), slopes, 6)
    first = drawn(**request, kind="residuals")["trend"].get_figure().axes[0]
    [points] = (line for line in first.lines if line.get_gid() == "points-0")
    assert_digits(points.get_data(), [fitted, _Y - fitted], 6, 1)
    assert refusal(drawn, **request, kind="correlation").place == {"option": "formula"}


@pytest.mark.parametrize("penalty", ["cv", 0.1])
def test_a_path_passes_through_the_fits_of_its_penalties(penalty):
    request = {"columns": COLUMNS, "formula": "y ~ x + p + firm"}
    artists = drawn(**request, penalty=penalty, kind="path")
    penalties = artists["path-0"].get_xdata()
    values = np.array([artists[f"path-{term}"].get_ydata() for term in range(3)])
    assert not values[:, 0].round(9).any()
    for step in (10, len(penalties) - 1):
        slopes = field(fit(**request, penalty=float(penalties[step])), "estimate")[1:]
        assert_digits(values[:, step], np.std([_X, _P, _FIRM], axis=1) * slopes, 6, 1)
    chosen = artists["chosen"].get_xdata()[0]
    if penalty == "cv":
        assert chosen == penalties[artists["errors"].get_ydata().argmin()]
    else:
        assert (chosen, "errors" in artists) == (penalty, False)


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "y ~ x + p", "penalty": 0},
        {"formula": "y ~ x + p", "penalty": 1e6},
        {"formula": "y ~ x + p", "penalty": 0.1, "l1_ratio": 0},
        {"formula": "y ~ 1", "penalty": 0.1},
        {"formula": "y ~ 0 + C(firm) * x", "penalty": "cv"},
        {"formula": "won ~ x + p", "penalty": "cv", "family": "binomial"},
        {"formula": "won ~ x + p", "penalty": 0.01, "family": "binomial"},
    ],
    ids=str,
)
def test_an_unusual_path_is_still_drawn(client, options):
    response = client.post("/v1/plot", json={"columns": COLUMNS, "kind": "path", **options})
    assert "penalty" in texts_in(response)


def test_a_path_needs_a_penalty():
    error = refusal(drawn, columns=COLUMNS, formula="y ~ x", kind="path")
    assert error.place == {"option": "penalty"}
