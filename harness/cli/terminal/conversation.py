"""A conversation: each message is a /command or a task."""

import re
import sys
from collections.abc import Callable, Iterator

from harness.cli.terminal.commands import COMMANDS, Commands
from harness.events import End

_COMMAND = re.compile(r"/[a-zA-Z]+(?=\s|$)")  # so that "/etc/hosts is wrong" is a task


def converse(messages: Iterator[str], commands: Commands, run: Callable[[str], End], stop: Callable[[], bool]) -> int:
    """Returns the exit code of the last task that did not end well."""
    code = 0
    for message in map(str.strip, messages):
        if found := _COMMAND.match(message):
            if not commands.run(found[0].lower(), message[found.end() :].strip()):
                break
        elif message:
            code = run(message).exit_code or code
        if stop():
            raise KeyboardInterrupt
    return code


def is_script(text: str) -> bool:
    """Piped text is one task, unless a line such as /quit shows it to be a conversation, one message a line."""
    return any(line in COMMANDS and COMMANDS[line].piped for line in map(str.strip, text.split("\n")))


def typed_lines(status: Callable[[], str]) -> Iterator[str]:
    """Messages from a terminal that has no line editor. A backslash at the end continues one."""
    message = ""
    while True:
        sys.stderr.write("  " if message else f"{status()}\n> ")
        sys.stderr.flush()
        if not (line := sys.stdin.readline()):
            return
        message += line.replace("\\\n", "\n")
        if not line.endswith("\\\n"):
            yield message
            message = ""
