"""Pictures fit their width and their theme, as a browser shows them under the page's policy."""

import struct
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

from gramfit.plots.style import THEMES
from gramfit.plots.text import distinct, opening, width_of
from tests.plots.test_plots import SVG, texts_in
from tests.support.server import problem_in

_RANDOM = np.random.default_rng(5)
_SPEND, _NOISE = _RANDOM.uniform(1e3, 9e5, 60), _RANDOM.normal(size=(3, 60))
COLUMNS = {
    "marketing_spend": _SPEND.tolist(),
    "region": ["north", "south", "east"] * 20,
    "day": [str(np.datetime64("2026-01-01") + np.timedelta64(9 * day, "D")) for day in range(60)],
    "dose": [0, 0.01, 0.1, 1, 10, 100] * 10,
    "response": (np.tile([5, 6, 15, 55, 88, 94], 10) + _NOISE[0]).tolist(),
    "tiny": (1e-9 * _NOISE[1]).tolist(),
    "sales": (30 * _SPEND + 2e6 * _NOISE[2]).tolist(),
}
CROSSED = {"formula": "sales ~ marketing_spend * region"}
PICTURES = {
    **{kind: {**CROSSED, "kind": kind} for kind in ("fit", "residuals", "correlation")},
    "coefficients": {**CROSSED, "kind": "coefficients"},
    "path": {**CROSSED, "kind": "path", "penalty": "cv"},
    "dates": {"formula": "sales ~ day"},
    "doses": {"target": "response", "features": ["dose"], "curve": "logistic4"},
    "exponents": {"formula": "sales ~ tiny", "kind": "residuals"},
    "many terms": {"formula": "sales ~ C(dose) * region + tiny", "kind": "correlation"},
}
# Each text's box is cut down to its letters, since lines of type share their leading.
_TEXTS = """() => [...document.querySelectorAll("text")].map(text => {
    const box = text.getBoundingClientRect(), style = getComputedStyle(text);
    const scale = Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b);
    return {text: text.textContent, size: parseFloat(style.fontSize) * scale, fill: style.fill,
            box: [box.left + 1.5, box.top + 1.5, box.right - 1.5, box.bottom - 1.5]};
})"""


def plot(client, name, **options):
    return client.post("/v1/plot", json={"columns": COLUMNS, **PICTURES[name], **options})


def opened(page, svg):
    """Open a picture at full size from the page, whose policy it then inherits."""
    assert "style-src 'self'" in page.goto("/").headers["content-security-policy"]
    with page.expect_popup() as popup:
        page.evaluate(
            "svg => { open(URL.createObjectURL(new Blob([svg], {type: 'image/svg+xml'}))) }", svg
        )
    popup.value.wait_for_selector("#figure_1")
    return popup.value


def as_rgb(colour):
    return f"rgb{tuple(bytes.fromhex(colour[1:]))}"


@pytest.mark.parametrize(("width", "theme"), [(280, "light"), (360, "dark"), (900, "light")])
@pytest.mark.parametrize("name", PICTURES)
def test_every_text_is_legible_within_the_picture_and_clear_of_the_rest(
    client, page, name, width, theme
):
    shown = opened(page, plot(client, name, width=width, theme=theme).text)
    frame, texts = shown.locator("svg").bounding_box(), shown.evaluate(_TEXTS)
    assert frame["width"] == width
    paper = shown.locator("#patch_1 path").evaluate("path => getComputedStyle(path).fill")
    assert paper == as_rgb(THEMES[theme].paper)
    assert as_rgb(THEMES[theme].ink) in {text["fill"] for text in texts}
    for text in texts:
        left, top, right, bottom = text["box"]
        assert 10.9 < text["size"] < 15.1, text
        assert min(left, top, width - right, frame["height"] - bottom) >= 0, text
    for one, other in combinations(texts, 2):
        a, b = one["box"], other["box"]
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1], (one, other)


