"""The playground's plots can be read at any width, in either theme and in a tab of their own."""

from playwright.sync_api import expect

from tests.support.playground import enter, opened

CORNER = """image => {
    const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
    context.drawImage(image, 0, 0);
    return [...context.getImageData(2, 2, 1, 1).data];
}"""
IS_DRAWN_TO_FIT = """() => {
    const image = document.getElementById("plot");
    return image.checkVisibility() && Math.abs(image.naturalWidth - image.clientWidth) <= 1;
}"""
SIZES_ON_SCREEN = """texts => texts.map(text => {
    const { a, b } = text.getScreenCTM();
    return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
})"""


def in_its_own_tab(page):
    expect(page.locator("#plot-frame")).to_have_attribute("aria-busy", "false")
    with page.expect_popup() as popup:
        page.click("#plot")
    popup.value.wait_for_load_state()
    return popup.value


def test_a_plot_is_drawn_for_the_width_that_there_is(page):
    assert opened(page).evaluate(IS_DRAWN_TO_FIT)
    with page.expect_response("**/v1/plot"):
        page.set_viewport_size({"width": 390, "height": 800})
    texts = in_its_own_tab(page).locator("text")
    assert page.evaluate(IS_DRAWN_TO_FIT)
    assert min(texts.evaluate_all(SIZES_ON_SCREEN)) >= 10


def test_a_plot_follows_the_theme(page):
    assert opened(page).locator("#plot").evaluate(CORNER) == [255] * 4
    with page.expect_response("**/v1/plot"):
        page.emulate_media(color_scheme="dark")
    expect(page.locator("#plot")).to_be_visible()
    *colour, opacity = page.locator("#plot").evaluate(CORNER)
    assert (max(colour) < 60, opacity) == (True, 255)


def test_a_plot_keeps_its_colours_in_its_own_tab(page):
    background = in_its_own_tab(opened(page)).locator("path").first
    expect(background).to_have_css("fill", "rgb(255, 255, 255)")


def test_the_leverage_plot_names_lines_of_the_file(page):
    rows = [f"{x},{x + x % 3}" for x in range(1, 18)]
    enter(opened(page), data="\n".join(["x,y", *rows, "40,0"]))
    page.get_by_text("Residuals", exact=True).click()
    assert "line 19" in in_its_own_tab(page).locator("text").all_text_contents()


def test_long_terms_can_be_told_apart(page):
    regions = ("northern_territory", "northern_tableland", "coast")
    rows = (f"{i},{regions[i % 3]},{i * (i % 3) + i % 4}" for i in range(24))
    data = "\n".join(["marketing_spend,region,y", *rows])
    enter(opened(page), data=data, formula="y ~ marketing_spend:region")
    page.locator("#kinds").get_by_text("Coefficients").click()
    text = "".join(in_its_own_tab(page).locator("text").all_text_contents())
    assert "territory" in text
    assert "tableland" in text
