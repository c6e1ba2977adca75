"""The files that a command's redirections read and write."""

import re

from harness.shell.expansion import Expansion
from harness.shell.findings import Findings
from harness.shell.launching import A_SCRIPT_FILE
from harness.shell.state import merged
from harness.shell.syntax import NUMBER, UNKNOWN, Command, Redirect, known, literal


def note_redirects(redirects: list[Redirect], expansion: Expansion, findings: Findings) -> str:
    """Note the files, and give the text that standard input holds."""
    stdin = UNKNOWN
    for redirect in redirects:
        operator, is_stdin = redirect.operator, redirect.descriptor in ("", "0")
        if redirect.descriptor.startswith("{"):
            # The shell keeps the new descriptor's number only if it runs the command itself.
            expansion.state = merged([expansion.state, expansion.state.assign(redirect.descriptor[1:-1], NUMBER)])
        if operator.startswith("<<"):
            text = expansion.string(redirect.target)
            stdin = text + "\n" if is_stdin else stdin
            continue
        for target in expansion.fields(redirect.target):
            copies = operator.endswith("&") and re.fullmatch(r"[0-9]+-?|-", target)
            if (target not in ("1", "2", "-")) if copies else (operator == "<" and not is_stdin):
                findings.rewired = True
            if not copies:
                findings.file("read" if operator in ("<", "<&") else "edit", target, expansion.state)
            if operator.startswith("<") and is_stdin:
                is_a_file = not copies and known(target) and not target.startswith(("/dev/", "/proc/"))
                stdin = A_SCRIPT_FILE if is_a_file else UNKNOWN
    return stdin


def may_fail(command: Command) -> bool:
    """Whether a redirection may keep the command from running."""
    return any(
        literal(redirect.target) not in ("/dev/null", "1", "2") or redirect.operator == "<"
        for redirect in command.redirects
    )
