"""What `find` lists, writes and runs."""

import os
import re
from collections.abc import Callable, Iterator, Sequence

from harness.effects import Search
from harness.shell.findings import Findings, Found
from harness.shell.state import State
from harness.shell.syntax import UNKNOWN, known

_VALUES = {
    **dict.fromkeys(["-fprint", "-fprint0", "-fls", "-fprintf"], "edit"),
    **dict.fromkeys(["-newer", "-anewer", "-cnewer", "-samefile"], "list"),
    **dict.fromkeys(
        [
            *("-name", "-iname", "-path", "-ipath", "-wholename", "-regex", "-iregex", "-lname", "-type", "-size"),
            *("-maxdepth", "-mindepth", "-mtime", "-mmin", "-perm", "-user", "-group", "-printf", "-newermt"),
        ],
        "text",
    ),
}
# With one of these, a file need not pass every test, or may lie outside the folder.
_UNBOUNDING = ("-o", "-or", ",", "(", "-L", "-H", "-follow", "-files0-from")


def note_find(
    words: Sequence[str], state: State, findings: Findings, run: Callable[[tuple[str, ...], State], object]
) -> bool:
    """Note its files, `run` its commands, and say whether that is all that it does."""
    bounded, words = not set(words) & set(_UNBOUNDING), list(words)
    while words and re.fullmatch(r"-[HLP]|-O\d|--", words[0]):
        words.pop(0)
    count = next((index for index, word in enumerate(words) if word.startswith(("-", "(", "!"))), len(words))
    starts, rest, harmless = words[:count] or ["."], iter(words[count:]), True
    names: list[str] = []
    before = ""
    for start in starts:
        findings.file("list", start, state)
    for word in rest:
        if word in _VALUES:
            findings.file(_VALUES[word], value := next(rest, ""), state)
            # What only narrows the search can be left out, so only the plainest globs are kept.
            if word == "-name" and before not in ("!", "-not") and re.fullmatch(r"[\w.*?-]+", value):
                names.append(value)
        elif word in ("-exec", "-execdir", "-ok", "-okdir"):
            argv, moves = _command(rest), word.endswith("dir")
            for start in starts if argv else ():
                sure = bounded and not moves and known(state.path(start))
                search = Search(state.path(start), tuple(names)) if sure else None
                run(_filled(argv, start, search), state._replace(cwd=UNKNOWN) if moves else state)
        elif word in ("-delete", "-files0-from"):
            harmless, findings.removes = False, True
            for start in starts:
                findings.file("change", start, state)
        elif not known(word):
            findings.unknown("a word that is not known until it runs may be an action. Write it out", "read")
        elif word.startswith("-") and word not in ("-not", "-a", "-and", "-empty", "-print"):
            bounded = False  # it may take the next word as its value
        before = word
    return harmless


def _command(rest: Iterator[str]) -> list[str]:
    argv: list[str] = []
    while (word := next(rest, ";")) != ";" and not (word == "+" and argv[-1:] == ["{}"]):
        argv.append(word)
    # Many files stand there, and a later one may take another role, as uniq's output does.
    return [*argv, "{}", "{}"] if word == "+" else argv


def _filled(argv: list[str], start: str, search: Search | None) -> tuple[str, ...]:
    found = Found(os.path.join(start, UNKNOWN))
    found.search = search
    return tuple(found if word == "{}" else word.replace("{}", found) if "{}" in word else word for word in argv)
