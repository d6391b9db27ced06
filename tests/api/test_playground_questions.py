"""Predictions and other questions in the playground, and the numbers that it shows and saves."""

import pytest
from playwright.sync_api import expect

from tests.support.playground import (
    LINE,
    SCATTER,
    cells,
    downloaded,
    enter,
    number,
    opened,
    predict,
    settled,
)

SALES = "price,staff,spend,region,sales\n" + "\n".join(
    f"{price},{staff},{spend},{'ns'[price % 2]},{7 + 2 * price + 3 * price * staff + spend / 4}"
    for price, staff, spend in ((i + 1, i * i % 7, 100 * (i * 3 % 5)) for i in range(12))
)
GROUPS = "g,y\na,1\na,3\nb,5\nb,7\nc,10\nc,12"


def test_each_predictor_has_its_own_input(page):
    enter(opened(page), data=SALES, formula="sales ~ price + price:staff + spend")
    predict(page, price="10", staff="5")
    expect(page.locator("#predict_at")).to_contain_text("Still needs spend.")
    expect(page.locator("#predictions")).to_have_count(0)
    predict(page, spend="1000")
    (row,) = cells(page, "predictions")
    assert list(row.values())[:4] == ["10", "5", "1000", "427"]
    assert list(row)[:4] == ["price", "staff", "spend", "Prediction"]


@pytest.mark.parametrize(
    ("formula", "inputs"),
    [
        ("sales ~ . - staff", ["price", "spend", "region"]),
        ("log(sales) ~ `spend` + log(PRICE) + I(region == 'n')", ["spend", "price", "region"]),
        ("sales ~ staff + offset(spend) + row()", ["staff", "spend", "row()"]),
        ("sales ~ staff | region", ["staff", "region"]),
        ("sales ~ staff | price ~ spend", ["staff", "price"]),
    ],
)
def test_the_inputs_are_those_that_the_formula_needs(page, formula, inputs):
    enter(opened(page), data=SALES, formula=formula)
    expect(page.locator("#predict_at label")).to_have_text(inputs)
    predict(page, **{name: "n" if name == "region" else "3" for name in inputs})
    assert len(cells(page, "predictions")) == 1


def test_a_decimal_comma_is_one_number(page):
    enter(opened(page), data=LINE, formula="y ~ x")
    predict(page, x="2,5")
    enter(page, solve_for="6,5")
    assert cells(page, "predictions")[0]["Prediction"] == "6"
    assert cells(page, "solutions")[0]["x"] == "2.75"


def test_a_value_that_reads_two_ways_is_asked_about(page):
    enter(opened(page), data=LINE, solve_for="1,500")
    page.get_by_role("button", name="Decimal mark → Point: 1.5").click()
    assert cells(settled(page), "solutions")[0]["x"] == "749.5"


def test_rows_are_added_pasted_and_removed(page):
    enter(opened(page), data=LINE)
    predict(page, x="5")
    page.get_by_role("button", name="Add a row").click()
    page.locator("#predict_at input").last.evaluate(
        "field => { const clipboardData = new DataTransfer();"
        "clipboardData.setData('text', '10\\r\\n20\\r\\n');"
        "field.dispatchEvent(new ClipboardEvent('paste', { clipboardData })); }"
    )
    page.get_by_label("Remove row 1").click()
    assert [row["Prediction"] for row in cells(settled(page), "predictions")] == ["21", "41"]


def test_a_faulty_question_leaves_the_fit_and_the_other_answers(page):
    enter(opened(page), data=SCATTER, solve_for="5", tests="x = 2\nx = z")
    predict(page, x="many")
    expect(page.locator("#error-predict_at")).to_contain_text("'many' is not a number")
    expect(page.locator("#predict_at input")).to_have_attribute("aria-invalid", "true")
    expect(page.locator("#error-tests mark")).to_have_text("z")
    expect(page.locator("#error-tests")).to_contain_text("Entry 2 of “Tests”")
    expect(page.locator("#equation")).to_have_text("y = 0.8 + 2.1*x")
    expect(page.locator("#plot")).to_be_visible()
    assert number(cells(page, "solutions")[0]["x"]) == 2


def test_the_uncertainty_decides_the_digits(page):
    rows = (f"{x},{1235851.5 + 10 * x + e}" for x, e in ((-1, 20), (-1, -20), (1, 20), (1, -20)))
    enter(opened(page), data="x,y\n" + "\n".join(rows))
    predict(page, x="0")
    intercept, (prediction,) = cells(page, "coefficients")[0], cells(page, "predictions")
    assert (intercept["Estimate"], intercept["Std. error"]) == ("1235851.5", "14.1")
    assert prediction["Prediction"] == "1235851.5"
    assert prediction["95% for the mean"] == "1235790.7 to 1235912.3"
    assert prediction["95% for a new row"] == "1235715.4 to 1235987.6"


def test_tests_and_adjusted_means(page):
    enter(opened(page), data=GROUPS, formula="y ~ g")
    expect(page.locator("#solve_for")).to_be_hidden()
    enter(page, means="g", tests="g[b] = g[c]", confidence="0.9")
    assert [row["Estimate"] for row in cells(page, "adjusted_means")] == ["2.00", "6.00", "11.00"]
    assert [(row["Pair"], row["Estimate"]) for row in cells(page, "differences")] == [
        *(("b − a", "4.00"), ("c − a", "9.00"), ("c − b", "5.00"))
    ]
    (test,) = cells(page, "hypotheses")
    assert (test["F"], test["90% interval"]) == ("12.5", "−8.33 to −1.67")


def test_a_csv_has_every_digit(page):
    enter(opened(page), data=SCATTER)
    predict(page, x="-1")
    slope, (row,) = downloaded(page, "Coefficients")[1], downloaded(page, "Predictions")
    assert float(slope["std_error"]) == pytest.approx((1.9 / 3 / 10) ** 0.5, rel=1e-14)
    assert (row["x"], float(row["value"])) == ("-1", pytest.approx(-1.3))


def test_text_in_a_csv_stays_text(page):
    levels = ["+a", "-b", "=1+1", '@c "d"']
    rows = (f"{level}\t{-2 * i - j}" for i, level in enumerate(levels) for j in (1, 2))
    enter(opened(page), data="=g\ty\n" + "\n".join(rows), formula="y ~ `=g`")
    enter(page, means="=g")
    rows = downloaded(page, "Adjusted means")
    assert {row["level"]: float(row["estimate"]) for row in rows} == {
        f"'{level}": pytest.approx(-2 * i - 1.5) for i, level in enumerate(levels)
    }
