import importlib
import pkgutil
import shutil

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

import gramfit
from gramfit.service.warm_up import warm_up
from tests.support.server import serving

# Hypothesis draws on the constants of whatever is imported, so no test may be the first to import.
for module in pkgutil.walk_packages(gramfit.__path__, "gramfit."):
    if module.name != "gramfit.__main__":
        importlib.import_module(module.name)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("seeded"), max_examples=3000, derandomize=False
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _compiled():
    warm_up()


@pytest.fixture(scope="session")
def server():
    with serving() as running:
        yield running


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
def small_blocks(monkeypatch):
    """A function that sets how many rows are summed at a time."""

    def set_rows(rows):
        monkeypatch.setattr("gramfit.model.selection.BLOCK_VALUES", 0)
        monkeypatch.setattr("gramfit.model.selection.FEWEST_ROWS", rows)

    return set_rows


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip("Chromium is not on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*quiet, "--disable-quic"])


@pytest.fixture
def page(browser, server):
    """Fails the test on a console error, or on a request to anywhere but the server."""
    context = browser.new_context(base_url=server.url)
    page, faults = context.new_page(), []

    def on_console(message):
        # The browser itself logs every 4xx, also one that the page shows as it should.
        if message.type == "error" and "status of 4" not in message.text:
            faults.append(message.text)

    def on_request(route):
        if route.request.url.startswith((server.url, "blob:", "data:")):
            route.continue_()
        else:
            faults.append(route.request.url)
            route.abort()

    page.on("console", on_console)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.route("**/*", on_request)
    yield page
    context.close()
    assert not faults


@pytest.fixture
def small_frames(monkeypatch):
    """Files are read a few hundred bytes or a few rows at a time."""
    monkeypatch.setattr("gramfit.readers.streams.CHUNK_BYTES", 400)
    monkeypatch.setattr("gramfit.readers.arrow.columnar.FRAME_VALUES", 0)
    monkeypatch.setattr("gramfit.readers.arrow.columnar.FEWEST_ROWS", 4)
