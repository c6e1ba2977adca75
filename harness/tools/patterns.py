"""Globs as models write them."""

import os
import re

from harness.errors import ToolError

_GLOB_PIECE = r"(?:(?<=/)|^)\*\*/|\*\*+|\[[!^]?\]?[^\]]*\]|\\.|."
_GLOB_MEANING = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}


def split_glob(pattern: str) -> tuple[str, str]:
    """The folder that `pattern` starts with, which is what the rules judge, and the glob within it."""
    if pattern == "~" or os.path.basename(pattern) in (".", ".."):
        return pattern, ""
    folder, slash, _ = re.split(r"[*?\[{\\]", pattern)[0].rpartition("/")
    glob = pattern[len(folder + slash) :]
    return folder or slash, f"./{glob}" if slash and glob else glob


def glob_pattern(glob: str) -> re.Pattern[str]:
    """To `fullmatch` relative paths. With no slash it matches at any depth, and a folder's name covers its files."""
    anchored = "/" in glob.rstrip("/")
    # Repeats add nothing but backtracking, and a model may be stuck on them.
    glob = re.sub(r"(?:\*\*/)+", "**/", glob.removeprefix("./").strip("/"))
    pieces, depth = [], 0
    for piece in re.findall(_GLOB_PIECE, glob, re.DOTALL):
        if piece == "{" or (depth and piece in ",}"):
            depth += {"{": 1, ",": 0, "}": -1}[piece]
            pieces.append({"{": "(?:", ",": "|", "}": ")"}[piece])
        elif piece.startswith("[") and len(piece) > 2:
            members = re.sub(r"[\[\\&~|]", r"\\\g<0>", piece[1:-1])
            pieces.append(f"[^/{members[1:]}]" if members[0] in "!^" else f"[{members}]")
        else:
            pieces.append(_GLOB_MEANING.get(piece) or (".*" if piece.startswith("**") else re.escape(piece[-1])))
    inside = "" if "*" in glob.rpartition("/")[2] else "(?:/.*)?"
    try:
        # The glob as plain text too, for names such as app/[id].tsx.
        return re.compile(f"{'' if anchored else '(?:.*/)?'}(?:{''.join(pieces)}|{re.escape(glob)}){inside}", re.DOTALL)
    except (re.error, RecursionError):
        raise ToolError("That is not a valid glob. Use one such as *.py or src/**/*.ts.") from None
