"""Files that are shown with a prompt. They are read through the gate, so the rules and redaction apply."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness.events import Notice
from harness.gate import Gate

LEAST_ROOM = 500


@dataclass(frozen=True)
class Page:
    path: str
    text: str
    lines: int  # in the whole file

    def section(self) -> str:
        shown = self.text.count("\n") + 1
        more = f"\n[For more, read with offset={shown + 1}]" if shown < self.lines else ""
        return f"{self.path} ({self.lines} line{'s' * (self.lines != 1)}):\n```\n{self.text}\n```{more}"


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
    total = re.search(r"\[lines \d+-\d+ of (\d+)[^\n]*\Z", result)
    return Page(path, "\n".join(rows), int(total[1]) if total else len(rows))


def read_start(gate: Gate, path: str, room: int) -> Page | None:
    with limited(gate, room):
        result = gate.peek("read", {"path": path})
    return None if result is None else page_of(path, result)


def mentioned(gate: Gate, prompt: str) -> tuple[list[Page], list[str]]:
    """The files that `prompt` names as @path or @"a path", and a listing or a word for each other path so named."""
    paths = list(dict.fromkeys(_existing_mentions(gate, prompt)))
    pages, notes = [], []
    for path in paths:
        room = gate.output_limit // len(paths)
        if os.path.isdir(gate.workspace.absolute(path)):
            with limited(gate, room):
                if listing := gate.peek("glob", {"path": path}):
                    notes.append(f"{path} holds:\n{listing}")
                    continue
        elif page := read_start(gate, path, room):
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
