"""The tools of a session: the six, and whatever is configured. What is not configured is never imported."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from harness.config.schema import Config
from harness.tools.base import Tool
from harness.tools.bash import BashTool
from harness.tools.edit import EditTool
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
    yield {tool.name: tool for tool in tools}
