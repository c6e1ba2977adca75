"""Where an edit's `old` text is in a file, and the bytes that take its place. Nothing is matched by similarity."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import NamedTuple

_ENDING = re.compile(rb"\r?\n")
_TAB_WIDTHS = (4, 2, 8, 3)


class Splice(NamedTuple):
    start: int
    end: int
    text: bytes


def find_splices(data: bytes, old: bytes, new: bytes, most: int) -> list[Splice]:
    """Up to `most` matches, overlapping ones too, by the strictest way of matching that finds any."""
    plain_old, plain_new = old.replace(b"\r\n", b"\n"), new.replace(b"\r\n", b"\n")
    steps = (
        _exact(data, old, plain_new),
        _any_endings(data, plain_old, plain_new),
        _whole_lines(data, plain_old, plain_new, shifted=False),
        _whole_lines(data, plain_old, plain_new, shifted=True),
    )
    for step in steps:
        if splices := list(islice(step, most)):
            return [_with_endings(data, splice) for splice in splices]
    return []


def line_start(data: bytes, position: int, back: int = 0) -> int:
    """Where the line that holds `position` starts, or the one `back` lines above."""
    start = data.rfind(b"\n", 0, position) + 1
    for _ in range(back):
        start = data.rfind(b"\n", 0, max(0, start - 1)) + 1
    return start


def line_end(data: bytes, position: int, on: int = 0) -> int:
    """Just past the line that holds `position`, or the one `on` lines below."""
    for _ in range(on + 1):
        position = data.find(b"\n", position) + 1 or len(data)
    return position


def line_number(data: bytes, position: int) -> int:
    return data.count(b"\n", 0, position) + 1


def split_lines(data: bytes) -> list[bytes]:
    """With their endings. Unlike `splitlines`, only a line feed ends a line."""
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def _exact(data: bytes, old: bytes, new: bytes) -> Iterator[Splice]:
    is_indented_line = bool(_indent(old)) and b"\n" not in old.rstrip() and b"\n" in new
    start = -1
    while (start := data.find(old, start + 1)) >= 0:
        # An indented line also matches inside a deeper one; the lines after it must go as deep.
        lacking = (
            data[line_start(data, start) : start] if is_indented_line and data[start - 1 : start] == old[:1] else b""
        )
        deeper = re.sub(rb"\n(?=.*\S)", b"\n" + lacking, new) if lacking.isspace() else new
        yield Splice(start, start + len(old), deeper)


def _any_endings(data: bytes, old: bytes, new: bytes) -> Iterator[Splice]:
    if b"\n" not in old:
        return
    pattern = re.compile(rb"\r?\n".join(map(re.escape, old.split(b"\n"))))
    position = 0
    while found := pattern.search(data, position):
        yield Splice(*found.span(), new)
        position = found.start() + (2 if found[0].startswith(b"\r\n") else 1)


def _whole_lines(data: bytes, old: bytes, new: bytes, *, shifted: bool) -> Iterator[Splice]:
    wanted = [line.rstrip() for line in old.removesuffix(b"\n").split(b"\n")]
    bodies = [line.lstrip() for line in wanted]
    # Each place that holds the anchor is compared, so it is the rarest of the longest lines.
    anchor = min(sorted(filter(None, bodies), key=len)[-5:], key=data.count, default=b"")
    above = bodies.index(anchor)
    position = 0
    while anchor and (position := data.find(anchor, position)) >= 0:
        start = line_start(data, position, above)
        start += len(codecs.BOM_UTF8) if not start and data.startswith(codecs.BOM_UTF8) else 0
        end = line_end(data, position, len(wanted) - above - 1)
        position = line_end(data, position)
        block = data[start:end]
        found = [line.rstrip() for line in block.removesuffix(b"\n").split(b"\n")]
        if not shifted:
            text = new if found == wanted else None
        else:
            text = _reindented(new, wanted, found) if [line.lstrip() for line in found] == bodies else None
        if text is None:
            continue
        if not block.endswith(b"\n"):
            text = text.removesuffix(b"\n") if old.endswith(b"\n") else text
        elif not old.endswith(b"\n") and text:
            end -= 2 if block.endswith(b"\r\n") else 1
        yield Splice(start, end, text)


def _indent(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def _reindented(new: bytes, wanted: list[bytes], found: list[bytes]) -> bytes | None:
    """`new`, indented as the file is; None unless one shift and one tab width lead from `wanted` to `found`."""
    pairs = {(_indent(sent), _indent(real)) for sent, real in zip(wanted, found, strict=True) if sent}
    lines = new.split(b"\n")
    fits = []
    for width in _TAB_WIDTHS:
        shifts = {len(real.expandtabs(width)) - len(sent.expandtabs(width)) for sent, real in pairs}
        if len(shifts) == 1:
            fits.append((shifts.pop(), width))
    if not fits:
        return None
    # Of the widths that fit, take one that needs no shift, then one that leaves no part of a tab over.
    shift, width = min(fits, key=lambda fit: (fit[0] != 0, any(_indent(line).count(b" ") % fit[1] for line in lines)))
    tabs = b"\t" in (b"".join(real for _, real in pairs) or b"".join(map(_indent, lines)))
    known = dict(pairs)
    for index, line in enumerate(lines):
        if line.strip():
            column = len(_indent(line).expandtabs(width)) + shift
            if column < 0:
                return None
            made = b"\t" * (column // width) + b" " * (column % width) if tabs else b" " * column
            lines[index] = known.get(_indent(line), made) + line.lstrip(b" \t")
    return b"\n".join(lines)


def _with_endings(data: bytes, splice: Splice) -> Splice:
    """Each new line ends as the one that it replaces did, or else as its neighbour does."""
    start, end, text = splice
    if start and data[start - 1 : start + 1] == b"\r\n":
        start -= 1
    if b"\n" not in text:
        return Splice(start, end, text)
    endings = _ENDING.findall(data, start, end)
    neighbour = data.find(b"\n", end)
    neighbour = neighbour if neighbour >= 0 else data.rfind(b"\n", 0, start)
    last = endings[-1] if endings else b"\r\n" if neighbour > 0 and data[neighbour - 1] == ord("\r") else b"\n"
    each = chain(endings, repeat(last))
    return Splice(start, end, re.sub(b"\n", lambda _: next(each), text))
