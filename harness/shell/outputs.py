"""What is known of the text that `$(...)` gives."""

import os
import re

from harness.shell.syntax import COMMIT, NUMBER, UNKNOWN, Chain, Command, Node, known

_FILE = r"\w[\w./-]*"
_PATTERN = r"""\w+|'[^'-][^']*'|"[^"$`\\-][^"$`\\]*\""""
_REVISION = r"\w[\w./~^-]*"
# The last command of a pipe, and what it prints.
_PRINTED = {
    rf"wc -[lcw](\s*<\s*[\w./-]+)?|grep -c[EFivw]* ({_PATTERN})( {_FILE})?": NUMBER,
    rf"nproc|date \+%s|id -u|git rev-list --count {_REVISION}": NUMBER,
    r"seq( \d+){1,3}": f"{NUMBER}\n{NUMBER}",
    rf"git merge-base( {_REVISION})+|git rev-parse( --short)? HEAD[~^\d]*": COMMIT,
}


def output_of(script: Node, cwd: str) -> str:
    if not isinstance(script, Chain) or not script.links:
        return UNKNOWN
    *earlier, (last, _) = script.links
    if not isinstance(last, Command) or any(operator != "|" for _, operator in earlier):
        return UNKNOWN
    if last.text == "pwd":
        return cwd
    if last.text == "git rev-parse --show-toplevel":
        return _repository_of(cwd)
    return next((text for command, text in _PRINTED.items() if re.fullmatch(command, last.text)), UNKNOWN)


def _repository_of(cwd: str) -> str:
    folder = os.path.realpath(cwd) if known(cwd) else "/"
    while folder != "/" and not os.path.exists(f"{folder}/.git"):
        folder = os.path.dirname(folder)
    return folder if folder != "/" else UNKNOWN
