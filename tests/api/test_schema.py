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


def nodes_of(node):
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if type(node) is list else ():
        yield from nodes_of(child)


def test_the_schema_is_plain_enough_for_generators(client):
    document = client.get("/openapi.json").json()
    operations = [methods["post"] for methods in document["paths"].values() if "post" in methods]
    parameters = [p["schema"] for operation in operations for p in operation.get("parameters", ())]
    for operation in operations:
        assert list(operation["requestBody"]["content"]["application/json"]["schema"]) == ["$ref"]
    for node in nodes_of([document["components"]["schemas"], parameters]):
        assert not {"default", "oneOf", "allOf", "const"} & node.keys(), node
        assert node.get("anyOf", [0, {"type": "null"}])[1:] == [{"type": "null"}], node
        if node.get("type") in ("number", ["number", "null"]):
            assert node["format"] == "double"
    assert all(isinstance(shape.get("type"), str) for shape in parameters)


def test_a_reply_may_gain_fields(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    for name in ("FitReply", "UpdateReply", "Coefficient", "ModelDocument", "Problem"):
        assert schemas[name]["additionalProperties"] is True


def test_a_request_may_hold_the_empty_list_that_java_sends_for_one_that_cannot_be_null(client):
    document = client.get("/openapi.json").json()
    for path, methods in document["paths"].items():
        if "post" in methods:
            content = methods["post"]["requestBody"]["content"]["application/json"]
            request = document["components"]["schemas"][content["schema"]["$ref"].split("/")[-1]]
            unset = {
                name: [] if shape["type"] == "array" else {}
                for name, shape in request["properties"].items()
                if shape.get("type") in ("array", "object")
            }
            example = next(iter(content["examples"].values()))["value"]
            response = client.post(path, json=unset | example)
            assert response.status_code == 200, response.text
            if path != "/v1/plot":
                assert response.content == client.post(path, json=example).content
