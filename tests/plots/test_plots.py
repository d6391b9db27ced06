"""What is drawn is the fit's own numbers."""

import re
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest

from gramfit.plots.render import figure_of
from gramfit.reporting.encoding import encode
from gramfit.runtime.limits import Limits
from gramfit.schemas.option_table import not_drawn
from gramfit.service import calls
from gramfit.service.plotting import scene_of
from tests.support.calls import field, fit
from tests.support.digits import assert_digits
from tests.support.server import problem_in
from tests.support.tables import FORMULA, TABLE

KINDS = ["fit", "residuals", "correlation", "coefficients"]
COLUMNS = {**TABLE, "day": [str(day) for day in TABLE["day"]]}
SVG = "{http://www.w3.org/2000/svg}"


def drawn(**request):
    """The figure's artists, by their ids."""
    figure = figure_of(
        calls.answer_document(calls.PLOT._replace(run=scene_of), request, {}, Limits())
    )
    return {artist.get_gid(): artist for artist in figure.findobj(lambda a: a.get_gid())}


def texts_in(response):
    assert response.headers["content-type"] == "image/svg+xml", response.text
    return [
        "".join(text.itertext())
        for text in ElementTree.fromstring(response.content).iter(f"{SVG}text")
    ]


@pytest.mark.parametrize(
    ("model", "level"),
    [
        ({"formula": "y ~ poly(price, 2)", "standard_errors": "HC3"}, 0),
        ({"target": "price", "features": ["y"], "curve": "exponential", "confidence": 0.8}, 0),
        ({"formula": "y ~ day * shop", "weights": "price", "new_weights": 1000}, 1),
    ],
)
def test_the_line_and_the_bands_are_the_fits_predictions(model, level):
    artists = drawn(columns=COLUMNS, **model)
    x, line = artists[f"fit-{level}"].get_data()
    times = (np.datetime64(round(Fraction(days) * 86400 * 10**9), "ns") for days in x)
    at = [[str(time), "Genève"] for time in times] if level else x
    wanted = fit(columns=COLUMNS, **model, predict_at=at)["predictions"]
    assert_digits(line, wanted["value"], 14)
    for band, prefix in (("confidence", "ci"), ("prediction", "pi")):
        corners = artists[f"{band}-{level}"].get_paths()[0].vertices
        ends = [corners[corners[:, 0] == value, 1] for value in x]
        assert_digits([min(end) for end in ends], wanted[f"{prefix}_lower"], 14)
        assert_digits([max(end) for end in ends], wanted[f"{prefix}_upper"], 14)


def test_in_the_svg_itself_the_line_passes_where_the_fit_does(client):
    points = [[0, 1], [1, 4], [2, 4], [3, 8]]
    root = ElementTree.fromstring(
        client.post("/v1/plot", json={"points": points, "predict_at": [7]}).content
    )
    dots = [
        (float(dot.get("x")), float(dot.get("y")))
        for dot in root.find(".//*[@id='points-0']").iter(f"{SVG}use")
    ]
    path = root.find(f".//*[@id='fit-0']/{SVG}path").get("d")
    pixels = np.array(re.findall(r"-?[\d.]+", path), float).reshape(-1, 2)
    x, y = (
        np.polyval(np.polyfit(np.array(dots)[:, i], np.array(points)[:, i], 1), pixels[:, i])
        for i in (0, 1)
    )
    assert_digits([x[0], x[-1]], [0, 7], 5, 1)
    assert_digits(y, np.polyval(field(fit(points=points), "estimate")[::-1], x), 5)


def test_several_predictors_are_drawn_as_observed_against_fitted():
    x, y = drawn(columns=COLUMNS, formula="y ~ day + price")["points-0"].get_data()
    assert_digits(
        x,
        fit(columns=COLUMNS, formula="y ~ day + price", include=["residuals"])["residuals"][
            "fitted"
        ],
        14,
    )
    assert y.tolist() == TABLE["y"]


def test_the_coefficients_and_their_intervals():
    artists, reply = (
        drawn(columns=COLUMNS, formula=FORMULA, kind="coefficients"),
        fit(columns=COLUMNS, formula=FORMULA),
    )
    assert artists["estimates"].get_xdata().tolist() == field(reply, "estimate")[1:]
    assert [ends[1, 0] for ends in artists["intervals"].get_segments()] == field(reply, "ci_upper")[
        1:
    ]


