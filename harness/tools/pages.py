"""A file as the model sees it, a page of numbered lines at a time, and the record of what it has seen."""

import codecs
import hashlib
from dataclasses import dataclass, field
from typing import BinaryIO

from harness.errors import ToolError
from harness.text import count
from harness.tools.base import ToolContext
from harness.tools.files import Target

LINE_WIDTH = 2000
_CHUNK = 1 << 20
_FOOTER_ROOM = 200
_LONGEST_SECRET = 16_384


@dataclass
class Seen:
    """One version of a file, and how much of it the model knows."""

    digest: str
    whole: bool = False
    lines: set[int] = field(default_factory=set)
    opening: str = ""  # the first lines as they were shown, by which a pasted copy is known

    @property
    def hash(self) -> str:
        return self.digest[:8]


def last_seen(target: Target, context: ToolContext) -> Seen | None:
    seen = context.seen.get(target.path)
    return seen if isinstance(seen, Seen) else None


def shown_line(line: bytes, context: ToolContext, width: int = LINE_WIDTH, start: int = 0) -> tuple[str, bool]:
    """At most `width` characters of `line`, and whether that is all. Secrets go first, so that none is cut in two."""
    kept = line[: start + _bytes_needed(width)]
    text = context.redactor.redact(kept.removesuffix(b"\n").removesuffix(b"\r").decode(errors="replace"))
    if len(line) >= start + _bytes_needed(width):
        text = text[:-_LONGEST_SECRET]
    elif len(text) <= width:
        return text, True
    start = max(0, min(start, len(text) - width))
    return f"{'[...] ' if start else ''}{text[start : start + width]} [... line too long, cut]", False


def _bytes_needed(width: int) -> int:
    return 4 * (width + _LONGEST_SECRET)


def numbered(lines: list[bytes], first: int, context: ToolContext) -> str:
    """A short excerpt, in the form of a page."""
    bare = (line.removeprefix(codecs.BOM_UTF8) for line in lines)
    return "\n".join(f"{number}|{shown_line(line, context, 200)[0]}" for number, line in enumerate(bare, first))


def show_page(
    file: BinaryIO, target: Target, context: ToolContext, *, offset: int = 1, limit: int | None = None, spare: int = 0
) -> str:
    """The lines from `offset` that fit in a result, less `spare` characters. They then count as seen."""
    digest, total, chunks = _survey(file)
    offset = max(1, total + 1 + offset if offset < 0 else offset)
    if offset > max(total, 1):
        raise ToolError(f"{target.name} has only {count(total, 'line')}. Use a smaller offset, or none.")
    seen = last_seen(target, context)
    if not seen or seen.digest != digest:
        seen = context.seen[target.path] = Seen(digest)
    _seek_line(file, offset, chunks)
    room = context.limit - spare - _FOOTER_ROOM
    width = max(50, room - 50 if limit == 1 else min(room - 50, LINE_WIDTH))
    rows: list[str] = []
    cut = 0
    for number in range(offset, min(total, offset + (limit or total) - 1) + 1):
        text, complete = shown_line(_next_line(file, _bytes_needed(width)), context, width)
        room -= len(row := f"{number}|{text}") + 1
        if room < 0 and rows:
            break
        rows.append(row)
        if complete:
            seen.lines.add(number)
        elif limit != 1:
            cut = cut or number
    seen.whole = seen.whole or len(seen.lines) == total
    if offset == 1:
        seen.opening = "\n".join(rows[:3])
    return "\n".join([*rows, _footer(offset, offset + len(rows) - 1, total, cut, seen)])


def _footer(first: int, last: int, total: int, cut: int, seen: Seen) -> str:
    part = "" if (first, last) == (1, total) else f"lines {first}-{last} of {total}, "
    extent = part if total else "empty file, "
    more = f". For more, read with offset={last + 1}" if last < total else ""
    wider = f". For more of line {cut}, read with offset={cut} limit=1" if cut else ""
    return f"[{extent}hash {seen.hash}{more}{wider}]"


def _survey(file: BinaryIO) -> tuple[str, int, list[int]]:
    """The file's digest, its number of lines, and how many end in each chunk of it."""
    file.seek(0)
    digest, counts, unfinished = hashlib.sha256(), [], False
    while chunk := file.read(_CHUNK):
        digest.update(chunk)
        counts.append(chunk.count(b"\n"))
        unfinished = not chunk.endswith(b"\n")
    return digest.hexdigest(), sum(counts) + unfinished, counts


def _seek_line(file: BinaryIO, number: int, counts: list[int]) -> None:
    file.seek(0)
    file.seek(len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0)
    ahead = number - 1
    for index, lines in enumerate(counts if ahead else ()):
        if ahead <= lines:
            file.seek(index * _CHUNK)
            file.seek(-len(file.read(_CHUNK).split(b"\n", ahead)[-1]), 1)
            return
        ahead -= lines


def _next_line(file: BinaryIO, size: int) -> bytes:
    """The first `size` bytes of the next line; the rest of it is passed over."""
    line = rest = file.readline(size)
    while rest and not rest.endswith(b"\n"):
        rest = file.readline(_CHUNK)
    return line
