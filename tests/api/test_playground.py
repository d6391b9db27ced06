"""The page at /, in a real browser. The `page` fixture fails on console errors."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.playground import LINE, cells, choose_file, enter, number, opened, settled
from tests.support.tables import TABLE, as_workbook, rows_of


def test_the_policy_allows_nothing_by_default(page):
    assert "default-src 'none'" in page.goto("/").headers["content-security-policy"]
    settled(page)


def test_the_first_screen_is_simple(page):
    opened(page)
    shown = page.locator("form :is(input, select, textarea):visible")
    assert shown.evaluate_all(
        "fields => fields.map(f => f.id || f.labels[0].innerText.trim())"
    ) == [*("example", "data", "model", "target", "x", "degree", "formula", "x")]


def test_the_first_example_is_close_to_its_name(page):
    opened(page)
    estimates = [number(row["Estimate"]) for row in cells(page, "coefficients")]
    assert estimates == pytest.approx([1, 2], abs=0.02)
    lines = page.input_value("#data").splitlines()[1:]
    assert (len(lines), lines[0].split(",")[0], lines[-1].split(",")[0]) == (50, "0", "2")


def test_an_uploaded_workbook(page, tmp_path):
    (tmp_path / "sales.xlsx").write_bytes(as_workbook(data=[list(TABLE), *rows_of(TABLE)]))
    choose_file(opened(page), tmp_path / "sales.xlsx")
    expect(page.locator("#warnings")).to_contain_text("line 9")
    page.get_by_role("checkbox", name="shop").check()
    expect(page.locator("#coefficients")).to_contain_text("shop[Zürich]")


def test_a_dropped_file(page):
    carried = opened(page).evaluate_handle(
        "() => { const t = new DataTransfer(); t.items.add(new File(['a,b\\n0,1\\n1,4'], "
        "'d.csv')); return t; }"
    )
    page.dispatch_event("#data", "drop", {"dataTransfer": carried})
    expect(page.locator("#equation")).to_have_text("b = 1 + 3*a")


def test_a_column_named_with_html_stays_text(page):
    name = "<img src=x onerror=alert(1)>"
    enter(opened(page), data=f"{name},y\n0,1\n1,3\n2,4")
    expect(page.locator("#coefficients")).to_contain_text(name)
    expect(page.locator("#predict_at")).to_contain_text(name)
    expect(page.locator("main img")).to_have_count(1)


def test_by_keyboard_at_phone_width_in_the_dark(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    opened(page)
    for key in ("Tab", "Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#verdict")).to_contain_text("Redundant")
    assert settled(page).evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 22, 28)")


def test_behind_a_prefix(page, server):
    outside = []

    def strip_prefix(route):
        request = route.request
        if not request.url.startswith(f"{server.url}/tools/"):
            outside.append(request.url)
        route.continue_(url=request.url.replace("/tools/", "/"))

    page.route(f"{server.url}/**", strip_prefix)
    page.goto("/tools/")
    enter(settled(page), data=LINE)
    expect(page.locator("#plot")).to_be_visible()
    expect(page.locator("#curl")).to_contain_text(f"{server.url}/tools/v1/fit")
    assert not outside


def test_help_defaults_and_choices_come_from_the_schema(page, server):
    schema = httpx.get(f"{server.url}/openapi.json", trust_env=False).json()
    options = {own["name"]: own for own in schema["paths"]["/v1/fit"]["post"]["parameters"]}
    opened(page)
    expect(page.locator("#confidence")).to_have_attribute("placeholder", "0.95")
    assert page.get_attribute("#counts", "title").startswith("The column that says how often")
    for name, default in (("standard_errors", "classical"), ("curve", "linear")):
        values = page.locator(f"#{name} option").evaluate_all("all => all.map(o => o.value)")
        assert {default, *values} - {""} == set(options[name]["schema"]["enum"])


def test_the_page_works_without_the_schema(page):
    page.route("**/openapi.json", lambda route: route.fulfill(status=404))
    enter(opened(page), data=LINE)
    expect(page.locator("#equation")).to_have_text("y = 1 + 2*x")
