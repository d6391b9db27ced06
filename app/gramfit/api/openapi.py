"""The OpenAPI schema, made from the same models that validate requests.

It is then made plain enough for client generators, which stumble on much that is valid.
"""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI

from gramfit.api.examples import examples_for
from gramfit.api.problems import MEDIA_TYPE
from gramfit.media import MEDIA_TYPES
from gramfit.schemas.problem import KINDS
from gramfit.service import calls

Schema = dict[str, Any]

BINARY = {"type": "string", "format": "binary"}
_REFERENCE = "#/components/schemas/{model}"
_TEXT, _TEXTS = {"type": "string"}, {"type": "array", "items": {"type": "string"}}
# In a query string these can only be flat.
_QUERY_SHAPES: dict[str, Schema] = {
    **dict.fromkeys(
        ("weights", "window", "folds", "start", "bounds", "model", "models", "column_types"), _TEXT
    ),
    **dict.fromkeys(("predict_at", "solve_for", "new_weights", "na_values", "tests"), _TEXTS),
}
_BEARER = {"type": "http", "scheme": "bearer", "description": "Needed if GRAMFIT_API_KEYS is set."}
_FORMATS = {"number": "double", "integer": "int64"}


def problems(*statuses: int) -> dict[int | str, Schema]:
    """Describe the refusals of some statuses."""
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


def install(app: FastAPI, calls_by_path: Mapping[str, calls.Call], keys_needed: bool) -> None:
    """Complete the schema when it is first asked for, which keeps the start quick."""
    generate = app.openapi

    def completed() -> Schema:
        schema = generate()
        schemas, schemes = (
            schema["components"]["schemas"],
            schema["components"].setdefault("securitySchemes", {}),
        )
        if "key" not in schemes:
            schemes["key"] = _BEARER
            _add_update_reply(schema)
            replies = set(schemas)
            for call in calls_by_path.values():
                request = call.request.model_json_schema(ref_template=_REFERENCE)
                schemas.update(
                    {**request.pop("$defs", {}), call.request.__name__: request, **schemas}
                )
            for name in schemas:
                schemas[name] = _plain_object(schemas[name], name in replies)
            for path, call in calls_by_path.items():
                operation = schema["paths"][path]["post"]
                operation["security"] = [{"key": []}] + [{}] * (not keys_needed)
                _describe_request(operation, call, schemas)
        return schema

    app.openapi = completed  # type: ignore[method-assign]


def _add_update_reply(schema: Schema) -> None:
    """One object with optional fields, where a union would be awkward in most languages."""
    schemas = schema["components"]["schemas"]
    fields = {**schemas["FitReply"]["properties"], **schemas["GroupsReply"]["properties"]}
    text = "A fit's reply or, for `models`, only `groups`."
    schemas["UpdateReply"] = {
        "title": "UpdateReply",
        "description": text,
        "type": "object",
        "properties": fields,
    }
    content = schema["paths"][calls.UPDATE.path]["post"]["responses"]["200"]["content"]
    content[calls.JSON]["schema"] = {"$ref": _REFERENCE.format(model="UpdateReply")}


def _plain_object(schema: Schema, is_reply: bool) -> Schema:
    if "properties" not in schema:
        return _plain(schema, is_reply)
    fields = {name: _plain(field, is_reply) for name, field in schema["properties"].items()}
    # A reply may gain fields, and a library may leave out a null when it sends a model back.
    required = [name for name in schema.get("required", ()) if not _is_nullable(fields[name])]
    kept: Schema = {key: schema[key] for key in ("title", "description", "type") if key in schema}
    if is_reply:
        # Unless this is spelt out, Go and Java clients refuse a field that they do not know.
        kept["additionalProperties"] = True
    return {**kept, "properties": fields, **({"required": required} if required else {})}


def _plain(schema: Schema, is_reply: bool, is_item: bool = False) -> Schema:
    schema = {key: value for key, value in schema.items() if key != "title"}
    notes = [schema.pop("description")] if "description" in schema else []
    # A client would send a default as if it had been asked for, and so overrule a saved model's.
    if (default := schema.pop("default", None)) not in (None, []):
        notes.append(f"By default `{json.dumps(default)}`.")
    if "anyOf" in schema:
        # A null option only means the default, so it need not be offered.
        choices = [_plain(choice, is_reply) for choice in schema["anyOf"]]
        schema = _united(choices, keep_null=is_reply or is_item)
        notes += [schema.pop("description")] if "description" in schema else []
    values = (
        [schema.pop("const")] if "const" in schema else schema.pop("enum", []) if is_reply else []
    )
    if values:  # a later release may have more
        notes.append(f"At present: {', '.join(f'`{value}`' for value in values)}.")
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = _plain(schema[key], is_reply, is_item=True)
    if isinstance(kind := schema.get("type"), str) and kind in _FORMATS:
        schema["format"] = _FORMATS[kind]
        # Some generators cannot hold bounds that are so large.
        schema = {
            key: v for key, v in schema.items() if not (isinstance(v, int | float) and v > 2**31)
        }
    return {**schema, "description": " ".join(notes)} if notes else schema


def _united(choices: list[Schema], keep_null: bool) -> Schema:
    """One shape for several."""
    nullable = {"type": "null"} in choices
    choices = [choice for choice in choices if choice != {"type": "null"}]
    kinds = {str(choice.get("type")) for choice in choices}
    if len(choices) == 1:
        [shape] = choices
    elif kinds == {"integer", "number"}:
        shape = {"type": "number", "format": "double"}
    elif kinds == {"array"}:
        shape = {"type": "array", "items": {}}
    else:
        return {}
    # A Java client sends an empty list or map for one that was not set, unless it may be null.
    if not (nullable and (keep_null or shape.get("type") in ("array", "object"))):
        return shape
    return (
        {**shape, "type": [shape["type"], "null"]}
        if "type" in shape
        else {"anyOf": [shape, {"type": "null"}]}
    )


def _is_nullable(field: Schema) -> bool:
    return "anyOf" in field or isinstance(field.get("type"), list)


def _describe_request(operation: Schema, call: calls.Call, schemas: Schema) -> None:
    body = {"$ref": _REFERENCE.format(model=call.request.__name__)}
    content: Schema = {calls.JSON: {"schema": body, "examples": examples_for(call)}}
    operation["requestBody"] = {"required": True, "content": content}
    if call.columns is None:
        return
    parts = {"file": {**BINARY, "description": "A table of any format, gzipped or not."}}
    for name in {"model", "models"}.intersection(call.options.model_fields):
        parts[name] = {**_TEXT, "description": "As in a JSON body, written as JSON."}
    form = {"type": "object", "properties": dict(sorted(parts.items())), "required": ["file"]}
    content["multipart/form-data"] = {"schema": form}
    for media_type, found in MEDIA_TYPES.items():
        content.setdefault(media_type, {"schema": _TEXT if found in ("csv", "ndjson") else BINARY})
    fields = schemas[call.request.__name__]["properties"]
    operation["parameters"] = [_parameter(name, fields[name]) for name in call.options.model_fields]


def _parameter(name: str, field: Schema) -> Schema:
    shape = _QUERY_SHAPES.get(name) or {key: v for key, v in field.items() if key != "description"}
    if isinstance(shape.get("type"), list):  # a query string has no null
        shape["type"] = shape["type"][0]
    return {"name": name, "in": "query", "description": field["description"], "schema": shape}
