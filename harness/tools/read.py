"""read: a text file, with line numbers and its hash."""

from harness.events import Json
from harness.tools.arguments import object_schema
from harness.tools.base import ToolContext, ToolResult
from harness.tools.files import PathTool, explained, open_file, require_text
from harness.tools.pages import show_page
from harness.tools.search import missing


class ReadTool(PathTool):
    name = "read"
    description = "Read a file"
    parameters = object_schema({"path": "string"}, {"offset": "integer", "limit": "integer"})

    def run(self, args: Json, context: ToolContext) -> ToolResult:
        target = self.target(args, context)
        with explained(target):
            try:
                file = open_file(target, context)
            except FileNotFoundError:
                raise missing(target, context) from None
            with file:
                require_text(file, target)
                limit = max(0, args.get("limit", 0)) or None
                return ToolResult(show_page(file, target, context, offset=args.get("offset", 1), limit=limit))
