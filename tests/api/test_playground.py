"""The page at /, in a real browser. The `page` fixture fails on console errors."""

import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.server import serving
from tests.support.tables import TABLE, as_workbook, rows_of

expect.set_options(timeout=30_000)


@pytest.fixture
def playground(page):
    assert "default-src 'none'" in page.goto("/").headers["content-security-policy"]
    expect(page.locator("#plot")).to_be_visible()
    return page


def settled(page):
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")


@pytest.mark.parametrize(
    ("example", "place", "text"),
    [
        ("y = 2x + 1", "#predictions", "12"),
        ("y = −2x + 5", "#equation", "- 2."),
        ("Multiple regression, with a collinear column", "#verdict", "total = radio + web"),
        ("Exponential growth", "#equation", "*exp(0.12"),
        ("A sinusoid", "#coefficients", "sin(2*pi*hour/24)"),
    ],
)
def test_an_example(playground, example, place, text):
    playground.select_option("#example", label=example)
    expect(playground.locator(place)).to_contain_text(text)
    settled(playground)
    playground.get_by_text("Residuals", exact=True).click()
    expect(playground.get_by_alt_text("The residuals plot")).to_be_visible()
    assert playground.locator("#plot").evaluate(
        "image => image.decode().then(() => image.naturalWidth)"
    )


def test_pasted_cells_and_the_code_to_copy(playground):
    playground.fill("#data", "it's\tEND\n0\t1,5\n1\t3,5\n2\t5,5")
    expect(playground.locator("#equation")).to_have_text("END = 1.5 + 2*`it's`")
    curl, python = (playground.locator(f"#{name}").text_content() for name in ("curl", "python"))
    by_curl = subprocess.run(["sh", "-c", curl], capture_output=True, check=True).stdout
    by_python = subprocess.run(
        [sys.executable, "-c", python], capture_output=True, check=True
    ).stdout
    assert json.loads(by_curl)["equation"] == "END = 1.5 + 2*`it's`"
    assert by_python.decode().strip() == str(json.loads(by_curl))


def test_an_uploaded_workbook(playground, tmp_path):
    (tmp_path / "sales.xlsx").write_bytes(as_workbook(data=[list(TABLE), *rows_of(TABLE)]))
    playground.set_input_files("#file", tmp_path / "sales.xlsx")
    expect(playground.locator("#warnings")).to_contain_text("line 9")
    playground.get_by_label("shop").check()
    expect(playground.locator("#coefficients")).to_contain_text("shop[Zürich]")


def test_a_dropped_file(playground):
    carried = playground.evaluate_handle(
        "() => { const t = new DataTransfer(); t.items.add(new File(['a,b\\n0,1\\n1,4'], "
        "'d.csv')); return t; }"
    )
    playground.dispatch_event("#data", "drop", {"dataTransfer": carried})
    expect(playground.locator("#equation")).to_have_text("b = 1 + 3*a")


def test_errors_show_beside_their_cause(playground):
    playground.fill("#formula", "y ~ x + z")
    expect(playground.locator("#formula + .error mark")).to_have_text("z")
    expect(playground.locator("#answer")).to_be_hidden()
    playground.fill("#formula", "")
    playground.fill("#data", "x;y\n0;0\n1;1,137")
    expect(playground.locator("#error-data")).to_contain_text("3: 1;1,137")
    playground.select_option("#decimal", ",")
    expect(playground.locator("#equation")).to_have_text("y = 0 + 1.137*x")
    expect(playground.locator(".error:visible")).to_have_count(0)


def test_a_column_named_with_html_stays_text(playground):
    name = "<img src=x onerror=alert(1)>"
    playground.fill("#data", f"{name},y\n0,1\n1,3\n2,4")
    expect(playground.locator("#coefficients")).to_contain_text(name)
    settled(playground)
    expect(playground.locator("main img")).to_have_count(1)


def test_by_keyboard_at_phone_width_in_the_dark(playground):
    playground.set_viewport_size({"width": 360, "height": 740})
    playground.emulate_media(color_scheme="dark")
    for key in ("Tab", "Tab", "ArrowDown", "ArrowDown"):
        playground.keyboard.press(key)
    expect(playground.locator("#verdict")).to_contain_text("Redundant")
    assert playground.evaluate("document.documentElement.scrollWidth") == 360
    expect(playground.locator("body")).to_have_css("background-color", "rgb(17, 22, 28)")


def test_a_key(browser):
    with serving(GRAMFIT_API_KEYS="sesame") as server, browser.new_context() as context:
        page = context.new_page()
        page.goto(server.url)
        expect(page.locator("#key + .error")).to_be_visible()
        page.fill("#key", "sesame")
        expect(page.locator("#plot")).to_be_visible()
        assert "sesame" not in page.locator("#answer").text_content()
