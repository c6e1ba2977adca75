"""Which denied files are read, and how closely. A denied folder may hold gigabytes of data, so effort is bounded."""

import os
import re
from collections import Counter
from collections.abc import Mapping

FILE_LIMIT = 2**25  # of a larger file, only the start is learned
PARSED = 2**18  # of one file; the rest is skimmed for lines that name a secret
CREDENTIAL_FILE = re.compile(
    r"(?:\.env[^/]*|\.(?:pem|key|ppk)|/id_\w+|/\.\w+rc|(?:pass|secret|token|credential)[^/]*)$", re.IGNORECASE
)
# Effort is counted in bytes skimmed. Up to the first mark files are parsed, and up to the second they are skimmed.
_PARSE_UNTIL, _SKIM_UNTIL = 2**26, 2**27
_PARSE_COST, _OPEN_COST = 48, 2**11
_CLUES = (b"secret", b"token", b"pass", b"key", b"credential", b"://")
_AROUND_A_CLUE = 200, 2000


def reading_order(files: Mapping[str, tuple[str, int]]) -> list[str]:
    """Takes a path and a size for each key. Settings are small and few; bulk data is large, or has many of its like."""
    seen, ranks = Counter[object](), {}
    for key, (path, size) in sorted(files.items(), key=lambda item: item[1][1]):
        folder, _, name = path.rpartition("/")
        likes = (folder, os.path.splitext(name)[1]), name
        seen.update(likes)
        ranks[key] = size * max(seen[like] for like in likes)
    return sorted(ranks, key=ranks.__getitem__)


class Effort:
    """For one lot of files. Those that are named like credentials are parsed whatever has been spent."""

    def __init__(self) -> None:
        self._spent = 0

    def allows(self, path: str) -> bool:
        return self._spent < _SKIM_UNTIL or _is_credential_file(path)

    def part_to_parse(self, path: str, content: bytes) -> bytes:
        if self._spent >= _PARSE_UNTIL and not _is_credential_file(path):
            end = content.find(b"\n", 0, _AROUND_A_CLUE[0]) + 1  # the first line, which may name a table's columns
        elif len(content) > PARSED:
            end = content.rfind(b"\n", 0, PARSED) + 1 or PARSED
        else:
            end = len(content)
        part = content[:end] + _lines_with_clues(content[end:])
        self._spent += _OPEN_COST + len(content) + _PARSE_COST * len(part)
        return part


def _is_credential_file(path: str) -> bool:
    return bool(CREDENTIAL_FILE.search(f"/{path}"))


def _lines_with_clues(content: bytes) -> bytes:
    if b"\0" in content:
        return b""
    lowered, lines, (before, after) = content.lower(), [], _AROUND_A_CLUE
    for clue in _CLUES:
        end, room = 0, PARSED // len(_CLUES)
        while room > 0 and (found := lowered.find(clue, end)) >= 0:
            start = content[max(0, found - before) : found].rpartition(b"\n")[2]
            rest = content[found : found + after].partition(b"\n")[0]
            lines.append(start + rest + b"\n")
            end, room = found + len(rest), room - len(lines[-1])
    return b"".join(lines)
