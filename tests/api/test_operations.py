"""Keys, stalls, logs, metrics and shutting down."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx
import pytest

from gramfit.runtime import resources
from gramfit.settings import Settings
from tests.support.server import metric, problem_in, serving, upload, wait_for
from tests.support.tables import as_workbook

POINTS = [[0, 1], [1, 3], [2, 6]]
CSV = {"content-type": "text/csv"}


def test_keys_are_checked_before_the_body_is_read():
    with serving(
        GRAMFIT_API_KEYS="one, two", GRAMFIT_CORS_ORIGINS="https://app.example/"
    ) as server:
        post = server.client.post
        assert (
            post("/v1/fit", json=POINTS, headers={"authorization": "bearer two"}).status_code == 200
        )
        for value in ("Bearer", "Bearer tw", "Bearer one, two", "Basic one"):
            refused = post("/v1/merge", json={}, headers={"authorization": value})
            problem_in(refused, 401, "unauthorized")
            assert refused.headers["www-authenticate"] == "Bearer"
        with upload(server) as connection:
            assert connection.recv(99).startswith(b"HTTP/1.1 401")
        operation = server.client.get("/openapi.json").json()["paths"]["/v1/fit"]["post"]
        assert operation["security"] == [{"key": []}]
        for origin, status in (("https://app.example", 200), ("https://other.example", 405)):
            asked = {
                "origin": origin,
                "access-control-request-method": "POST",
                "access-control-request-headers": "authorization",
            }
            response = server.client.options("/v1/fit", headers=asked)
            assert (response.status_code, "x-request-id" in response.headers) == (status, True)
            allowed = post("/v1/fit", headers={"origin": origin}).headers
            assert ("access-control-allow-origin" in allowed) == (status == 200)
        problem_in(response, 405, "method_not_allowed")
        assert metric(server, 'gramfit_requests_total{code="method_not_allowed"') == 1


def test_cors_is_off_by_default(client):
    response = client.post("/v1/fit", json=POINTS, headers={"origin": "https://app.example"})
    assert "access-control-allow-origin" not in response.headers


def test_a_stalled_upload_times_out():
    with serving(GRAMFIT_STALL_SECONDS=0.3) as server:
        for media_type in ("text/csv", "application/json", "multipart/form-data; boundary=b"):
            with upload(server, b"--b\r\n", media_type=media_type) as connection:
                assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")
        assert metric(server, "gramfit_in_flight") == 0


def test_a_cut_off_upload_yields_no_fit_and_leaves_no_file(tmp_path):
    rows = b"x,z,y\n" + b"1,,3\n2,,5\n" * 4_000_000
    with serving(TMPDIR=tmp_path) as server:
        descriptors = Path(f"/proc/{server.process.pid}/fd")

        def spools():
            return [fd for fd in descriptors.glob("*") if str(tmp_path) in str(fd.resolve())]

        # An empty column has to be followed to the end, so the rows are kept.
        with upload(server, rows, len(rows) + 4):
            wait_for(spools)
        wait_for(
            lambda: metric(server, 'gramfit_requests_total{code="",path="/v1/fit",status="499"')
        )
        assert (spools(), list(tmp_path.iterdir())) == ([], [])


def test_a_client_that_goes_away_stops_its_work(server):
    # Minutes of work, were it left to run.
    points = json.dumps([[i, i % 7] for i in range(3_000_000)]).encode()
    path = "/v1/fit?formula=y~fourier(x,1000003,499)&standard_errors=HC3"
    with upload(server, points, len(points), "application/json", path):
        # The body alone reserves its own length, so the fit has begun.
        wait_for(lambda: metric(server, "gramfit_reserved_bytes") > 3 * len(points))
    wait_for(lambda: metric(server, "gramfit_in_flight") == 0)


def test_sigterm_finishes_the_requests_in_flight():
    with serving() as server, upload(server, length=100_012) as connection:
        server.client.get("/healthz")  # by when the upload's head has been read
        server.process.send_signal(signal.SIGTERM)
        wait_for(lambda: "Shutting down" in server.log.read_text())
        connection.sendall(b"1,3\n" * 25_001)
        assert b'"y = 1 + 2*x"' in connection.makefile("rb").read()
        server.process.wait(30)
        assert '"status":200' in server.log.read_text()


def test_logs_are_json_with_ids_and_without_data(server):
    post = server.client.post
    given = post(
        "/v1/fit?target=secret",
        content="secret,x\n1,secret\n2,3",
        headers={**CSV, "x-request-id": "job-7"},
    )
    assert given.headers["x-request-id"] == "job-7"
    post(
        "/v1/fit",
        content="secret",
        headers={"content-type": "multipart/form-data; boundary=secret"},
    )
    post("/v1/plot", json={"columns": {"secret\U00013000": [1, 2], "y": [1, 2]}})
    made = server.client.get("/secret", headers={"x-request-id": 'a "secret"'}).headers[
        "x-request-id"
    ]
    wait_for(lambda: made in server.log.read_text())
    assert "secret" not in server.log.read_text() + server.client.get("/metrics").text
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    [line] = [line for line in lines if line.get("request_id") == "job-7"]
    assert (line["path"], line["status"], line["code"]) == ("/v1/fit", 422, "invalid_value")


def test_metrics_add_up_over_workers(tmp_path):
    with serving("--workers", "2", TMPDIR=tmp_path) as server:
        wait_for(lambda: server.log.read_text().count("Ready to fit") == 2)
        for _ in range(40):
            server.client.post("/v1/fit", json=POINTS, headers={"connection": "close"})
        assert metric(server, 'gramfit_requests_total{code="",path="/v1/fit"') == 40
        assert metric(server, 'gramfit_request_seconds_count{path="/v1/fit"') == 40
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        (
            "0::/a/b",
            {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000", "a/b/memory.max": "4096"},
        ),
        (
            "4:cpu,cpuacct:/x\n3:memory:/x",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "50000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "4096",
            },
        ),
    ],
)
def test_a_containers_limits_are_respected(tmp_path, monkeypatch, groups, files):
    for name, text in {**files, "own": groups}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(resources, "_ROOT", tmp_path)
    monkeypatch.setattr(resources, "_OWN_GROUPS", tmp_path / "own")
    assert (resources.processors(), resources.threads_each(1), resources.memory()) == (1, 1, 4096)


@pytest.mark.parametrize("pieces", [1, 3000])
def test_an_offer_to_upgrade_is_declined_and_the_body_is_read(client, pieces):
    # As Java's HttpClient does by default, each time on the same connection.
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAEA"}
    rows = [b"x,y\n", *[b"0,1\n1,3\n" * 20] * pieces]
    for content in (b"".join(rows), iter(rows)):
        response = client.post(
            "/v1/fit", content=content, headers={**offer, "content-type": "text/csv"}
        )
        assert response.json()["statistics"]["n"] == 40 * pieces
    assert client.get("/healthz", headers=offer).status_code == 200


def test_settings_as_people_and_kubernetes_write_them(monkeypatch):
    given = {"PORT": "tcp://10.0.0.1:80", "MAX_SOLVE_WORK": "1e12", "MAX_BODY_BYTES": "256MiB"}
    for name, value in given.items():
        monkeypatch.setenv(f"GRAMFIT_{name}", value)
    settings = Settings()
    assert (settings.port, settings.max_solve_work, settings.max_body_bytes) == (
        8000,
        10**12,
        2**28,
    )


def test_the_platforms_port_is_used_unless_the_services_own_is_set(monkeypatch):
    monkeypatch.setenv("PORT", "9001")
    assert Settings().port == 9001
    monkeypatch.setenv("GRAMFIT_PORT", "9002")
    assert Settings().port == 9002


def test_a_dripping_upload_does_not_hold_up_sigterm():
    with serving(GRAMFIT_SHUTDOWN_SECONDS=1) as server, upload(server) as connection:
        server.client.get("/healthz")
        server.process.send_signal(signal.SIGTERM)

        def has_ended():
            with suppress(OSError):
                connection.sendall(b"1")
            return server.process.poll() is not None

        wait_for(has_ended)


def test_a_traceparent_is_logged_only_if_it_is_one(server):
    trace = f"00-{'ab' * 16}-{'cd' * 8}-01"
    for name, value in (("traced", trace), ("untraced", "private")):
        headers = {"traceparent": value, "x-request-id": name}
        server.client.post("/v1/fit", json=POINTS, headers=headers)
    wait_for(lambda: "untraced" in server.log.read_text())
    lines = {
        line.get("request_id"): line
        for line in map(json.loads, server.log.read_text().splitlines())
    }
    assert [lines[name].get("traceparent") for name in ("traced", "untraced")] == [trace, None]


def test_a_killed_workers_gauges_are_forgotten():
    points = json.dumps([[i, i % 7] for i in range(1_000_000)]).encode()
    path = "/v1/fit?formula=y~fourier(x,1000003,499)&standard_errors=HC3"
    with serving("--workers", "2") as server:
        wait_for(lambda: server.log.read_text().count("Ready to fit") == 2)
        with upload(server, points, len(points), "application/json", path):
            wait_for(lambda: metric(server, "gramfit_in_flight") == 1)
            for child in children_of(server):
                if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes():
                    os.kill(child, signal.SIGKILL)

        def is_forgotten():
            with suppress(httpx.TransportError):
                return metric(server, "gramfit_in_flight") == 0

        wait_for(is_forgotten)


def children_of(server):
    lists = Path(f"/proc/{server.process.pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


def test_a_killed_reader_of_workbooks_is_not_blamed_on_the_caller():
    workbook = as_workbook(data=[["x", "y"], *POINTS])
    with serving() as server, ThreadPoolExecutor() as pool:
        post = partial(server.client.post, "/v1/fit", files={"file": ("a.xlsx", workbook)})
        assert post().status_code == 200
        [child] = [
            child
            for child in children_of(server)
            if b"export.py" in Path(f"/proc/{child}/cmdline").read_bytes()
        ]
        os.kill(child, signal.SIGSTOP)
        waiting = pool.submit(post)
        wait_for(lambda: metric(server, "gramfit_reserved_bytes") > 2**26)
        os.kill(child, signal.SIGKILL)
        problem_in(waiting.result(), 503, "overloaded")
        assert post().status_code == 200
