"""Unified diffs in colour."""

import re

from rich.text import Text

from harness.text import printable

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_STYLES = {"+": "green", "-": "red"}


def diff_lines(diff: str, headers: bool = True) -> list[Text]:
    """Hunks are counted out, because a removed line that starts with `-- ` looks like a header."""
    lines = []
    old = new = 0
    for line in printable(diff).removesuffix("\n").split("\n"):
        if old > 0 or new > 0:
            old -= line[:1] in ("-", " ", "")
            new -= line[:1] in ("+", " ", "")
            lines.append(Text(line.expandtabs(4), _STYLES.get(line[:1], "")))
        elif hunk := _HUNK.match(line):
            old, new = int(hunk[1] or 1), int(hunk[2] or 1)
            lines.append(Text(line, "cyan"))
        elif headers or not line.startswith(("--- ", "+++ ")):
            lines.append(Text(line, "bold" if line.startswith(("diff ", "--- ", "+++ ")) else "dim"))
    return lines