@pytest.mark.parametrize("name", PICTURES)
def test_an_svg_has_nothing_that_a_strict_policy_blocks(client, name):
    for element in ElementTree.fromstring(plot(client, name).content).iter():
        assert element.tag not in (f"{SVG}style", f"{SVG}image")
        assert "style" not in element.attrib


def test_a_name_that_looks_like_a_style_is_left_alone(client):
    name = '<g style="fill: red">'
    request = {"columns": {name: [1, 2, 4], "y": [1, 3, 4]}}
    assert name in texts_in(client.post("/v1/plot", json=request))


@pytest.mark.parametrize(("name", "width"), [("fit", "768"), ("residuals", "864")])
def test_the_usual_width(client, name, width):
    assert ElementTree.fromstring(plot(client, name).content).get("width") == width


@pytest.mark.parametrize(("width", "pixels"), [(None, 1200), (280, 280), (333, 333), (2000, 2000)])
def test_a_png_has_the_width_too(client, width, pixels):
    picture = plot(client, "fit", image="png", width=width).content
    assert struct.unpack(">I", picture[16:20]) == (pixels,)


@pytest.mark.parametrize(
    "option", [{"width": 279}, {"width": 2001}, {"width": 400.5}, {"width": True}, {"theme": "red"}]
)
def test_a_width_or_a_theme_that_cannot_be_drawn_is_refused(client, option):
    response = plot(client, "fit", **option)
    problem_in(response, 422, "invalid_option")
    assert response.json()["option"] in option


@pytest.mark.parametrize("name", ["coefficients", "correlation", "path"])
def test_long_terms_are_written_in_full(client, name):
    written = "".join(texts_in(plot(client, name, width=360)))
    assert "marketing_spend:region[north]" in written
    assert "marketing_spend:region[south]" in written


@pytest.mark.parametrize(
    "pattern", ["{}" + "x" * 400, "x" * 400 + "{}", "x" * 200 + "{}" + "y" * 200, "名" * 40 + "{}"]
)
def test_names_that_must_be_cut_keep_what_tells_them_apart(pattern):
    labels = distinct([pattern.format(side) for side in ("north", "south")], 100, 2)
    assert "north" in labels[0].replace("\n", "")
    assert "south" in labels[1].replace("\n", "")
    assert max(map(width_of, labels)) <= 100


def test_names_that_differ_only_in_what_cannot_be_shown_are_numbered():
    assert distinct(["a\x00b", "a\x01b", "c"], 100, 1) == ["#1 a b", "#2 a b", "c"]


def test_a_long_equation_loses_its_end_after_a_whole_term():
    equation = "y = " + " + ".join(f"0.{term}5*x{term}" for term in range(200))
    title = opening(equation, 200, 2)
    assert title.endswith(" …")
    assert equation.startswith(title.replace("\n", " ").removesuffix("…"))
    assert width_of(title) <= 200


def test_a_narrow_axis_of_doses_keeps_its_0(client):
    root = ElementTree.fromstring(plot(client, "doses", width=280).content)
    assert "".join(root.find(".//*[@id='xtick_1']").itertext()).strip() == "0"


def test_a_point_is_named_as_an_error_would_name_its_row(client):
    rows = [[x, 90 if x == 17 else x % 3] for x in range(18)]
    rows[4][1] = None
    text = "x,y\n" + "".join(f"{x},{'' if y is None else y}\n" for x, y in rows)
    url, headers = "/v1/plot?kind=residuals", {"content-type": "text/csv"}
    assert "line 19" in texts_in(client.post(url, content=text, headers=headers))
    assert "row 17" in texts_in(client.post(url, json=rows))


def test_points_in_one_place_are_named_apart(client, page):
    points = [[x, x % 2] for x in range(20)] + [[40, 30]] * 3 + [[40, -30]] * 3
    picture = client.post("/v1/plot?kind=residuals&width=360", json=points).text
    texts = opened(page, picture).evaluate(_TEXTS)
    boxes = [text["box"] for text in texts if text["text"].startswith("row ")]
    assert len(boxes) == 3
    for a, b in combinations(boxes, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
