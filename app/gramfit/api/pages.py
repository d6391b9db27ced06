"""The playground, and the static files of both pages. Any prefix will do for their addresses."""

from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_PLAYGROUND = Path(__file__).with_name("playground")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def add_pages(app: FastAPI) -> None:
    """Add the playground and those files, so that neither page needs the internet."""

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def playground() -> Response:
        headers = {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"}
        return FileResponse(_PLAYGROUND / "index.html", headers=headers)

    app.mount("/playground", StaticFiles(directory=_PLAYGROUND))
    app.mount("/swagger", StaticFiles(directory=str(files("fastapi_offline") / "static")))
