"""The server as its operator and its callers' tools meet it."""

import subprocess
import sys

import pytest

from tests.support.server import GRAMFIT, ROOT, problem_in

SHARED = ROOT.parent / "shared"


def test_probes(client):
    assert client.get("/healthz").json() == client.get("/readyz").json() == {"status": "ok"}


def test_every_error_is_a_problem_document(client):
    problem_in(client.get("/v2/fit"), 404, "not_found")
    wrong_method = client.get("/v1/fit")
    problem_in(wrong_method, 405, "method_not_allowed")
    assert wrong_method.headers["allow"] == "POST"
    xml = client.post("/v1/fit", content="<a/>", headers={"content-type": "text/xml"})
    problem_in(xml, 415, "unsupported_media_type")
    twice = client.post("/v1/fit?degree=2", json={"points": [[0, 1]], "degree": 2})
    assert problem_in(twice, 422, "invalid_option")["option"] == "degree"


@pytest.mark.parametrize("character", ["a", "\x01", "\U0001f600", '"'])
def test_a_problem_stays_short_whatever_was_sent(client, character):
    name = character * 900
    columns = {name + str(index): [1] for index in range(50)}
    problem_in(
        client.post("/v1/fit", json={"columns": columns, "target": name}), 422, "unknown_column"
    )
    problem_in(client.post("/v1/fit", json={name: 1}), 422, "invalid_option")


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("GRAMFIT_MAX_COLUMNS", "many")
    result = subprocess.run([*GRAMFIT, "serve"], capture_output=True, text=True, cwd=ROOT)
    assert (result.returncode, "GRAMFIT_MAX_COLUMNS" in result.stderr) == (1, True)


@pytest.mark.skipif(not SHARED.exists(), reason="the reference cases are not beside the checkout")
@pytest.mark.parametrize(
    "folder",
    [
        "nist",
        "core",
        "modelling",
        "reading",
        "serving",
        "questions",
        "iterated",
        "nist-nonlinear",
        "panels",
        "penalties",
    ],
)
def test_reference_cases(server, folder):
    command = [sys.executable, SHARED / "checks/conform.py", server.url, SHARED / "cases" / folder]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
