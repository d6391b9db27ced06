"""The API reference at /docs: Swagger UI, over a schema whose examples are ready to send."""

import copy
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, JSONResponse

from gramfit.api.examples import TABLE_TYPES, as_text, table_for
from gramfit.api.openapi import Schema
from gramfit.api.routes import CALLS_BY_PATH
from gramfit.reporting.encoding import encode
from gramfit.service import calls

# A call has dozens of options, which would otherwise push its body and Execute far out of sight.
_STYLE = b"""<style>
.swagger-ui .parameters-container .table-container { max-height: 13rem; overflow-y: auto; }
.swagger-ui .opblock-body > :is(.execute-wrapper, .btn-group):has(.execute) {
  position: sticky; bottom: 0; z-index: 1; padding: 10px 20px; backdrop-filter: blur(12px);
}
</style>"""


def add_reference(app: FastAPI) -> None:
    """Add the page and its schema. Their addresses are relative, so any prefix will do."""

    @app.get("/docs", include_in_schema=False)
    async def reference() -> Response:
        page = get_swagger_ui_html(
            openapi_url="docs/openapi.json",
            title=f"{app.title} - Swagger UI",
            swagger_js_url="swagger/swagger-ui-bundle.js",
            swagger_css_url="swagger/swagger-ui.css",
            swagger_favicon_url="playground/icon.svg",
            # Its validator would be sent the schema.
            swagger_ui_parameters={"validatorUrl": None},
        )
        return HTMLResponse(bytes(page.body).replace(b"</head>", _STYLE + b"</head>"))

    @app.get("/docs/openapi.json", include_in_schema=False)
    async def schema() -> Response:
        document = copy.deepcopy(app.openapi())
        for path, call in CALLS_BY_PATH.items():
            if call.columns is not None:
                _offer_tables(document["paths"][path]["post"], call)
        # A proxy may have stripped a prefix without saying so, and then only the browser knows it.
        return JSONResponse({**document, "servers": [{"url": ".."}]})


def _offer_tables(operation: Schema, call: calls.Call) -> None:
    """Swagger UI sends one query string with every media type, and no option may be given twice.

    So the options that a table needs are filled in there, and are left out of the other bodies.
    """
    content = operation["requestBody"]["content"]
    columns, options = table_for(call)
    for media_type in TABLE_TYPES:
        content[media_type]["example"] = as_text(columns, media_type)
    # Swagger UI quotes the text of any type with "json" in its name. A type's case has no meaning.
    operation["requestBody"]["content"] = {
        media_type.replace("ndjson", "NDJSON"): body for media_type, body in content.items()
    }
    for example in content[calls.JSON]["examples"].values():
        example["value"] = {name: v for name, v in example["value"].items() if name not in options}
    form = content["multipart/form-data"]["schema"]
    form["properties"] = {"file": form["properties"]["file"]}
    for parameter in operation["parameters"]:
        if parameter["name"] in options:
            parameter["example"] = _in_query(options[parameter["name"]])
    operation["parameters"].sort(key=lambda parameter: "example" not in parameter)


def _in_query(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_in_query, value)]
    return value if isinstance(value, str) else encode(value).decode()
