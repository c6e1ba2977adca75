"""One config file, read and checked."""

import re
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness import __version__
from harness.config.json_schema import document_schema
from harness.config.lines import KeyPath, Lines
from harness.config.rules import is_built_in_tool, parse_rule
from harness.config.schema import Case, CustomTool, Grant, McpServer, Rule
from harness.config.spelling import advice, nearest
from harness.config.validate import Fault, validate
from harness.effects import Decision
from harness.errors import ConfigError

SIZE_LIMIT = 10_000_000
_JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_NAME = r"[A-Za-z0-9][\w-]*"


@dataclass(frozen=True)
class Layer:
    """`model` and `agent` hold only the keys that the file sets."""

    file: str = ""
    text: str = ""
    model: dict[str, Any] = field(default_factory=dict)
    agent: dict[str, Any] = field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    sandbox_enabled: bool | None = None
    grants: tuple[Grant, ...] = ()
    tools: dict[str, CustomTool] = field(default_factory=dict)
    mcp: dict[str, McpServer] = field(default_factory=dict)
    cases: tuple[Case, ...] = ()
    lines: Lines = field(default_factory=lambda: Lines(""), compare=False)

    def source(self, *path: str | int) -> str:
        return f"{self.file}:{self.lines.of(path)}"


def read_text(path: Path) -> str:
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise ConfigError(f"{path} {problem}. Check the path.")
    try:
        with path.open("rb") as stream:
            return decode(stream.read(SIZE_LIMIT + 1), str(path))
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None


def decode(data: bytes, file: str) -> str:
    if len(data) > SIZE_LIMIT:
        raise ConfigError(f"{file} is larger than {SIZE_LIMIT:,} bytes. Check that it is the right file.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{file}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def read_layer(path: Path, file: str | None = None) -> Layer:
    return parse_layer(read_text(path), file or str(path))


def parse_layer(text: str, file: str) -> Layer:
    try:
        parsed = tomllib.loads(text)
        lines = Lines(text)
    except (ValueError, RecursionError) as error:
        from harness.config.syntax import explain

        raise ConfigError(explain(error, text, file)) from None
    try:
        _check_version(parsed)
        layer = _layer(validate(parsed, document_schema()), file, text, lines)
    except Fault as fault:
        raise ConfigError(f"{file}:{lines.of(fault.path)}: {fault}") from None
    _check_server_names(layer)
    return layer


def _layer(document: dict[str, Any], file: str, text: str, lines: Lines) -> Layer:
    agent, sandbox = document.get("agent", {}), document.get("sandbox", {})
    _check_url(agent.get("searxng"), ("agent", "searxng"))
    return Layer(
        file=file,
        text=text,
        model=document.get("model", {}),
        agent=agent,
        rules=tuple(
            parse_rule(rule, Decision[name.upper()], file, lines.of(("permissions", name, index)))
            for name, rules in document.get("permissions", {}).items()
            for index, rule in enumerate(rules)
        ),
        sandbox_enabled=sandbox.get("enabled"),
        grants=tuple(_grant(table, ("sandbox", "grant", at)) for at, table in enumerate(sandbox.get("grant", ()))),
        tools={name: _tool(name, table) for name, table in document.get("tools", {}).items()},
        mcp={name: _server(name, table) for name, table in document.get("mcp", {}).items()},
        cases=tuple(_case(table, ("test", index)) for index, table in enumerate(document.get("test", ()))),
        lines=lines,
    )


def _check_version(parsed: dict[str, Any]) -> None:
    """Comes first, since a file for a later version may hold keys that this one does not know."""
    wanted = next((value for key, value in parsed.items() if key.strip().casefold() == "requires"), None)
    if wanted is None:
        return
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        satisfied = SpecifierSet(str(wanted)).contains(__version__, prereleases=True)
    except InvalidSpecifier:
        raise Fault(("requires",), f'requires must be a range of versions, such as ">={__version__}".') from None
    if not satisfied:
        raise Fault(("requires",), f"this file requires harness {wanted}, and this is {__version__}. Upgrade harness.")


def _grant(table: dict[str, Any], path: KeyPath) -> Grant:
    def pattern(tool: str, text: str, key: str) -> str:
        if re.match(rf"(?i){tool}\s*\(", text):
            raise Fault((*path, key), f"write {key} without {tool}(...) around it.")
        try:
            return parse_rule(f"{tool}({text})", Decision.ALLOW).pattern or "*"
        except ConfigError as error:
            raise Fault((*path, key), str(error)) from None

    net = tuple(pattern("Net", host, "net") for host in table.get("net", ()))
    return replace(Grant(**table), command=pattern("Bash", table["command"], "command"), net=net)


def _tool(name: str, table: dict[str, Any]) -> CustomTool:
    if is_built_in_tool(name) or not re.fullmatch(_NAME, name, re.ASCII):
        raise Fault(("tools", name), f'"{name}" cannot name a tool. Choose a new name of letters, digits, _ and -.')
    tool = CustomTool(**table)
    for parameter, schema in tool.parameters.items():
        kinds = schema.get("type", [])
        for kind in kinds if isinstance(kinds, list) else [kinds]:
            if kind not in _JSON_TYPES:
                problem = f'"{kind}" is not a JSON Schema type. {advice(str(kind), _JSON_TYPES)}'
                raise Fault(("tools", name, "parameters", parameter, "type"), problem)
    for used in re.findall(r"\{(\w+)\}", " ".join(tool.command)):
        # Braces that resemble no parameter are the program's own, as in awk.
        if used not in tool.parameters and (close := nearest(used, tool.parameters)):
            raise Fault(("tools", name, "command"), f'{name} has no parameter "{used}". Did you mean "{close}"?')
    return tool


def _server(name: str, table: dict[str, Any]) -> McpServer:
    if "__" in name or not re.fullmatch(_NAME, name, re.ASCII):
        raise Fault(("mcp", name), f'"{name}" cannot name a server. Use letters, digits, - and single _.')
    if "token_env" in table and "url" not in table:
        raise Fault(("mcp", name, "token_env"), "token_env goes with url. Give a command its variables by a grant.")
    if ("command" in table) == ("url" in table):
        raise Fault(("mcp", name), f'mcp.{name} needs either command = ["program"] or url = "...", and not both.')
    _check_url(table.get("url"), ("mcp", name, "url"))
    return McpServer(**table)


def _case(table: dict[str, Any], path: KeyPath) -> Case:
    case = Case(**table)
    if len(case.calls) != 1:
        raise Fault(path, "a [[test]] needs exactly one of bash, read, edit, net and tool.")
    return case


def _check_url(url: str | None, path: KeyPath) -> None:
    if url is not None and not re.match(r"(?i)https?://\S+$", url):
        raise Fault(path, f"{path[-1]} must be a URL that starts with http:// or https://.")


def _check_server_names(layer: Layer) -> None:
    """A rule may name another file's server, or another agent's, so only a near miss counts as a typo."""
    for rule in layer.rules if layer.mcp else ():
        server = rule.tool.split("__")[1] if rule.tool.startswith("mcp__") else "*"
        if "*" in server or server in layer.mcp:
            continue
        swapped = next((name for name in layer.mcp if sorted(name) == sorted(server)), None)
        if close := swapped or nearest(server, layer.mcp, cutoff=0.8):
            raise ConfigError(f'{rule.source}: there is no MCP server "{server}". Did you mean "{close}"?')
