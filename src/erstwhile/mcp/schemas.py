"""Flat JSON schemas. Some client or other breaks on each of `$ref`, unions and null, and every word costs context."""

from typing import Any

from pydantic import BaseModel

_KEPT = ("type", "enum", "description", "required")


def flat_schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema()
    flat = _flatten(schema, schema.get("$defs", {}))
    flat.pop("description", None)
    return flat


def _flatten(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in schema:
        target = definitions[schema["$ref"].rpartition("/")[2]]
        schema = {name: value for name, value in target.items() if name != "description"}
    if "anyOf" in schema:
        (only,) = (option for option in schema["anyOf"] if option["type"] != "null")
        schema = only | schema
    flat = {name: schema[name] for name in _KEPT if name in schema}
    if "const" in schema:
        flat["enum"] = [schema["const"]]
    if "items" in schema:
        flat["items"] = _flatten(schema["items"], definitions)
    if "properties" in schema:
        flat["properties"] = {name: _flatten(part, definitions) for name, part in schema["properties"].items()}
    return flat
