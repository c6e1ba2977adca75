"""Rules that are well formed, but cannot match what their author meant."""

import os
import re
from pathlib import Path

from harness.config.schema import Rule

# A sign in a pattern, outside quotes and escapes, and why no call can match it.
_DEAD_COMMANDS = (
    (r"[|;]|&&", "a line is judged one command at a time. Write a rule for each command"),
    (r"[<>]", "a redirection is judged as a read or an edit. Write a Read or Edit rule"),
    (r":\* (?!\*$)", "a :* means any arguments only at the end. Write a plain * in the middle"),
    (r"['\"]", "its quotes do not pair up. Close them"),
)
_DEAD_PATHS = (
    (r"\{.*,.*\}", "paths take no braces. Write a rule for each"),
    (r":\*$", "a :* belongs to commands. Write the path alone"),
    (r", ", "a rule takes one pattern. Write a rule for each"),
    (r"^\$(\{|[A-Z_]+(/|$))", "variables are not expanded. Start with ~/ for the home folder, or // for the root"),
    (r"^['\"].*['\"]$", "the quotes count as part of the name. Remove them"),
    (r"[^./]/\.\.(/|$)|/\./", "paths are matched without `.` or `..` in the middle. Write the plain path"),
)


def why_dead(rule: Rule, root: Path) -> str | None:
    if rule.pattern is None or rule.tool == "Net":
        return None
    if rule.tool == "Bash":
        bare = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "_", rule.pattern)
        return next((why for sign, why in _DEAD_COMMANDS if re.search(sign, bare)), None)
    absolute = re.match(r"/([^/]+)/[^/*]+", rule.pattern)
    if absolute and os.path.exists(absolute[0]) and not os.path.exists(root / absolute[1]):
        return f"a single / means the workspace root. Write /{rule.pattern} for the system's"
    bare = re.sub(r"\\.", "_", rule.pattern)
    return next((why for sign, why in _DEAD_PATHS if re.search(sign, bare)), None)
