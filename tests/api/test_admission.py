"""Load within a 1 GiB container's budget: work waits its turn, and nobody can hog the worker."""

import asyncio
import json
import socket
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import numpy as np
import pytest

from gramfit.api.admission import Admission
from gramfit.errors import GramfitError
from tests.support.server import metric, peak_bytes, problem_in, serving, upload, wait_for

POINTS = [[0, 1], [1, 3], [2, 6]]
BUDGET = 374 * 2**20
CSV = {"content-type": "text/csv"}


@pytest.fixture(scope="module")
def server():
    with serving(GRAMFIT_MAX_MEMORY_BYTES=BUDGET, GRAMFIT_QUEUE_SECONDS=100) as running:
        yield running


@pytest.fixture(scope="module")
def large_csv():
    rows = np.random.default_rng(0).normal(size=(1000, 11)).round(8).tolist()
    lines = "".join(",".join(map(str, row)) + "\n" for row in rows)
    return ("a,b,c,d,e,f,g,h,i,j,y\n" + lines * 104).encode()


def is_idle(server):
    return metric(server, ("gramfit_in_flight", "gramfit_reserved_bytes", "gramfit_waiting")) == 0


def connected(server):
    return socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=30)


@pytest.mark.parametrize("as_form", [False, True])
def test_sixteen_large_uploads_at_once_are_all_fitted(server, large_csv, as_form):
    sent = {"files": {"file": large_csv}} if as_form else {"content": large_csv, "headers": CSV}
    assert len(large_csv) > 13e6
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda _: server.client.post("/v1/fit", **sent), range(16)))
    assert [reply.status_code for reply in replies] == [200] * 16
    assert {reply.json()["statistics"]["n"] for reply in replies} == {104_000}
    assert peak_bytes(server) < 2**30
    wait_for(lambda: is_idle(server))


def test_a_request_pipelined_behind_a_large_one_gives_its_memory_back(server):
    def request(body):
        return f"POST /v1/fit HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n\r\n{body}"

    pair = request(json.dumps(POINTS).ljust(300_000)) + request(json.dumps(POINTS))
    with connected(server) as connection:
        connection.sendall(pair.encode() * 5)
        received = b""
        while received.count(b"HTTP/1.1 ") < 10:
            received += connection.recv(2**16)
    assert received.count(b"HTTP/1.1 200") == 10
    wait_for(lambda: is_idle(server))


@pytest.mark.parametrize(
    ("count", "begun", "length", "media_type"),
    [
        (64, b"x,y\n0,1\n", 10**6, "text/csv"),
        (3, b"[", 10**8, "application/json"),
        (3, b"x,y\n" + b"0,1\n" * 10**6, 10**9, "text/csv"),
    ],
    ids=["dripping", "only declared", "begun and stopped"],
)
def test_idle_uploads_lock_nobody_out(server, large_csv, count, begun, length, media_type):
    with ExitStack() as uploads:
        for _ in range(count):
            uploads.enter_context(upload(server, begun, length, media_type))
        # Well within the time after which a stalled upload is dropped anyway.
        quick = {"timeout": 20}
        assert server.client.post("/v1/fit", files={"file": large_csv}, **quick).status_code == 200
        assert server.client.post("/v1/plot", json=POINTS, **quick).status_code == 200
    wait_for(lambda: is_idle(server))


def test_past_the_queues_time_there_is_a_503_and_small_fits_go_on():
    points = json.dumps([[i, i % 7] for i in range(1_000_000)]).encode()
    path = "/v1/fit?formula=y~fourier(x,1000003,499)&standard_errors=HC3"
    large = json.dumps(POINTS).ljust(4 * 10**6)
    with serving(GRAMFIT_MAX_IN_FLIGHT=1, GRAMFIT_QUEUE_SECONDS=0.2) as server:
        with upload(server, points, len(points), "application/json", path):
            wait_for(lambda: metric(server, "gramfit_in_flight") == 1)
            refused = server.client.post("/v1/fit", content=large)
            problem_in(refused, 503, "overloaded")
            assert refused.headers["retry-after"] == "1"
            assert server.client.post("/v1/fit", json=POINTS).status_code == 200
        wait_for(lambda: is_idle(server))
        assert server.client.post("/v1/fit", content=large).status_code == 200


@pytest.mark.parametrize(("query", "status"), [("degree=two", 422), ("target=absent", 422)])
def test_an_early_refusal_reaches_a_client_that_sends_first(server, large_csv, query, status):
    request = urllib.request.Request(f"{server.url}/v1/fit?{query}", large_csv * 3, CSV)
    with pytest.raises(urllib.error.HTTPError) as caught:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    with caught.value as refusal:
        assert json.load(refusal)["status"] == status


@pytest.mark.parametrize(
    "head",
    [
        b"GET /healthz HTTP/1.1\r\nA: " + b"a" * 2**19,
        b"GET /healthz HTTP/1.1\r\n" + b"A: a\r\n" * 2**17,
        b"GET /healthz?" + b"a" * 2**17,
    ],
    ids=["one header", "many headers", "url"],
)
def test_a_head_is_bounded_in_size(server, head):
    with connected(server) as connection:
        connection.sendall(head)
        assert connection.recv(99).startswith(b"HTTP/1.1 431")


def test_a_head_is_bounded_in_time():
    with serving(GRAMFIT_STALL_SECONDS=0.3) as server, connected(server) as connection:
        connection.sendall(b"POST /v1/fit HTTP/1.1\r\nHost: a\r\n")
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")


def test_a_query_in_raw_utf_8_gets_a_problem_that_says_what_to_do(server):
    with upload(server, b"", 0, path="/v1/fit?target=größe") as connection:
        head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert b"application/problem+json" in head
    assert "percent-encode" in json.loads(body)["detail"]


def test_a_refused_reservation_is_refused_to_every_thread_of_the_job():
    job = asyncio.run(Admission(1000, 1, 1).admit(10))
    for size in (2000, 1500):
        with pytest.raises(GramfitError, match="GRAMFIT_MAX_MEMORY_BYTES"):
            job.reserve("sums", size)


@pytest.mark.parametrize("a_third_will_end", [True, False])
def test_streams_wait_together_unless_they_wait_for_each_other(a_third_will_end):
    admission = Admission(100, 9, 60)
    sizes = (10, 10, 70) if a_third_will_end else (45, 45)
    jobs = [asyncio.run(admission.admit(size)) for size in sizes]
    with ThreadPoolExecutor() as pool:
        waits = []
        for job in jobs[:2]:
            waits.append(pool.submit(job.reserve, "rows", 40 if a_third_will_end else 60))
            while len(admission.growing) < len(waits) and not waits[-1].done():
                time.sleep(0.001)
        if not a_third_will_end:
            assert waits.pop().exception().code == "overloaded"
        jobs[-1].end()
        assert [wait.exception() for wait in waits] == [None] * len(waits)
