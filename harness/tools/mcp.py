"""The tools of the `[mcp.NAME]` servers in agent.toml."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from harness.config.schema import Config, McpServer
from harness.effects import Decision, Use
from harness.errors import HarnessError
from harness.events import Json
from harness.tools.arguments import refuse_placeholder
from harness.tools.base import Tool, ToolContext, ToolResult
from harness.tools.custom import anchored
from harness.tools.schemas import fit_schema
from harness.workspace import Workspace

if TYPE_CHECKING:
    from harness.sandbox.runner import Sandbox
    from harness.tools.mcp_connection import Command, Connection

_LONGEST_DESCRIPTION = 1000


class McpTool(Tool):
    def __init__(self, connection: "Connection", listed: Any) -> None:
        self._connection, self._remote_name = connection, listed.name
        self.name = f"mcp__{connection.name}__{re.sub(r'[^A-Za-z0-9_-]', '_', listed.name)}"
        self.description = " ".join((listed.description or listed.name).split())[:_LONGEST_DESCRIPTION]
        self.parameters = fit_schema(listed.input_schema)
        self.changes_files = connection.is_local

    def subject(self, args: Json) -> str:
        return json.dumps(args, ensure_ascii=False)

    def run(self, args: Json, context: ToolContext) -> ToolResult:
        refuse_placeholder(self.subject(args), context)
        result = self._connection.call(self._remote_name, args)
        text = "\n".join(map(_block_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        return ToolResult(text or "[no output]", ok=not result.is_error)


def _block_text(block: Any) -> str:
    holder = getattr(block, "resource", block)
    return str(getattr(holder, "text", None) or getattr(holder, "uri", None) or f"[{block.type}, not shown]")


@contextmanager
def mcp_tools(
    workspace: Workspace, config: Config, sandbox: "Sandbox", notify: Callable[[str], None]
) -> Iterator[list[Tool]]:
    """Starts the servers side by side. One that fails costs a notice, and the session goes on without it."""
    names = [name for name in config.mcp if not sandbox.policy.tool_denied(f"mcp__{name}")]
    tools: dict[str, Tool] = {}
    with ExitStack() as stack:
        connections = []
        for name in names:
            try:
                connection = _connect(name, _address(name, config.mcp[name], workspace, config, sandbox))
            except HarnessError as error:
                notify(f"The MCP server {name} was not started. {error}")
            else:
                connections.append(stack.enter_context(connection))
        for connection in connections:
            try:
                for listed in connection.listed_tools():
                    _add(connection, listed, tools, notify)
            except HarnessError as error:
                notify(f"{error} Going on without its tools.")
        yield list(tools.values())


def _add(connection: "Connection", listed: Any, tools: dict[str, Tool], notify: Callable[[str], None]) -> None:
    try:
        tool = McpTool(connection, listed)
    except (TypeError, AttributeError):
        notify(f"The tool {listed.name} of the MCP server {connection.name} is left out: its schema is malformed.")
    else:
        tools.setdefault(tool.name, tool)


def _connect(name: str, address: "str | Command") -> "Connection":
    try:
        from harness.tools.mcp_connection import Connection
    except ImportError:
        raise HarnessError("It needs harness's `mcp` extra. In the checkout, run: pip install '.[mcp]'") from None
    return Connection(name, address)


def _address(name: str, server: McpServer, workspace: Workspace, config: Config, sandbox: "Sandbox") -> "str | Command":
    if server.url:
        from harness.tools.web import destination

        reach = destination(server.url)
        if sandbox.policy.net(reach.host, reach.port) == Decision.DENY:
            raise HarnessError(f"A Net rule denies {reach.host}. Remove the rule or the server.")
        return server.url
    access = sandbox.policy.grant_for([Use(f"mcp__{name}")])
    if config.sandbox.enabled and not access.outside and not sandbox.confined:
        raise HarnessError(f"It needs the sandbox, or a grant with outside = true. {sandbox.problem}")
    argv, env = sandbox.server_command(anchored(server.command, workspace), access)
    return list(argv), dict(env), workspace.cwd
