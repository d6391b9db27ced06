"""The playground and the API reference. Their addresses are relative, so any prefix will do."""

from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

_PLAYGROUND = Path(__file__).with_name("playground")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def add_pages(app: FastAPI) -> None:
    """Add both pages, which need nothing from the internet."""

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def playground() -> Response:
        headers = {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"}
        return FileResponse(_PLAYGROUND / "index.html", headers=headers)

    @app.get("/docs", include_in_schema=False)
    async def reference() -> Response:
        return get_swagger_ui_html(
            openapi_url="docs/openapi.json",
            title=f"{app.title} - Swagger UI",
            swagger_js_url="swagger/swagger-ui-bundle.js",
            swagger_css_url="swagger/swagger-ui.css",
            swagger_favicon_url="playground/icon.svg",
            # Its validator would be sent the schema.
            swagger_ui_parameters={"validatorUrl": None},
        )

    @app.get("/docs/openapi.json", include_in_schema=False)
    async def schema() -> Response:
        # A proxy may have stripped a prefix without saying so, and then only the browser knows it.
        return JSONResponse({**app.openapi(), "servers": [{"url": ".."}]})

    app.mount("/playground", StaticFiles(directory=_PLAYGROUND))
    app.mount("/swagger", StaticFiles(directory=str(files("fastapi_offline") / "static")))
