"""The playground's messages, and the remedies that it offers."""

import pytest
from playwright.sync_api import expect

from tests.support.playground import LINE, enter, opened, predict, settled
from tests.support.server import serving


def test_fit_with_an_empty_box(page):
    page.set_viewport_size({"width": 390, "height": 500})
    enter(opened(page), data="")
    page.click("#fit")
    expect(page.locator("#error-data")).to_contain_text("There is no data")
    expect(page.locator("#error-data")).to_be_in_viewport()


def test_errors_show_beside_their_cause(page):
    enter(opened(page), formula="y ~ x + z")
    expect(page.locator("#error-formula mark")).to_have_text("z")
    expect(page.locator("#answer")).to_be_hidden()
    enter(page, formula="", data="x;y\n0;0\n1;1,137")
    expect(page.locator("#error-data")).to_contain_text("3: 1;1,137")
    expect(page.locator("#error-data")).to_contain_text("Set “Decimal mark” to “Point: 1.5” or")


@pytest.mark.parametrize(
    ("data", "remedy", "equation"),
    [
        ("x;y\n0;0\n1;1,137", "Decimal mark → Comma: 1,5", "y = 0 + 1.137*x"),
        ("x,y\n01/02/1970,31\n02/02/1970,32", "Dates → Day first", "y = 0 + 1*x"),
        (f"{LINE}\n4,-\n5,11", 'Missing values → ["-"]', "y = 1 + 2*x"),
        (f"{LINE}\nTotal,16", "Footer rows to skip → 1", "y = 1 + 2*x"),
        (LINE.replace("y", "y\nm,kg"), "Rows to skip under it → 1", "y = 1 + 2*x"),
    ],
)
def test_a_remedy_is_a_button(page, data, remedy, equation):
    enter(opened(page), data=data)
    assert "_" not in page.text_content("#error-data")
    page.get_by_role("button", name=remedy).click()
    expect(settled(page).locator("#equation")).to_have_text(equation)
    expect(page.locator(".error:visible")).to_have_count(0)


def test_a_warning_offers_another_kind_of_model(page):
    enter(opened(page), data="x,y\n0,0\n1,1\n2,0\n3,1\n4,1")
    page.get_by_role("button", name="Kind of model → Yes or no").click()
    expect(settled(page).locator("#model")).to_have_value("binomial")
    expect(page.locator("#statistics")).to_contain_text("Deviance")


def test_no_advice_names_an_option_without_a_control(page):
    enter(opened(page), data="skip_rows,y\na,1\na,2\nb,3\nb,\nb,5", formula="y ~ skip_rows")
    predict(page, skip_rows="c")
    warning, error = page.text_content("#warnings"), page.text_content("#error-predict_at")
    assert warning.endswith("The gaps are in 'y' (1).")
    assert error.startswith("Column 'skip_rows' has the level 'c',")
    assert error.endswith("Its levels are 'a', 'b'.")


def test_a_missing_key_and_a_wrong_one(browser):
    phone = {"width": 390, "height": 600}
    with serving(GRAMFIT_API_KEYS="sesame") as server, browser.new_context(viewport=phone) as tab:
        page = tab.new_page()
        page.goto(server.url)
        note = page.locator("#error-key")
        expect(note).to_contain_text("needs an API key")
        expect(note).to_be_in_viewport()
        for wrong in ("barley", "ячмень"):
            enter(page, key=wrong)
            expect(note).to_contain_text("does not accept this key")
            expect(note).to_be_in_viewport()
        enter(page, key="sesame")
        expect(page.locator("#plot")).to_be_visible()
        assert "sesame" not in page.text_content("#answer")
        page.reload()
        assert "sesame" not in page.evaluate("JSON.stringify(sessionStorage)")
