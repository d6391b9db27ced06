"""Each kind of model in the playground: its example, its controls and its plots."""

import pytest
from playwright.sync_api import expect

from tests.support.playground import SCATTER, cells, enter, example, number, opened, settled

# For each example, a term with the value that its data was made from, and how near a fit comes.
EXAMPLES = {
    "y = 2x + 1": ("x", 2, 0.02),
    "y = −2x + 5": ("x", -2, 0.02),
    "Multiple regression, with a collinear column": ("radio", 1.5, 0.15),
    "A sinusoid": ("intercept", 40, 0.5),
    "Three treatments, compared": ("arm[drug]", -7, 2),
    "A weighted calibration": ("conc", 12, 0.3),
    "Yes or no: passing an exam": ("hours", 0.9, 0.3),
    "Counts: visits by temperature": ("temperature", 0.09, 0.015),
    "Amounts: the cost of a repair": ("age", 0.12, 0.03),
    "Robust: a line with outliers": ("x", 2, 0.15),
    "Quantile: the slowest tenth of requests": ("load", 0.142, 0.03),
    "Curve: exponential growth": ("week", 0.12, 0.005),
    "Curve: dose and response": ("ec50", 2, 0.25),
    "Lasso: three columns of ten matter": ("d", -2, 0.3),
}
PANEL = "firm,year,z,x,y\n" + "\n".join(
    f"{'abcd'[i % 4]},{2020 + i // 4},{z},{z + i % 3},{2 * (z + i % 3) + i % 4 + i % 5 / 100}"
    for i, z in enumerate(i * i % 11 for i in range(24))
)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_and_each_of_its_plots(page, name):
    example(opened(page), name)
    term, value, tolerance = EXAMPLES[name]
    estimates = {row["Term"]: row["Estimate"] for row in cells(page, "coefficients")}
    assert number(estimates[term]) == pytest.approx(value, abs=tolerance)
    for tab in page.locator("#kinds label:visible").all():
        tab.click()
        expect(page.locator("#plot-frame")).to_have_attribute("aria-busy", "false")
        assert page.locator(".error:visible").all_text_contents() == []
        assert page.get_by_alt_text(f"The {tab.text_content().lower()} plot").is_visible()


def test_every_kind_of_model_has_an_example(page):
    opened(page)
    assert page.locator("#example option").all_text_contents() == ["My own data", *EXAMPLES]
    kinds = set()
    for name in EXAMPLES:
        page.select_option("#example", label=name)
        kinds.add(page.input_value("#model"))
    assert len(kinds) == settled(page).locator("#model option").count()


def test_a_model_shows_and_sends_only_its_own_controls(page):
    enter(opened(page), data=SCATTER, standard_errors="HC3")
    selective = {"standard_errors", "degree", "quantile", "penalty", "curve", "link"}
    for kind, own in {
        "quantile": {"degree", "quantile"},
        "lasso": {"degree", "penalty"},
        "curve": {"standard_errors", "curve"},
        "huber": {"degree"},
    }.items():
        enter(page, model=kind, **({"penalty": "0.1"} if kind == "lasso" else {}))
        assert {name for name in selective if page.is_visible(f"#{name}")} == own
        assert page.locator(".error:visible").all_text_contents() == []
        assert ("HC3" in page.text_content("#curl")) == ("standard_errors" in own)


def test_a_column_of_weights_is_no_feature(page):
    enter(opened(page), data="x,w,y\n0,1,0\n0,3,4\n1,1,10\n1,1,12", weights="w")
    expect(page.locator("#equation")).to_have_text("y = 3 + 8*x")


def test_the_lasso_shows_its_penalty_and_no_tests(page):
    example(opened(page), "Lasso: three columns of ten matter")
    assert list(cells(page, "coefficients")[0]) == ["Term", "Estimate"]
    tried = cells(page, "penalties")
    (chosen,) = (row for row in tried if row["Chosen"])
    errors = [number(row["Cross-validated error"]) for row in tried]
    assert number(chosen["Cross-validated error"]) == min(errors)
    expect(page.locator("#statistics")).to_contain_text(
        f"Penalty{chosen['Penalty']}Terms kept{chosen['Terms kept']} of 10"
    )


def test_absorbed_effects_with_two_way_clusters(page):
    enter(opened(page), data=PANEL, formula="y ~ x | firm")
    enter(page, standard_errors="cluster", cluster="firm", second_cluster="year")
    expect(page.locator("#statistics")).to_contain_text("Within R²")
    expect(page.locator("#statistics")).to_contain_text("Absorbed: firm4 levels")
    expect(page.locator("#python")).to_contain_text('"cluster": ["firm","year"]')
    assert number(cells(page, "coefficients")[0]["Estimate"]) == pytest.approx(2, abs=0.01)
    expect(page.locator("#plot")).to_be_visible()


def test_instruments_show_their_first_stage(page):
    enter(opened(page), data=PANEL, formula="y ~ firm | x ~ z")
    (stage,) = cells(page, "first_stage")
    assert (stage["Term"], stage["df"]) == ("x", "1")
