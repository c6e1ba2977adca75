"""A typed Python function as a tool. It runs in the caller's process: the rules judge it, but no sandbox holds it."""

import inspect
import json
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal

from harness.config.rules import is_built_in_tool
from harness.errors import HarnessError, ToolError, UsageError
from harness.events import Json
from harness.tools.arguments import refuse_placeholder
from harness.tools.base import Tool, ToolContext, ToolResult
from harness.tools.schemas import fit_schema

_KINDS: dict[Any, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    Sequence: "array",
    dict: "object",
    Mapping: "object",
    type(None): "null",
}


class FunctionTool(Tool):
    changes_files = True

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self.name = getattr(function, "__name__", "")
        if not self.name.isidentifier() or inspect.iscoroutinefunction(function):
            raise UsageError(f"{function!r} cannot be a tool. Use a named function that is not async.")
        if is_built_in_tool(self.name):  # The rules would take it for that one.
            raise UsageError(f"There is already a tool named {self.name}. Give yours another name.")
        self.description = " ".join((inspect.getdoc(function) or self.name).split("\n\n")[0].split())
        try:
            hints = typing.get_type_hints(function, include_extras=True)
        except NameError as error:
            raise UsageError(f"The tool {self.name} has a type hint that cannot be read: {error}.") from None
        properties, required = {}, []
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise UsageError(f"The tool {self.name} must take {name} by name. Give it plain, named parameters.")
            properties[name] = _schema(hints.get(name), f"{self.name}({name})")
            if parameter.default is parameter.empty:
                required.append(name)
            elif isinstance(parameter.default, str | int | float):
                properties[name]["default"] = parameter.default
        self.accepts = {"type": "object", "properties": properties, "required": required}
        self.parameters = fit_schema(self.accepts)

    def subject(self, args: Json) -> str:
        return json.dumps(args, ensure_ascii=False)

    def run(self, args: Json, context: ToolContext) -> ToolResult:
        refuse_placeholder(self.subject(args), context)
        try:
            value = self._function(**args)
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        except HarnessError:
            raise
        except Exception as error:
            raise ToolError(f"{self.name} failed: {type(error).__name__}: {error}") from error
        return ToolResult("Done." if value is None else text)


def _schema(hint: Any, where: str) -> Json:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is Annotated:
        notes = [note for note in arguments[1:] if isinstance(note, str)]
        return _schema(arguments[0], where) | ({"description": " ".join(notes)} if notes else {})
    if origin is Literal:
        return _schema(type(arguments[0]), where) | {"enum": list(arguments)}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [_schema(choice, where) for choice in arguments]}
    if origin is Any:
        return {}
    if origin not in _KINDS:
        raise UsageError(f"The tool parameter {where} needs a type: str, int, float, bool, list, dict or Literal.")
    items = {"items": _schema(arguments[0], where)} if _KINDS[origin] == "array" and arguments else {}
    return {"type": _KINDS[origin], **items}
