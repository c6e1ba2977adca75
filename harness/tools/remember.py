"""remember: keep a fact about this workspace for later conversations."""

import re
from contextlib import closing

from harness.errors import ToolError
from harness.events import Json
from harness.redact.values import ISSUED_TOKEN
from harness.store.memory import Memory
from harness.tools.arguments import object_schema
from harness.tools.base import Tool, ToolContext, ToolResult

# For secrets that no denied file or variable has taught the redactor, such as one that the user typed.
_LOOKS_SECRET = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY|://[^/\s:@]*:[^\s/@$<{]+@"
    rf"|{ISSUED_TOKEN.pattern}"
    r"|(?i:passw(?:or)?d|passphrase|secret|token|api[ _-]?key)\w*(?: is | ?[:=] ?)[\"'`]?"
    r"(?![$/~.]|[A-Z_\d]+\b)(?=[^\s/]*\d)[^\s/]{6,}"
)


class RememberTool(Tool):
    name = "remember"
    description = "Keep one short fact about this project for later conversations"
    parameters = object_schema({"fact": "string"})

    def subject(self, args: Json) -> str:
        return str(args["fact"])

    def preview(self, args: Json, context: ToolContext) -> str:
        fact = args["fact"]
        if context.redactor.holds_placeholder(context.redactor.redact(fact)) or _LOOKS_SECRET.search(fact):
            raise ToolError("Not stored: the fact holds a secret. Say where the secret is kept, not what it is.")
        return ""

    def run(self, args: Json, context: ToolContext) -> ToolResult:
        self.preview(args, context)
        with closing(Memory(context.workspace)) as memory:
            memory.add(args["fact"])
        return ToolResult("Remembered.")
