"""Completion of /commands, modes and @paths."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from harness.cli.running.slash_commands import COMMANDS, MODES
from harness.errors import HarnessError
from harness.gate import Gate
from harness.git import fields, git

_MOST_PATHS = 200
_SHORTEST_SEARCH = 3
_MENTION = re.compile(r"(?<!\S)@((?:\\ |\S)*)\Z")


def is_completable(document: Document) -> bool:
    return document.text.startswith("/") or _mention(document) is not None


def _mention(document: Document) -> str | None:
    found = _MENTION.search(document.text_before_cursor[-4096:])
    return found[1] if found else None


class Completions(Completer):
    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        if re.fullmatch(r"/[a-z]*", before):
            yield from _starting_with(before, {name: command.summary for name, command in COMMANDS.items()})
        elif found := re.fullmatch(r"/mode +(\S*)", before):
            yield from _starting_with(found[1], {str(mode): meaning for mode, meaning in MODES.items()})
        elif (typed := _mention(document)) is not None:
            typed_name = os.path.basename(typed)
            for path in islice(self._paths(*os.path.split(typed.replace("\\ ", " "))), _MOST_PATHS):
                yield Completion(path.replace(" ", "\\ "), -len(typed_name))

    def _paths(self, directory: str, start: str) -> Iterator[str]:
        """Relative to `directory`, and a folder with a slash at its end."""
        place = self._gate.workspace.absolute(directory)
        with suppress(HarnessError, OSError):
            for path in chain(_in_folder(place, start), () if directory else self._further_down(start)):
                absolute = os.path.join(place, path.removesuffix("/"))
                if path.isprintable() and not self._gate.policy.read_denied(absolute, path.endswith("/")):
                    yield path

    def _further_down(self, start: str) -> Iterator[str]:
        """People know a file's name better than its folder."""
        if len(start) >= _SHORTEST_SEARCH:
            workspace, pattern = self._gate.workspace, f":(icase,glob)*/**/{glob.escape(start)}*"
            options = "-z", "--cached", "--others", "--exclude-standard"
            yield from fields(git(workspace.real_root, "-C", str(workspace.cwd), "ls-files", *options, pattern).stdout)


def _in_folder(folder: str, start: str) -> list[str]:
    hidden = () if start.startswith(".") else "."
    with os.scandir(folder) as entries:
        return sorted(
            entry.name + "/" * entry.is_dir()
            for entry in entries
            if entry.name.lower().startswith(start.lower()) and not entry.name.startswith(hidden)
        )


def _starting_with(typed: str, meanings: dict[str, str]) -> Iterator[Completion]:
    for word, meaning in meanings.items():
        if word.startswith(typed):
            yield Completion(word, -len(typed), display_meta=meaning)
