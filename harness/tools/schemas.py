"""Other people's JSON Schemas: checked, and rewritten in the few keywords that Ollama passes on to the model."""

import json
import re
from collections.abc import Iterator
from typing import Any

from harness.events import Json
from harness.tools.arguments import BOUNDS, TYPES

# Ollama drops these in silence, and some crash its constrained output, so they become words.
_DESCRIBED = (
    "default",
    "format",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "pattern",
)
_DEEPEST = 8
_MOST_NODES = 500  # references can multiply a small schema without end


def schema_fault(schema: Any) -> str:
    """What would keep a hand-written schema from being checked, if anything."""
    if not isinstance(schema, dict):
        return f"{schema!r} is not a table"
    kinds = schema.get("type", [])
    if unknown := [kind for kind in (kinds if isinstance(kinds, list) else [kinds]) if str(kind) not in TYPES]:
        return f"the type {unknown[0]!r} is not one of {', '.join(TYPES)}"
    keyword = ""
    try:
        for keyword in schema.keys() & BOUNDS.keys():
            bounded, holds, _ = BOUNDS[keyword]
            holds(bounded[0](), schema[keyword])
        keyword = "properties or anyOf"
        inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    except (TypeError, AttributeError, re.error) as error:
        return f"its {keyword} is not valid ({error})"
    return next(filter(None, map(schema_fault, [*inner, *([schema["items"]] if "items" in schema else [])])), "")


def fit_schema(schema: Json) -> Json:
    fitted = _fit(schema, schema, 0, iter(range(_MOST_NODES)))
    fitted.pop("description", None)
    return {"properties": {}} | fitted | {"type": "object"}


def _fit(node: Any, root: Json, depth: int, budget: Iterator[int]) -> Json:
    if not isinstance(node, dict) or depth > _DEEPEST or next(budget, None) is None:
        return {}
    node = _flattened(node, root)
    fitted = {
        key: node[key]
        for key, form in (("type", str | list), ("enum", list))
        if node.get(key) and isinstance(node[key], form)
    }
    if "const" in node:
        fitted["enum"] = [node["const"]]
    if choices := node.get("anyOf"):
        fitted["anyOf"] = [_fit(choice, root, depth + 1, budget) for choice in choices]
    if "items" in node:
        fitted["items"] = _fit(node["items"], root, depth + 1, budget)
    if isinstance(properties := node.get("properties"), dict):
        fitted["properties"] = {name: _fit(member, root, depth + 1, budget) for name, member in properties.items()}
        if isinstance(required := node.get("required"), list):
            fitted["required"] = [name for name in required if name in properties]
    if node.get("additionalProperties"):
        fitted["additionalProperties"] = True
    limits = [f"{key} {json.dumps(node[key], ensure_ascii=False)}" for key in _DESCRIBED if node.get(key) is not None]
    if words := list(filter(None, [node.get("description"), f"({', '.join(limits)})" if limits else ""])):
        fitted["description"] = " ".join(map(str, words))
    return fitted


def _flattened(node: Json, root: Json) -> Json:
    """`node` with its reference, its `allOf` and an `anyOf` that only adds null merged into it."""
    for _ in range(_DEEPEST):
        node = dict(node)
        parts = [_referred(node.pop("$ref"), root)] if "$ref" in node else []
        parts += node.pop("allOf", [])
        choices = [*node.pop("anyOf", []), *node.pop("oneOf", [])]
        if len(real := [choice for choice in choices if choice != {"type": "null"}]) == 1:
            parts += real
        elif choices:
            node["anyOf"] = real
        if not parts:
            break
        for part in filter(lambda part: isinstance(part, dict), parts):
            merged = {key: part[key] | node[key] for key in {"properties"} & part.keys() & node.keys()}
            node = part | node | merged | {"required": [*part.get("required", []), *node.get("required", [])]}
    return node


def _referred(reference: str, root: Json) -> Any:
    node: Any = root if reference.startswith("#") else {}
    for name in reference.split("/")[1:]:
        node = node.get(name.replace("~1", "/").replace("~0", "~"), {}) if isinstance(node, dict) else {}
    return node
