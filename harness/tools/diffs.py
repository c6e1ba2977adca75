"""What splices do to a file. Only the lines around them are looked at, however large it is."""

from collections.abc import Iterator

from harness.tools.matching import Splice, line_end, line_start, split_lines

_DIFF_CONTEXT = 3
_MOST_LINES_COMPARED = 5000


def spliced(data: bytes, splices: list[Splice], start: int, end: int) -> Iterator[bytes | memoryview]:
    view = memoryview(data)
    for splice in splices:
        yield view[start : splice.start]
        yield splice.text
        start = splice.end
    yield view[start:end]


def changed_regions(data: bytes, splices: list[Splice], margin: int) -> Iterator[tuple[int, int, bytes, bytes]]:
    """Each run of changes with `margin` lines around it: its first line before and after, and its text likewise."""
    number, counted, drift = 1, 0, 0
    for start, end, group in _nearby(data, splices, margin):
        number += data.count(b"\n", counted, start)
        counted = start
        before, after = data[start:end], b"".join(spliced(data, group, start, end))
        yield number, number + drift, before, after
        drift += after.count(b"\n") - before.count(b"\n")


def _nearby(data: bytes, splices: list[Splice], margin: int) -> Iterator[tuple[int, int, list[Splice]]]:
    start = end = last_line_end = 0
    group: list[Splice] = []
    for splice in splices:
        # Each line's ends are looked for once, however long it is and however many matches it has.
        if splice.start >= end:
            top = line_start(data, splice.start, margin)
            if group and top > end:
                yield start, end, group
                group = []
            start = start if group else top
        if splice.end >= last_line_end:
            last_line_end, end = line_end(data, splice.end), line_end(data, splice.end, margin)
        group.append(splice)
    yield start, end, group


def unified_diff(name: str, data: bytes | None, splices: list[Splice]) -> str:
    """`data` is None for a new file."""
    rows = [f"--- {'/dev/null' if data is None else f'a/{name}'}\n+++ b/{name}\n".encode()]
    for old_first, new_first, before, after in changed_regions(data or b"", splices, _DIFF_CONTEXT):
        rows += _hunks(split_lines(before), split_lines(after), old_first, new_first)
    return b"".join(rows).decode(errors="replace")


def _hunks(old: list[bytes], new: list[bytes], old_first: int, new_first: int) -> Iterator[bytes]:
    from difflib import SequenceMatcher

    # Comparing is quadratic at worst, so a huge region is shown as removed and added whole.
    groups = (
        SequenceMatcher(None, old, new).get_grouped_opcodes(_DIFF_CONTEXT)
        if min(len(old), len(new)) <= _MOST_LINES_COMPARED
        else [[("replace", 0, len(old), 0, len(new))]]
    )
    for group in groups:
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        removed, added = old_end - old_start, new_end - new_start
        starts = old_first + old_start - (not removed), new_first + new_start - (not added)
        yield b"@@ -%d,%d +%d,%d @@\n" % (starts[0], removed, starts[1], added)
        for kind, i, j, k, m in group:
            for sign, lines in [(b" ", old[i:j])] if kind == "equal" else [(b"-", old[i:j]), (b"+", new[k:m])]:
                for line in lines:
                    yield sign + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")
