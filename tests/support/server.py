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
