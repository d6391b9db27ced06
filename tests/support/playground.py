"""Driving the playground in a browser."""

import csv
import io

from playwright.sync_api import expect

expect.set_options(timeout=30_000)

LINE = "x,y\n0,1\n1,3\n2,5\n3,7"
SCATTER = "x,y\n0,1\n1,3\n2,4\n3,8\n4,9"  # y = 0.8 + 2.1x


def opened(page):
    page.goto("/")
    return settled(page)


def settled(page):
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    return page


def enter(page, **fields):
    """Set controls by id, opening their sections as a user would, and wait for the answer."""
    for name, value in fields.items():
        field = page.locator(f"#{name}")
        closed = page.locator("details:not([open])", has=field)
        if closed.count():
            closed.locator("summary").click()
        if field.evaluate("field => field.matches('select')"):
            field.select_option(value)
        else:
            field.fill(value)
    settled(page)


def example(page, name):
    page.select_option("#example", label=name)
    settled(page)


def predict(page, **values):
    for name, value in values.items():
        page.locator("#predict_at").get_by_label(name, exact=True).last.fill(value)
    settled(page)


def choose_file(page, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files(path)
    expect(page.locator("#file-name")).to_have_text(path.name)


def cells(page, table):
    """A table's rows, as dicts by heading."""
    headings, *rows = page.locator(f"#{table} tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return [dict(zip(headings, row, strict=True)) for row in rows]


def number(text):
    return float(text.replace("−", "-"))


def downloaded(page, title):
    with page.expect_download() as download:
        page.get_by_label(f"Download CSV: {title}").click()
    return list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
