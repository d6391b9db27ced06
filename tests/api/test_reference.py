"""The examples at /docs, sent by Swagger UI itself."""

import io
import json
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from gramfit.api.routes import CALLS_BY_PATH

expect.set_options(timeout=30_000)

JSON, FORM = "application/json", "multipart/form-data"
TEXTS = ("text/csv", "text/tab-separated-values", "application/x-NDJSON")


def tried_out(page, path):
    page.goto("/docs")
    operation = page.locator(".opblock", has=page.locator(f'[data-path="{path}"]'))
    operation.locator(".opblock-summary-control").first.click()
    operation.locator(".try-out__btn").click()
    return operation


def executed(operation, media_type):
    with operation.page.expect_response(lambda reply: reply.request.method == "POST") as sent:
        operation.locator("button.execute").click()
    response = sent.value
    assert response.status == 200, (media_type, response.text())
    assert response.request.headers["content-type"].startswith(media_type)
    return response


def choose(operation, media_type):
    operation.locator(".body-param-content-type select").select_option(media_type)


def content_of(client, path):
    return client.get("/docs/openapi.json").json()["paths"][path]["post"]["requestBody"]["content"]


@pytest.mark.parametrize("path", CALLS_BY_PATH)
def test_every_example_runs_in_every_media_type(client, page, path, tmp_path):
    content, operation = content_of(client, path), tried_out(page, path)
    for name, example in content.pop(JSON)["examples"].items():
        operation.locator(".examples-select select").first.select_option(name)
        value = json.dumps(example["value"], indent=2).replace(".0,", ",").replace(".0\n", "\n")
        expect(operation.locator("textarea.body-param__text")).to_have_value(value)
        assert executed(operation, JSON).request.post_data_json == example["value"]
    # The rest have no example, since Swagger UI asks for a file.
    texts = [name for name, body in content.items() if body["schema"] == {"type": "string"}]
    assert texts == ([*TEXTS] if content else [])
    for media_type in texts:
        choose(operation, media_type)
        example = content[media_type]["example"]
        expect(operation.locator("textarea.body-param__text")).to_have_value(example)
        assert executed(operation, media_type).request.post_data == example
    choose(operation, JSON)
    expect(operation.locator("textarea.body-param__text")).to_have_value(re.compile(r"^{\n"))
    executed(operation, JSON)
    if content:
        table = pd.read_csv(io.StringIO(content["text/csv"]["example"]))
        table.to_parquet(tmp_path / "table.parquet")
        for media_type in (FORM, "application/vnd.apache.parquet"):
            choose(operation, media_type)
            operation.locator("input[type=file]").set_input_files(tmp_path / "table.parquet")
            executed(operation, media_type)


@pytest.mark.parametrize(("path", "size"), [("/v1/fit", (1280, 720)), ("/v1/update", (390, 844))])
def test_execute_is_in_view_once_a_call_is_tried_out(page, path, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    operation = tried_out(page, path)
    operation.evaluate("element => element.scrollIntoView()")
    expect(operation.locator("button.execute")).to_be_in_viewport(ratio=1)
    expect(operation.locator(".body-param-content-type select")).to_be_in_viewport()
