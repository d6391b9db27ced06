"""A real server process on a free loopback port."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

ROOT = Path(__file__).parents[2]
GRAMFIT = (sys.executable, "-m", "gramfit")


class Server(NamedTuple):
    url: str
    process: subprocess.Popen
    client: httpx.Client
    log: Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(*flags, command=GRAMFIT, cwd=ROOT, **environment):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with (
        tempfile.NamedTemporaryFile() as log,
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
    ):
        process = subprocess.Popen(
            [*command, "serve", "--port", str(port), *flags],
            env={**os.environ, **{name: str(value) for name, value in environment.items()}},
            cwd=cwd,
            stdout=log,
            stderr=log,
        )
        try:
            _wait_until_ready(client, process, Path(log.name))
            yield Server(url, process, client, Path(log.name))
        finally:
            process.terminate()
            process.wait(60)


def _wait_until_ready(client, process, log):
    deadline = time.monotonic() + 300  # a cold cache has to be compiled first
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if client.get("/readyz").status_code == 200:
                return
        time.sleep(0.05)
    raise AssertionError(f"the server did not become ready:\n{log.read_text()}")


def problem_in(response, status, code):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert len(response.content) < 4096
    problem = response.json()
    assert (problem["code"], problem["status"]) == (code, status), problem
    assert all(problem[key] for key in ("type", "title", "detail"))
    return problem


@contextmanager
def upload(server, begun=b"x,y\n0,1\n", length=100_000, media_type="text/csv", path="/v1/fit"):
    """A request whose body has only begun."""
    with socket.create_connection(
        ("127.0.0.1", httpx.URL(server.url).port), timeout=30
    ) as connection:
        head = (
            f"POST {path} HTTP/1.1\r\nHost: a\r\nContent-Type: {media_type}\r\nContent-Length: "
            f"{length}\r\n\r\n"
        )
        connection.sendall(head.encode() + begun)
        yield connection


def metric(server, start):
    lines = server.client.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(start))


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def peak_bytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])
