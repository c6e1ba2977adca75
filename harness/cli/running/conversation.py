"""A conversation: each message is a /command or a task."""

import re
import sys
from collections.abc import Callable

from harness.cli.running.slash_commands import COMMANDS, Commands
from harness.events import End

_COMMAND = re.compile(r"/[a-zA-Z]+(?=\s|$)")  # so that "/etc/hosts is wrong" is a task
_HABITS = {"/": "/help", "/?": "/help", "exit": "/quit", "quit": "/quit"}


def converse(
    read: Callable[[], str | None], commands: Commands, run: Callable[[str], End], interrupt_ends: Callable[[], bool]
) -> int:
    """Until `read` gives None. Returns the exit code of the last task that did not end well."""
    code = 0
    while True:
        try:
            if (message := read()) is None:
                return code
            message = _HABITS.get(message.strip().lower(), message.strip())
            if found := _COMMAND.match(message):
                if not commands.run(found[0].lower(), message[found.end() :].strip()):
                    return code
            elif message:
                end = run(message)
                code = end.exit_code or code
                if end.status == "interrupted":
                    raise KeyboardInterrupt
        except KeyboardInterrupt:  # also a second Ctrl-C, which lands between the task and the prompt
            if interrupt_ends():
                raise


def is_script(text: str) -> bool:
    """Piped text is one task, unless it starts with a /command, or has one alone on a line, such as /quit."""
    text = text.lower()
    return text.split(maxsplit=1)[0] in COMMANDS or any(line.strip() in COMMANDS for line in text.split("\n"))


def read_plainly(status: str = "") -> str | None:
    """A message from a terminal that has no line editor. A backslash at the end of a line continues it."""
    print(f"\n{status}\n> " if status else "\n> ", end="", file=sys.stderr, flush=True)
    message = sys.stdin.readline()
    while message.endswith("\\\n"):
        message = message.removesuffix("\\\n") + "\n" + sys.stdin.readline()
    return message or None
