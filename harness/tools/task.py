"""task: hand a job to a subagent."""

from collections.abc import Callable

from harness.errors import ToolError
from harness.events import Json
from harness.tools.arguments import object_schema
from harness.tools.base import Tool, ToolContext, ToolResult


class TaskTool(Tool):
    name = "task"
    description = "Give a whole job to a subagent, which sees only the prompt and returns its answer"
    parameters = object_schema({"prompt": "string"})
    runs_in_dry_run = True  # its own calls are judged and recorded one by one

    def __init__(self, run: Callable[[str], str]) -> None:
        self._run = run

    def subject(self, args: Json) -> str:
        return str(args["prompt"])

    def run(self, args: Json, context: ToolContext) -> ToolResult:
        if not args["prompt"].strip():
            raise ToolError("The prompt is empty. Say what the subagent should do.")
        return ToolResult(self._run(args["prompt"]) or "The subagent gave no answer.")
