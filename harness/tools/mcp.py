"""The tools of the `[mcp.NAME]` servers in agent.toml."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from harness.config.schema import Config
from harness.effects import Decision, Use
from harness.errors import HarnessError, ToolError
from harness.events import Json
from harness.redact.values import is_secret_variable
from harness.tools.arguments import refuse_placeholder
from harness.tools.base import Tool, ToolContext, ToolResult
from harness.tools.custom import anchored
from harness.tools.schemas import fit_schema
from harness.workspace import Workspace

if TYPE_CHECKING:
    from harness.sandbox.runner import Sandbox

_LONGEST_DESCRIPTION = 1000


class _Server:
    def __init__(self, name: str, workspace: Workspace, config: Config, sandbox: "Sandbox") -> None:
        self.name, self.settings = name, config.mcp[name]
        self._workspace, self._sandbox = workspace, sandbox
        self._access = sandbox.policy.grant_for([Use(f"mcp__{name}")])
        self._confined = config.sandbox.enabled and not (self.settings.url or self._access.outside)
        if self._confined and not sandbox.confined:
            raise HarnessError(f"It needs the sandbox, or a grant with outside = true. {sandbox.problem}")
        self._start()

    def call(self, tool: str, arguments: Json) -> Any:
        # A process's view of the files is fixed when it starts.
        if self.connection.is_lost or not self._denied_files() <= self._hidden:
            self.close()
            self._start()
        return self.connection.call(tool, arguments)

    def review(self) -> Sequence[str]:
        """Have the sandbox set aside what the server may not have made. That also stops the server."""
        notes = self._sandbox.review() if self._confined else ()
        self.connection.is_lost |= bool(notes)
        return notes

    def close(self) -> None:
        self.connection.close()

    def _start(self) -> None:
        from harness.tools.mcp_connection import Command, Connection, Endpoint

        hidden = self._denied_files()
        if url := self.settings.url:
            from harness.tools.web import destination

            reach = destination(url)
            if self._sandbox.policy.net(reach.host, reach.port) == Decision.DENY:
                raise HarnessError(f"A Net rule denies {reach.host}. Remove the rule or the server.")
            self.connection = Connection(self.name, Endpoint(url, _authorization(self.settings.token_env)))
        else:
            argv, env = self._sandbox.server_command(anchored(self.settings.command, self._workspace), self._access)
            self.connection = Connection(self.name, Command(argv, env, self._workspace.cwd))
        self._hidden = hidden

    def _denied_files(self) -> set[tuple[str, int, int]]:
        """Each as it is now, since a file that an editor replaces loses its mask."""
        found = set()
        for path in self._sandbox.denied_files() if self._confined else ():
            with suppress(OSError):
                status = os.lstat(path)
                found.add((path, status.st_ino, status.st_ctime_ns))
        return found


class McpTool(Tool):
    def __init__(self, server: _Server, listed: Any) -> None:
        self._server, self._remote_name = server, listed.name
        self.name = f"mcp__{server.name}__{re.sub(r'[^A-Za-z0-9_-]', '_', listed.name)}"
        self.description = " ".join((listed.description or listed.name).split())[:_LONGEST_DESCRIPTION]
        self.parameters = fit_schema(listed.input_schema)
        self.changes_files = not server.settings.url

    def subject(self, args: Json) -> str:
        return json.dumps(args, ensure_ascii=False)

    def run(self, args: Json, context: ToolContext) -> ToolResult:
        refuse_placeholder(self.subject(args), context)
        # Before too, or what the user has just made would be blamed on the server.
        earlier = self._server.review()
        try:
            result = self._result(args)
        except ToolError as error:
            result = ToolResult(str(error), ok=False)
        return replace(result, text="\n".join([*earlier, *self._server.review(), result.text]))

    def _result(self, args: Json) -> ToolResult:
        result = self._server.call(self._remote_name, args)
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
    servers: list[_Server] = []
    tools: list[Tool] = []
    with ExitStack() as stack:
        for name in config.mcp:
            try:
                if not sandbox.policy.tool_denied(f"mcp__{name}"):
                    servers.append(stack.enter_context(closing(_Server(name, workspace, config, sandbox))))
            except HarnessError as error:
                notify(f"The MCP server {name} was not started. {error}")
        for server in servers:
            try:
                tools += _tools_of(server, notify)
            except HarnessError as error:
                notify(f"{error} Going on without its tools.")
        yield tools
        for note in [note for server in servers for note in server.review()]:
            notify(note)


def _tools_of(server: _Server, notify: Callable[[str], None]) -> list[Tool]:
    tools: dict[str, Tool] = {}
    for listed in server.connection.listed_tools():
        try:
            tool = McpTool(server, listed)
        except (TypeError, AttributeError):
            notify(f"The tool {listed.name} of the MCP server {server.name} is left out: its schema is malformed.")
        else:
            tools.setdefault(tool.name, tool)
    return list(tools.values())


def _authorization(variable: str | None) -> dict[str, str]:
    if not variable:
        return {}
    token = os.environ.get(variable, "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise HarnessError(f"Its token_env, {variable}, is unset or is not ASCII. Export the token in that variable.")
    if not is_secret_variable(variable, token):
        raise HarnessError(f"Commands could read {variable}. Use a name that looks secret, such as {variable}_TOKEN.")
    return {"Authorization": f"Bearer {token}"}
