"""bash: run a command line in the sandbox."""

import math
import time
from collections.abc import Sequence

from harness.errors import ToolError
from harness.events import Json
from harness.programs import require_program
from harness.text import clip
from harness.tools.arguments import object_schema, refuse_placeholder
from harness.tools.base import Tool, ToolContext, ToolResult

DEFAULT_TIMEOUT = 120
_LONGEST_TIMEOUT = 3600
_LONGEST_ARGUMENT = 130_000  # Linux takes 128 KiB


class BashTool(Tool):
    name = "bash"
    description = "Run a shell command; timeout is in seconds"
    parameters = object_schema({"command": "string"}, {"timeout": "integer"})
    accepts = object_schema({"command": "string"}, {"timeout": "number"})
    changes_files = True
    runs_in_dry_run = True

    _bash = ""

    def subject(self, args: Json) -> str:
        return str(args["command"])

    def run(self, args: Json, context: ToolContext) -> ToolResult:
        if not args["command"].strip():
            raise ToolError("The command is empty. Give one, such as ls.")
        self._bash = self._bash or require_program("bash", context.workspace.real_root)
        timeout = min(max(0, args.get("timeout", 0)) or DEFAULT_TIMEOUT, _LONGEST_TIMEOUT)
        # -p also ignores BASH_ENV, exported functions, SHELLOPTS and CDPATH, so that what was judged is what runs.
        return run_command([self._bash, "--noprofile", "--norc", "-p", "-c", "--", args["command"]], timeout, context)


def run_command(argv: Sequence[str], timeout: float, context: ToolContext) -> ToolResult:
    """Runs `argv` in the sandbox, and words the outcome for the model."""
    for word in argv:
        if "\0" in word or len(word.encode()) > _LONGEST_ARGUMENT:
            raise ToolError("Not run: the command has a NUL character, or is over 130,000 bytes. Use write for files.")
        refuse_placeholder(word, context)
    started = time.monotonic()
    done = context.execute(argv, timeout)
    notes = list(done.notes)
    if done.timed_out:
        took = min(timeout, math.ceil(time.monotonic() - started))  # less, if the task's own time ran out
        notes.append(
            f"[Stopped: timed out after {took:g} s. Give a longer timeout, or start a server with & at the end.]"
        )
    elif done.exit_code:
        notes.append(f"[exit code {done.exit_code}]")
    room = max(200, context.limit - sum(len(note) + 1 for note in notes))
    output = clip(done.output.rstrip(), room, "For the rest, filter with grep, head or tail.")
    text = "\n".join(filter(None, [output, *notes])) or "[exit code 0, no output]"
    return ToolResult(text, ok=not (done.exit_code or done.timed_out))
