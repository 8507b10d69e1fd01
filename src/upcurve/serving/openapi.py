"""The OpenAPI document, which shows the columns of the model that is being served."""

from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from upcurve.data.schema import Field, Schema
from upcurve.serving.answers import Answers, Description, Refusal
from upcurve.serving.examples import inputs_of

_REFERENCE = "#/components/schemas/{name}"
_EXAMPLES = {"number": 0, "category": "a value", "date": "2025-01-31", "text": "Some text"}


def document(app: FastAPI, schema: Schema) -> dict[str, Any]:
    found = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    _, ours = msgspec.json.schema_components(
        [Answers, Description, Refusal], ref_template=_REFERENCE
    )
    found["components"]["schemas"] |= ours | {"Rows": _rows(inputs_of(schema))}
    return found


def json_of(name: str, description: str) -> dict[str, Any]:
    schema = {"$ref": _REFERENCE.format(name=name)}
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _rows(inputs: list[Field]) -> dict[str, Any]:
    row = {
        "type": "object",
        "properties": {field.name: _value(field) for field in inputs},
        "required": [field.name for field in inputs],
    }
    rows = {"type": "array", "items": row, "minItems": 1}
    return {"type": "object", "properties": {"rows": rows}, "required": ["rows"]}


def _value(field: Field) -> dict[str, Any]:
    if field.kind in _EXAMPLES:
        types = {"number": ["number"], "category": ["string", "number", "boolean"]}
        return {
            "type": [*types.get(field.kind, ["string"]), "null"],
            "description": field.kind,
            "examples": [_EXAMPLES[field.kind]],
        }
    if field.kind == "vector":
        return {"type": "array", "description": f"{field.width:,} numbers"}
    if field.kind == "series":
        example = [[0] * len(field.units)] * 2
        return {"type": "array", "description": "a list for each step", "examples": [example]}
    return {
        "type": ["string", "array", "null"],
        "description": f"{field.kind}: a file's content in base64, or an array of numbers",
    }
