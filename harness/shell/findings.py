"""The effects found so far in one line, and the work spent on it."""

import os
from typing import Literal

from harness.effects import Edit, Effect, Read, Search, Unknown
from harness.shell.state import State
from harness.shell.syntax import MAX_STEPS, NUMBER, UNKNOWN, Everything, OverLimit, known

_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2")
_SOURCES = ("/dev/stdin", "/dev/fd/0", "/dev/zero", "/dev/random", "/dev/urandom")
_LONGEST_PATH = 4096
_UNKNOWN_NAME = "a file's name is not known until it runs. Write it out"
PIPE = "/dev/fd/63"  # what a process substitution stands for


class Found(str):
    """What `find` puts in the place of {}."""

    search: Search | None = None


class Findings:
    def __init__(self, root: str, line: str) -> None:
        self.root, self.line = root, line
        self.effects: dict[Effect, None] = {}
        self.text = ""  # of the command at hand
        self.written: set[str] = set()
        self.folders_made: set[str] = set()
        self.removes = False  # a folder that is there now may be gone by the time of a cd
        self.rewired = False  # so /dev/stdout may be a file that was opened for reading
        self.redefines = False  # a function may have taken a program's name
        self.piped = False  # the command at hand takes another's output
        self.printed = ""  # what the latest echo may have sent down a pipe
        self._steps = 0

    def spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise OverLimit("it expands to too many words or commands. Narrow its globs, braces or loops")

    def add(self, effect: Effect) -> None:
        self.spend(4)
        self.effects[effect] = None

    def unknown(self, why: str, kind: Literal["code", "read", "edit"] = "code") -> None:
        self.add(Unknown(why, self.text, kind))

    def unknown_command(self, why: str) -> None:
        self.add(Unknown(why, self.text, line=self.line))

    def file(self, role: str, word: str, state: State, recursive: bool = False) -> None:
        """Note `word` in one of the roles of harness.shell.options.Program."""
        writes = role in ("edit", "change")
        if role == "text" or word in ("", "/dev/null", PIPE) or (word in _SOURCES and not writes):
            return
        if word in _STREAMS and not self.rewired:
            return
        path = state.path(word)
        if isinstance(word, Found) and word.search and role in ("read", "list") and not recursive:
            self.add(Read(word.search.folder, self.text))
            self.add(Unknown(_UNKNOWN_NAME, self.text, "read", word.search))
        elif not known(path):
            self._unknown_file(role, word, path)
        elif len(path) > _LONGEST_PATH:
            return
        elif writes:
            self.written.add(os.path.normpath(path))
            self.add(Edit(path, self.text, by_command=role == "change"))
        elif role == "list" and isinstance(word, Everything):
            self.add(Read(os.path.dirname(path.rstrip("/")), self.text))
        elif role != "guess":
            self.add(Read(path, self.text, recursive))
        elif os.path.lexists(path):
            self.add(Read(path, self.text, guessed=True))

    def _unknown_file(self, role: str, word: str, path: str) -> None:
        if role == "guess" and UNKNOWN not in word:
            return
        writes = role in ("edit", "change")
        self.unknown(_UNKNOWN_NAME, "edit" if writes else "read")
        # The part that is known may be barred already, as in secrets/$name.
        folder = os.path.dirname(path.replace(NUMBER, UNKNOWN).partition(UNKNOWN)[0])
        if folder and role != "guess":
            self.add(Edit(f"{folder}/", self.text, by_command=True) if writes else Read(folder, self.text))
