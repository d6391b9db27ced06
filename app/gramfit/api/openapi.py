"""The OpenAPI schema, made from the same models that validate requests."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from gramfit.api.examples import examples_for
from gramfit.api.gateway import DirectRoute
from gramfit.api.problems import MEDIA_TYPE
from gramfit.media import MEDIA_TYPES
from gramfit.schemas.data import Cell, Pair
from gramfit.schemas.problem import KINDS
from gramfit.service import calls

_REFERENCE = "#/components/schemas/{model}"
_BINARY = {"type": "string", "format": "binary"}
# In a query string these can only be flat.
_QUERY_SHAPES: dict[str, dict[str, Any]] = {
    "weights": {"type": "string"},
    "window": {"type": "string"},
    "model": {"type": "string"},
    "predict_at": {"type": "array", "items": {"type": "string"}},
    "solve_for": {"type": "array", "items": {"type": "number"}},
    "new_weights": {"type": "array", "items": {"type": "number"}},
}
_BEARER = {"type": "http", "scheme": "bearer", "description": "Needed if GRAMFIT_API_KEYS is set."}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}}
    return {
        status: {
            "description": ", ".join(
                f"`{code}`" for code, (own, _) in KINDS.items() if own == status
            ),
            "content": content,
        }
        for status in statuses
    }


def install(app: FastAPI, keys_needed: bool) -> None:
    """The schema is built when it is first asked for, which keeps the start quick."""
    generate = app.openapi

    def completed() -> dict[str, Any]:
        schema = generate()
        if "securitySchemes" not in schema["components"]:
            schema["components"]["securitySchemes"] = {"key": _BEARER}
            for route in app.routes:
                if isinstance(route, DirectRoute):
                    operation = schema["paths"][route.path]["post"]
                    operation["security"] = [{"key": []}] + [{}] * (not keys_needed)
                    _describe_request(operation, route.call, schema["components"]["schemas"])
        return schema

    app.openapi = completed  # type: ignore[method-assign]


def _describe_request(operation: dict[str, Any], call: calls.Call, schemas: dict[str, Any]) -> None:
    shape: Any = call.request | list[Pair] | list[dict[str, Cell]]
    body = TypeAdapter(shape).json_schema(ref_template=_REFERENCE)
    schemas.update(body.pop("$defs"))
    # A bare array leaves no place for a required option.
    body = body if call is calls.FIT else body["anyOf"][0]
    content: dict[str, Any] = {"application/json": {"schema": body, "examples": examples_for(call)}}
    operation["requestBody"] = {"required": True, "content": content}
    if call.options is None:
        return
    parts = {"file": {**_BINARY, "description": "A table of any format, gzipped or not."}}
    if call is calls.UPDATE:
        parts["model"] = {"type": "string", "description": "The model document, as JSON."}
    content["multipart/form-data"] = {
        "schema": {"type": "object", "properties": parts, "required": ["file"]}
    }
    for media_type, found in MEDIA_TYPES.items():
        content.setdefault(
            media_type, {"schema": {"type": "string"} if found in ("csv", "ndjson") else _BINARY}
        )
    content["text/csv"]["example"] = "x,y\n0,1.1\n1,2.8\n2,5.2\n3,6.9\n"
    fields = schemas[call.request.__name__]["properties"]
    operation["parameters"] = [_parameter(name, fields[name]) for name in call.options.model_fields]


def _parameter(name: str, field: dict[str, Any]) -> dict[str, Any]:
    shape = _QUERY_SHAPES.get(name) or field.get("anyOf", [field])[0]
    # Swagger UI sends a default as if it had been typed, which would clash with the body's value.
    shape = {
        key: value for key, value in shape.items() if key not in ("default", "description", "title")
    }
    return {"name": name, "in": "query", "description": field["description"], "schema": shape}
