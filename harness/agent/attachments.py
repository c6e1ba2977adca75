"""Files that are shown with a prompt. They are read through the gate, so the rules and redaction apply."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness.events import Json, Notice
from harness.gate import Gate
from harness.text import count
from harness.tools.base import RESULT_LIMIT

LEAST_ROOM = 500  # characters
LISTING_ROOM = 400


@dataclass(frozen=True)
class Page:
    path: str
    rows: list[str]
    total: int  # lines in the file
    first: int = 1

    @property
    def text(self) -> str:
        return "\n".join(self.rows)

    @property
    def whole(self) -> bool:
        return len(self.rows) == self.total

    def section(self) -> str:
        part = "" if self.whole else f"lines {self.first}-{self.first + len(self.rows) - 1} of "
        return f"{self.path} ({part}{count(self.total, 'line')}):\n```\n{self.text}\n```"


@contextmanager
def limited(gate: Gate, room: int) -> Iterator[None]:
    """The tools cut the text themselves, so that only what is shown counts as read."""
    before, gate.output_limit = gate.output_limit, max(LEAST_ROOM, room)
    try:
        yield
    finally:
        gate.output_limit = before


def page_of(path: str, result: str) -> Page:
    """From what `read` returned: numbered lines, then a footer."""
    rows = re.findall(r"(?m)^\d+\|(.*)$", result)
    part = re.search(r"(?m)^\[lines (\d+)-\d+ of (\d+)", result)
    return Page(path, rows, int(part[2]), int(part[1])) if part else Page(path, rows, len(rows))


def read_page(gate: Gate, path: str, room: int, **extent: int) -> Page | None:
    with limited(gate, room):
        result = gate.peek("read", {"path": path, **extent})
    return None if result is None else page_of(path, result)


def found_rows(gate: Gate, tool: str, arguments: Json) -> list[str]:
    """What glob or grep finds, without their remarks."""
    with limited(gate, RESULT_LIMIT):
        rows = (gate.peek(tool, arguments) or "").split("\n")
    return [row for row in rows if row and not re.match(r"\[\w+ (more|are) |No (files match|matches in)", row)]


def listing(files: list[str]) -> list[str]:
    """A section that names the first files, without which a weak model invents paths."""
    names = ", ".join(files)
    short = names if len(names) <= LISTING_ROOM else names[:LISTING_ROOM].rpartition(" ")[0] + " ..."
    return [f"Files: {short}"] if files else []


def mentioned(gate: Gate, prompt: str) -> tuple[list[Page], list[str]]:
    """The files that `prompt` names as @path or @"a path", and a listing or a word for each other path so named."""
    paths = list(dict.fromkeys(_existing_mentions(gate, prompt)))
    pages, notes = [], []
    for path in paths:
        room = gate.output_limit // len(paths)
        if os.path.isdir(gate.workspace.absolute(path)):
            with limited(gate, room):
                if names := gate.peek("glob", {"path": path}):
                    notes.append(f"{path} holds:\n{names}")
                    continue
        elif page := read_page(gate, path, room):
            pages.append(page)
            continue
        gate.emit(Notice(f"{path} was not attached: the rules do not allow reading it outright, or it is not text."))
    return pages, notes


def _existing_mentions(gate: Gate, prompt: str) -> Iterator[str]:
    for quoted, bare in re.findall(r'(?<![A-Za-z0-9_@.])@(?:"([^"\n]+)"|((?:\\ |\S){1,1000}))', prompt):
        word = quoted or bare.replace("\\ ", " ")
        # Punctuation may follow the name, and in Chinese or Japanese so may the next word.
        ends = [found.start() for found in re.finditer(r"[.,;:!?)\]}'\"`]|[^\x00-\x7f]", word)]
        spellings = (word[:end] for end in [len(word), *reversed(ends)] if word[:end].strip("."))
        if path := next((path for path in spellings if os.path.lexists(gate.workspace.absolute(path))), None):
            yield path
        elif quoted or re.search(r"\w\.[A-Za-z]\w{0,4}\W*$|^[.~]?/", word):  # not a decorator or a user's name
            gate.emit(Notice(f"{word.rstrip('.,;:!?')} was not attached: there is no such file."))
