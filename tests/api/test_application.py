"""The ASGI application in other people's hands: extended, mounted, traced and run by uvicorn."""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import pytest

from tests.support.server import free_port, problem_in, serving

POINTS = [[0, 1], [1, 3], [2, 5]]
EXTENDED = """
from fastapi import Depends, FastAPI, Header, HTTPException
from gramfit.api import create_app

def member(team: str = Header("")):
    if team != "pricing":
        raise HTTPException(403)

async def stamp(request, call_next):
    response = await call_next(request)
    response.headers["x-seen"] = request.url.path
    return response

inner = create_app(dependencies=[Depends(member)])
inner.middleware("http")(stamp)
app = FastAPI()
app.mount("/stats", inner)
"""
TRACED = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export

provider = TracerProvider()
exporter = export.ConsoleSpanExporter(formatter=lambda span: f"span {span.name}\\n")
provider.add_span_processor(export.SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)

from gramfit.cli.main import run
run()
"""


@contextmanager
def under_uvicorn(folder, *arguments):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "--port", str(port), *arguments]
    with (
        subprocess.Popen(command, cwd=folder) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/")
                    break
                time.sleep(0.05)
            yield client
        finally:
            process.terminate()


def test_mounted_under_a_prefix_its_middleware_and_dependencies_see_a_fit(tmp_path):
    (tmp_path / "host.py").write_text(EXTENDED)
    with under_uvicorn(tmp_path, "host:app") as client:
        assert client.post("/stats/v1/fit", json=POINTS).status_code == 403
        client.headers["team"] = "pricing"
        fitted = client.post("/stats/v1/fit", json=POINTS)
        assert fitted.json()["equation"] == "y = 1 + 2*x"
        assert fitted.headers["x-seen"] == "/stats/v1/fit"
        upload = client.post("/stats/v1/fit", files={"file": b"x,y\n" + b"0,1\n1,3\n" * 200_000})
        assert upload.json()["statistics"]["n"] == 400_000
        problem_in(client.post("/stats/v1/fit", json={}), 422, "invalid_data")
        assert client.get("/stats/openapi.json").json()["servers"] == [{"url": "/stats"}]


def test_plain_uvicorn_serves_it_under_a_root_path(tmp_path):
    arguments = ("--factory", "gramfit.api:create_app", "--root-path", "/stats")
    with under_uvicorn(tmp_path, *arguments) as client:
        assert client.post("/v1/fit", json=POINTS).json()["equation"] == "y = 1 + 2*x"
        assert "<svg" in client.post("/v1/plot", json=POINTS).text


@pytest.mark.parametrize(("path", "shown"), [("", "form"), ("docs", ".opblock")])
def test_the_pages_work_under_a_prefix(browser, tmp_path, path, shown):
    (tmp_path / "host.py").write_text(
        "from fastapi import FastAPI\nfrom gramfit.api import create_app\n"
        "app = FastAPI()\napp.mount('/stats', create_app())"
    )
    with under_uvicorn(tmp_path, "host:app") as client, browser.new_page() as page:
        answers = []
        page.on("response", lambda response: answers.append((response.url, response.status)))
        page.goto(f"{client.base_url}/stats/{path}", wait_until="networkidle")
        page.wait_for_selector(shown)
    assert len(answers) > 2
    assert [answer for answer in answers if answer[1] != 200] == []


def test_the_shortcut_steps_aside_for_opentelemetry():
    with serving(command=(sys.executable, "-u", "-c", TRACED)) as server:
        server.client.post("/v1/fit", json=POINTS)
        server.client.get("/healthz")
        assert "span POST /v1/fit" in server.log.read_text()
