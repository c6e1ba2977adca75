"""JSON Schemas that a server holds a reply to. They use only keywords that Ollama's grammar is known to survive."""

from collections.abc import Iterable, Mapping

from harness.events import Json
from harness.tools.base import Tool

# Their arguments stand beside the name, which saves tokens. Other tools' schemas are never passed on.
FLAT = ("read", "write", "edit", "bash", "grep", "glob")
STRING = {"type": "string"}


def record(required: Json, optional: Json | None = None) -> Json:
    properties = required | (optional or {})
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


ANSWER = record({"answer": STRING})


def one_of(values: Iterable[str]) -> Json:
    """Any string if there are none, since an empty enum yields invalid JSON."""
    choices = list(dict.fromkeys(values))
    return {"enum": choices} if choices else STRING


def call_of(tool: Tool) -> Json:
    name = {"tool": {"const": tool.name}}
    if tool.name not in FLAT:
        return record(name | {"arguments": {"type": "object"}})
    properties = {key: value for key, value in tool.parameters["properties"].items() if key != "hash"}
    required = {key: properties.pop(key) for key in tool.parameters.get("required", ())}
    return record(name | required, properties)


def any_step(tools: Mapping[str, Tool]) -> Json:
    return {"anyOf": [*map(call_of, tools.values()), ANSWER]}
