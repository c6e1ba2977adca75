"""A `[tools.NAME]` from agent.toml: a command whose arguments the model fills in, as argv entries only."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harness.config.schema import CustomTool
from harness.errors import ConfigError, ToolError
from harness.events import Json
from harness.tools.base import Tool, ToolContext, ToolResult
from harness.tools.bash import DEFAULT_TIMEOUT, run_command
from harness.tools.schemas import fit_schema, schema_fault
from harness.workspace import Workspace

_SLOT = re.compile(r"\{([\w-]+)\}")
# A program, and the option after which it takes code.
_TAKES_CODE = {r"(ba|da|z|k|fi|a)?sh|python[\d.]*": r"-[a-zA-Z]*c", r"node|perl|ruby": r"-[a-zA-Z]*[eEp]|--eval"}


class CommandTool(Tool):
    changes_files = True

    def __init__(self, name: str, settings: CustomTool, workspace: Workspace) -> None:
        self.name, self.description = name, settings.description
        self._command = anchored(settings.command, workspace)
        self._members = settings.parameters
        self.accepts = _schema(name, settings.parameters)
        self.parameters = fit_schema(self.accepts)
        self._refuse_code_slots()

    def subject(self, args: Json) -> str:
        return shlex.join(self._argv(args))

    def run(self, args: Json, context: ToolContext) -> ToolResult:
        return run_command(self._argv(args), DEFAULT_TIMEOUT, context)

    def _slots(self, entry: str) -> list[str]:
        return [name for name in _SLOT.findall(entry) if name in self._members]

    def _refuse_code_slots(self) -> None:
        for index, entry in enumerate(self._command):
            is_code = index == 0 or any(
                re.fullmatch(program, os.path.basename(earlier)) and re.fullmatch(option, self._command[index - 1])
                for program, option in _TAKES_CODE.items()
                for earlier in self._command[:index]
            )
            if is_code and (slots := self._slots(entry)):
                raise ConfigError(
                    f"tools.{self.name}: {{{slots[0]}}} would be run as code. Pass it as an argument, as in "
                    f'command = ["sh", "-c", \'echo "$1"\', "sh", "{{{slots[0]}}}"].'
                )

    def _argv(self, args: Json) -> list[str]:
        values = {name: member["default"] for name, member in self._members.items() if "default" in member} | args
        argv: list[str] = []
        for index, entry in enumerate(self._command):
            for word in self._filled(entry, values):
                if word.startswith("-") and not entry.startswith("-") and "--" not in self._command[:index]:
                    self._refuse_option(self._slots(entry)[0], values)
                argv.append(word)
        return argv

    def _filled(self, entry: str, values: Json) -> Iterator[str]:
        """Nothing if a value was left out, and one entry for each item if the whole entry is a list."""
        slots = self._slots(entry)
        if any(name not in values for name in slots):
            return
        if slots and entry == f"{{{slots[0]}}}" and isinstance(values[slots[0]], list):
            yield from map(_spelled, values[slots[0]])
        else:
            yield _SLOT.sub(lambda slot: _spelled(values[slot[1]]) if slot[1] in slots else slot[0], entry)

    def _refuse_option(self, name: str, values: Json) -> None:
        member, value = self._members[name], values[name]
        if not (isinstance(value, int | float) or value in [*member.get("enum", ()), member.get("default")]):
            raise ToolError(f"Not run: {name} starts with -, so it would be taken for an option. Give a plain value.")


def _schema(tool: str, members: Mapping[str, Json]) -> Json:
    """In agent.toml each parameter says whether it is required, and is a string unless it names a type."""
    properties, required = {}, []
    for name, member in members.items():
        properties[name] = schema = {"type": "string", **member}
        says_required = isinstance(schema.get("required"), bool)  # else it may list an object's required members
        if schema.pop("required") if says_required else "default" not in schema:
            required.append(name)
        if fault := schema_fault(schema):
            raise ConfigError(f"tools.{tool}.parameters.{name}: {fault}. Correct it in agent.toml.")
    return {"type": "object", "properties": properties, "required": required}


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def anchored(command: Sequence[str], workspace: Workspace) -> list[str]:
    """`command` as it is meant wherever the user started: the files that it names are relative to the root."""
    if workspace.cwd == workspace.root:
        return list(command)
    paths = [(entry, os.path.join(workspace.root, entry)) for entry in command]
    return [path if set(entry) & set("./") and os.path.isfile(path) else entry for entry, path in paths]
