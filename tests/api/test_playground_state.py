"""What the playground keeps, and what it drops, as the table changes."""

import pytest
from playwright.sync_api import expect

from tests.support.playground import (
    LINE,
    SCATTER,
    cells,
    choose_file,
    enter,
    example,
    opened,
    predict,
    settled,
)

WIDE = "a,b,c\n0,1,1\n1,0,3\n2,2,5\n3,1,7"


@pytest.mark.parametrize("arrival", ["paste", "file"])
@pytest.mark.parametrize(("option", "value"), [("skip_footer", "1"), ("decimal", ",")])
def test_how_one_table_was_read_does_not_reach_the_next(page, tmp_path, arrival, option, value):
    enter(opened(page), data="x;y\n0;1\n1;3\n2;5\n3;8", **{option: value})
    text = "x;y\n1;1.103\n2;2.206\n3;3.309"
    if arrival == "paste":
        enter(page, data=text.replace(";", "\t"))
    else:
        (tmp_path / "next.tsv").write_text(text.replace(";", "\t"))
        choose_file(page, tmp_path / "next.tsv")
    assert cells(settled(page), "coefficients")[1]["Estimate"] == "1.103"
    expect(page.locator("#statistics")).to_contain_text("Rows3")
    expect(page.locator(f"#{option}")).to_have_value("")


def test_an_edit_keeps_how_the_table_is_read_and_shows_it(page):
    enter(opened(page), data=f"{LINE}\n4,10", skip_footer="1")
    page.get_by_text("How to read it").click()
    page.locator("#data").press("Control+End")
    page.keyboard.type("0")
    expect(settled(page).locator("#equation")).to_have_text("y = 1 + 2*x")
    expect(page.get_by_text("Footer rows to skip: 1")).to_be_visible()


def test_an_edited_file_is_read_again(page, tmp_path):
    path = tmp_path / "table.csv"
    opened(page)
    for slope in (2, 5):
        path.write_text(f"x,y\n0,1\n1,{1 + slope}\n2,{1 + 2 * slope}")
        choose_file(page, path)
        expect(page.locator("#equation")).to_have_text(f"y = 1 + {slope}*x")
        # A browser reports a second choice of one file only to an input that was emptied.
        expect(settled(page).locator("#file")).to_have_value("")


@pytest.mark.parametrize("change", [{"data": LINE}, {"formula": "y ~ 0 + x"}])
def test_an_old_plot_is_never_under_a_new_equation(page, change):
    before, held = opened(page).text_content("#equation"), []
    page.route("**/v1/plot", lambda route: held.append(route))
    with page.expect_request("**/v1/plot"):
        for name, value in change.items():
            page.fill(f"#{name}", value)
    expect(page.locator("#equation")).not_to_have_text(before)
    expect(page.locator("#plot")).to_be_hidden()
    held.pop().continue_()
    expect(page.locator("#plot")).to_be_visible()


@pytest.mark.parametrize("whole", [False, True])
def test_editing_an_example_keeps_the_formula(page, whole):
    enter(opened(page), formula="y ~ poly(x, 2)")
    if whole:
        page.fill("#data", page.input_value("#data") + "\n3,7")
    else:
        page.locator("#data").press("Control+End")
        page.keyboard.type("\n3,7")
    expect(settled(page).locator("#statistics")).to_contain_text("Rows51")
    assert [row["Term"] for row in cells(page, "coefficients")] == ["intercept", "x", "x^2"]


def test_an_examples_model_is_not_forced_on_other_columns(page):
    example(opened(page), "Three treatments, compared")
    enter(page, data=LINE)
    expect(page.locator("#equation")).to_have_text("y = 1 + 2*x")
    expect(page.locator(".error:visible")).to_have_count(0)


def own_work(page):
    enter(opened(page), data=WIDE)
    enter(page, target="a")
    page.get_by_role("checkbox", name="b").uncheck()
    predict(settled(page), c="9")


def expect_own_work(page):
    expect(settled(page).locator("#equation")).to_have_text("a = -0.5 + 0.5*c")
    expect(page.locator("#data")).to_have_value(WIDE)
    expect(page.locator("#example")).to_have_value("")
    assert cells(page, "predictions")[0]["Prediction"] == "4"


def test_an_arrow_key_on_the_examples_loses_nothing(page):
    own_work(page)
    page.press("#example", "ArrowDown")
    expect(settled(page).locator("#statistics")).to_contain_text("Rows50")
    page.press("#example", "ArrowUp")
    expect_own_work(page)


def test_a_reload_loses_nothing(page):
    own_work(page)
    page.reload()
    expect_own_work(page)
    example(page, "A sinusoid")
    page.reload()
    example(settled(page), "My own data")
    expect_own_work(page)


def test_back_from_the_api_reference(page):
    own_work(page)
    page.get_by_role("link", name="API reference").click()
    page.wait_for_url("**/docs")
    page.go_back()
    expect_own_work(page)
    enter(page, data=SCATTER)
    expect(page.locator("#equation")).to_have_text("y = 0.8 + 2.1*x")


def test_after_a_reload_a_file_is_asked_for_again(page, tmp_path):
    (path := tmp_path / "table.csv").write_text(WIDE)
    choose_file(opened(page), path)
    enter(settled(page), formula="c ~ a")
    page.reload()
    expect(page.locator("#status")).to_contain_text("Choose table.csv again")
    choose_file(page, path)
    expect(page.locator("#equation")).to_have_text("c = 1 + 2*a")
