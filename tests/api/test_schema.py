"""The OpenAPI schema and its page."""

import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect


def test_every_field_is_described(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert {"FitRequest", "FitReply", "Problem"} <= schemas.keys()
    for name, schema in schemas.items():
        for field, shape in schema.get("properties", {}).items():
            assert shape.get("description"), f"{name}.{field}"


def test_every_example_runs(client):
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        if "post" in methods:
            examples = methods["post"]["requestBody"]["content"]["application/json"]["examples"]
            assert examples
            for example in examples.values():
                response = client.post(path, json=example["value"])
                assert response.status_code == 200, response.text


def test_generated_requests_get_no_500_and_no_reply_outside_the_schema(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    checks += ",response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--checks", checks, "--seed", "1", "--max-examples", "30"]
    command += ["--phases", "examples,fuzzing", "--suppress-health-check", "all"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stdout


def test_the_docs_page_runs_its_first_example(page):
    page.goto("/docs")
    operation = page.locator("#operations-fits-fit")
    operation.locator(".opblock-summary-control").first.click()
    operation.get_by_role("button", name="Try it out").click()
    operation.get_by_role("button", name="Execute").click()
    expect(operation.locator(".live-responses-table")).to_contain_text("y = 1.02857 + 1.988571*x")
