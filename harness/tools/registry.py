"""The tools of a session: the six, and whatever is configured. What is not configured is never imported."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from harness.config.schema import Config
from harness.tools.base import Tool
from harness.tools.bash import BashTool
from harness.tools.edit import EditTool
from harness.tools.extras import missing_extra
from harness.tools.glob import GlobTool
from harness.tools.grep import GrepTool
from harness.tools.read import ReadTool
from harness.tools.write import WriteTool
from harness.workspace import Workspace

if TYPE_CHECKING:
    from harness.sandbox.runner import Sandbox


@contextmanager
def build_tools(
    workspace: Workspace, config: Config, sandbox: "Sandbox", notify: Callable[[str], None]
) -> Iterator[dict[str, Tool]]:
    tools = [ReadTool(), WriteTool(), EditTool(), BashTool(), GrepTool(), GlobTool()]
    tools += _requested(config)
    if config.tools:
        from harness.tools.custom import CommandTool

        tools += [CommandTool(name, settings, workspace) for name, settings in config.tools.items()]
    with ExitStack() as stack:
        if config.mcp and workspace.origin:
            notify("MCP servers are not started in a dry run.")
        elif config.mcp and (cure := missing_extra("mcp")):
            notify(f"MCP servers are not started. {cure}")
        elif config.mcp:
            from harness.tools.mcp import mcp_tools

            tools += stack.enter_context(mcp_tools(workspace, config, sandbox, notify))
        yield {tool.name: tool for tool in tools}


def _requested(config: Config) -> Iterator[Tool]:
    if "remember" in config.agent.tools:
        from harness.tools.remember import RememberTool

        yield RememberTool()
    if "web_search" in config.agent.tools:
        from harness.tools.web_search import WebSearchTool

        yield WebSearchTool(config.agent.searxng)
    if "web_fetch" in config.agent.tools:
        from harness.tools.web_fetch import WebFetchTool

        yield WebFetchTool()
