"""The OpenAPI schema, made from the same models that validate requests."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from app.api.examples import EXAMPLES
from app.api.problems import KINDS, MEDIA_TYPE
from app.schemas.data import Cell, Pair
from app.schemas.reply import Problem
from app.schemas.request import FitOptions, FitRequest

_REFERENCE = "#/components/schemas/{model}"
_FitBody = FitRequest | list[Pair] | list[dict[str, Cell]]
# In a query string these can only be flat.
_QUERY_SHAPES: dict[str, dict[str, Any]] = {
    "weights": {"type": "string"},
    "predict_at": {"type": "array", "items": {"type": "string"}},
    "solve_for": {"type": "array", "items": {"type": "number"}},
    "new_weights": {"type": "array", "items": {"type": "number"}},
}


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


FIT: dict[str, Any] = {
    "tags": ["fits"],
    "operation_id": "fit",
    "summary": "Fit a linear model",
    "description": (
        "Send the data in one form, with any options beside it. Options may go in the query string "
        "instead, but not in both places. A bare array is `rows` or `points`."
    ),
    "response_description": "The fit.",
    "responses": problems(400, 413, 415, 422),
}


def install(app: FastAPI) -> None:
    """The schema is built when it is first asked for, which keeps the start quick."""
    generate = app.openapi

    def completed() -> dict[str, Any]:
        schema = generate()
        if "Problem" not in schema["components"]["schemas"]:
            _complete(schema)
        return schema

    app.openapi = completed  # type: ignore[method-assign]


def _complete(schema: dict[str, Any]) -> None:
    components = schema["components"]["schemas"]
    body = TypeAdapter(_FitBody).json_schema(ref_template=_REFERENCE)
    components.update(body.pop("$defs"), Problem=TypeAdapter(Problem).json_schema())
    operation = schema["paths"]["/v1/fit"]["post"]
    operation["requestBody"] = {
        "required": True,
        "content": {"application/json": {"schema": body, "examples": EXAMPLES}},
    }
    fields = components["FitRequest"]["properties"]
    operation["parameters"] = [_parameter(name, fields[name]) for name in FitOptions.model_fields]


def _parameter(name: str, field: dict[str, Any]) -> dict[str, Any]:
    shape = _QUERY_SHAPES.get(name) or field.get("anyOf", [field])[0]
    # Swagger UI sends a default as if it had been typed, which would clash with the body's value.
    shape = {
        key: value for key, value in shape.items() if key not in ("default", "description", "title")
    }
    return {"name": name, "in": "query", "description": field["description"], "schema": shape}
