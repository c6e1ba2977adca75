"""A call's arguments, checked against the tool's JSON Schema. Small models' slips of type are put right."""

import json
import math
import operator
import re
from collections.abc import Callable
from typing import Any

from harness.errors import ToolError
from harness.events import Json
from harness.text import clip
from harness.tools.base import Tool, ToolContext

# Models trained on other agents add these; they never change what a call does.
_COMMENTARY = {"description", "explanation", "reason", "justification"}
TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
# keyword: the types that it bounds, the test, and how to say it
BOUNDS: dict[str, tuple[tuple[type, ...], Callable[[Any, Any], object], str]] = {
    "minimum": ((int, float), operator.ge, "be at least"),
    "maximum": ((int, float), operator.le, "be at most"),
    "exclusiveMinimum": ((int, float), operator.gt, "be more than"),
    "exclusiveMaximum": ((int, float), operator.lt, "be less than"),
    "minLength": ((str,), lambda value, bound: len(value) >= bound, "have a length of at least"),
    "maxLength": ((str,), lambda value, bound: len(value) <= bound, "have a length of at most"),
    "minItems": ((list,), lambda value, bound: len(value) >= bound, "have a length of at least"),
    "maxItems": ((list,), lambda value, bound: len(value) <= bound, "have a length of at most"),
    "pattern": ((str,), lambda value, bound: re.search(bound, value), "match"),
    "enum": ((object,), lambda value, bound: value in bound, "be one of"),
    "const": ((object,), operator.eq, "be"),
}


def object_schema(required: dict[str, str], optional: dict[str, str] | None = None) -> Json:
    """The parameters of a built-in tool, from each one's name and type."""
    properties = {name: {"type": kind} for name, kind in (required | (optional or {})).items()}
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def check_arguments(tool: Tool, arguments: object) -> Json:
    """`arguments` as `tool.run` expects them. Raises ToolError with the right form of the call."""
    schema = tool.accepts or tool.parameters
    try:
        given = _typed(arguments or {}, ["object"], "the arguments")
        if not schema.get("additionalProperties"):
            given = _without_strays(given, schema, tool)
        return _members(given, schema, "")
    except ToolError as error:
        listed = tool.parameters.get("properties", {})
        names = (name if name in schema.get("required", ()) else f"{name}?" for name in listed)
        raise ToolError(f"Not run: {error}. Call {tool.name}({', '.join(names)}).") from None


def refuse_placeholder(text: str, context: ToolContext) -> None:
    """Whatever gets a placeholder may store it over the secret that it stands for."""
    if context.redactor.holds_placeholder(text):
        raise ToolError("Not run: [redacted:...] hides a secret and is not its value. Leave that value alone.")


def _without_strays(given: Json, schema: Json, tool: Tool) -> Json:
    """A stray argument to a search does no harm, while ignoring `append` or `cwd` would do the wrong thing."""
    known, only_looks = schema.get("properties", {}), tool.runs_in_dry_run and not tool.changes_files
    for name, value in given.items():
        if value and name not in known and name not in _COMMENTARY and not only_looks:
            raise ToolError(f"there is no argument {clip(name, 100)}")
    return {name: value for name, value in given.items() if name in known}


def _checked(value: Any, schema: Json, name: str) -> Any:
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return _any_of(value, choices, name)
    if kinds := schema.get("type"):
        value = _typed(value, [kinds] if isinstance(kinds, str) else kinds, name)
    for keyword in schema.keys() & BOUNDS.keys():
        bounded, holds, words = BOUNDS[keyword]
        if isinstance(value, bounded) and not holds(value, schema[keyword]):
            raise ToolError(f"{name} must {words} {json.dumps(schema[keyword], ensure_ascii=False)}")
    if isinstance(value, dict):
        return _members(value, schema, f"{name}.")
    if isinstance(value, list):
        return [_checked(item, schema.get("items", {}), f"each of {name}") for item in value]
    if isinstance(value, str) and not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise ToolError(f"{name} holds half of a \\u escape pair; send the character itself")
    return value


def _any_of(value: Any, choices: list[Json], name: str) -> Any:
    faults = []
    # A choice that takes the value as it is goes before one that would convert it.
    for choice in sorted(choices, key=lambda choice: type(value) not in TYPES.get(str(choice.get("type")), ())):
        try:
            return _checked(value, choice, name)
        except ToolError as error:
            faults.append(str(error))
    raise ToolError(", or ".join(faults))


def _members(given: Json, schema: Json, prefix: str) -> Json:
    properties, required = schema.get("properties", {}), schema.get("required", ())
    members = {}
    for name, value in given.items():
        member = properties.get(name, {})
        if name not in properties and schema.get("additionalProperties") is False:
            raise ToolError(f"there is no argument {prefix}{name}")
        blank = value is None or (value == "" and member.get("type", "string") != "string")
        if name in required or name not in properties or not blank:
            members[name] = _checked(value, member, prefix + name)
    if missing := [prefix + name for name in required if name not in members]:
        raise ToolError(f"missing {' and '.join(missing)}")
    return members


def _typed(value: Any, kinds: list[str], name: str) -> Any:
    types = [python_type for kind in kinds for python_type in TYPES.get(kind, ())]
    if isinstance(value, str) and str not in types:
        value = _decoded(value, types)
    if isinstance(value, float) and value.is_integer() and int in types and float not in types:
        value = int(value)
    if type(value) in types and not (isinstance(value, float) and not math.isfinite(value)):
        return value
    if str in types and type(value) in (int, float, bool):
        return json.dumps(value)
    if bool in types and value in (0, 1):
        return bool(value)
    if list in types and value is not None:
        return [value]
    raise ToolError(f"{name} must be of type {' or '.join(kinds)}")


def _decoded(text: str, types: list[type]) -> Any:
    try:
        value = json.loads(text.lower() if bool in types and len(text) < 8 else text)
    except (ValueError, RecursionError):
        return text
    return text if types == [list] and not isinstance(value, list) else value