def test_a_million_points_are_a_small_picture_that_shows_an_outlier(client):
    x, y = np.random.default_rng(9).normal(size=(2, 1_000_000))
    x[5], y[5] = 1.5, 40
    assert [1.5, 40] in drawn(x=x, y=y)["points-0"].get_xydata().tolist()
    for query in ("", "?image=png", "?kind=residuals"):
        response = client.post(f"/v1/plot{query}", content=encode({"x": x, "y": y}))
        assert (response.status_code, len(response.content) < 1_000_000) == (200, True)


@pytest.mark.parametrize("kind", KINDS)
def test_any_name_stays_text(client, kind):
    name = '<script>&"$\\x{$\x00\ufffe名'
    columns = {name: TABLE["price"], "g": ["_a", "</text>", "$b$"] * 10, "y": TABLE["y"]}
    response = client.post(
        "/v1/plot", json={"columns": columns, "features": [name, "g"], "kind": kind}
    )
    assert any("<script>&" in text for text in texts_in(response))
    assert b"<script" not in response.content
    assert kind != "fit" or {"_a", "</text>", "$b$"} <= set(texts_in(response))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "request_",
    [
        {"points": [[1, 2]]},
        {"points": [[0, 1], [1, 3], [2, 5]]},
        {"x": [1, 1, 1], "y": [0, 0, 0]},
        {"x": [-1, 1, 2, 3], "y": [1, 2, 4, 3], "formula": "y ~ I(1/x)"},
        {"x": [1e-200, 2e-200, 4e-200], "y": [1e200, 3e200, 4e200]},
        {"columns": COLUMNS, "formula": "y ~ 1"},
        {"columns": COLUMNS, "formula": "y ~ shop", "ridge": 1},
    ],
    ids=["one row", "perfect", "constant", "pole", "extreme", "mean", "ridge"],
)
def test_a_degenerate_fit_is_still_drawn(client, kind, request_):
    shown = {name: value for name, value in request_.items() if name not in not_drawn(kind)}
    assert texts_in(client.post("/v1/plot", json={**shown, "kind": kind}))


def test_dates_are_on_a_date_axis(client):
    texts = texts_in(client.post("/v1/plot", json={"columns": COLUMNS, "features": ["day"]}))
    assert "Feb" in texts


def test_png_by_accept_and_errors_as_problems(client):
    response = client.post(
        "/v1/plot", json=[[0, 1], [1, 2], [2, 4]], headers={"accept": "image/png"}
    )
    assert (response.headers["content-type"], response.content[:4]) == ("image/png", b"\x89PNG")
    problem_in(client.post("/v1/plot?kind=pie", json=[[0, 1]]), 422, "invalid_option")


def test_concurrent_plots_do_not_mix(client):
    def plot(slope):
        return client.post(
            "/v1/plot", json={"x": [0, 1, 2], "y": [0, slope, 2 * slope + 1]}
        ).content

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(plot, range(6))) == list(map(plot, range(6)))


def test_a_short_wave_is_not_drawn_as_a_long_one():
    t = np.random.default_rng(3).uniform(0, 399, 500)
    t[:2] = 0, 399
    y = np.sin(2 * np.pi * t) + t % 0.01
    x, line = drawn(x=t, y=y, formula="y ~ fourier(x, 1, 1)")["fit-0"].get_data()
    assert min(np.ptp(line[x // 1 == cycle]) for cycle in range(399)) > 1.5


def test_a_line_does_not_cross_a_pole():
    x = np.array([-4, -3, -2, -1, 1.1, 2, 3, 4.2])
    line = drawn(x=x, y=1 / x + x % 0.01, formula="I(1/y) ~ x")["fit-0"]
    y = line.get_ydata()
    assert not (y[1:] * y[:-1] < 0).any()
    assert np.ptp(line.axes.get_ylim()) < 10


def test_an_axis_resolves_timestamps():
    steps = np.arange(20)
    points = drawn(x=1.7e15 + steps, y=steps % 3)["points-0"]
    assert points.axes.get_xlabel() == "x − 1700000000000000.0"
    assert np.ptp(points.axes.get_xlim()) < 25
