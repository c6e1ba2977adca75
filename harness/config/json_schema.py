"""The JSON Schema of agent.toml. `harness policy schema` prints it."""

from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from harness.config.schema import Document

Schema = dict[str, Any]
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}


@cache
def document_schema() -> Schema:
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "agent.toml"}
    return {**head, "description": Document.__doc__, **_table(Document)}


def _table(kind: Any) -> Schema:
    properties, required = {}, []
    for field in fields(kind):
        inner, description, *keywords = get_args(field.type)
        properties[field.name] = {"description": description, **_schema(inner), **dict(*keywords)}
        if field.default is MISSING and field.default_factory is MISSING:
            required.append(field.name)
        elif isinstance(field.default, str | int | float):
            properties[field.name]["default"] = field.default
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**schema, "required": required} if required else schema


def _schema(kind: Any) -> Schema:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    if origin is Literal:
        return {"type": "string", "enum": arguments}
    if origin is tuple:
        return {"type": "array", "items": _schema(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": arguments[1] is Any or _schema(arguments[1])}
    if origin is UnionType:
        options = [_schema(option) for option in arguments if option is not NoneType]
        return options[0] if len(options) == 1 else {"type": [option["type"] for option in options]}
    if is_dataclass(kind):
        return _table(kind)
    assert issubclass(kind, Enum)
    return {"type": "string", "enum": list(kind)}
