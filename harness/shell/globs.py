"""Braces and globs, on patterns in which a backslash marks each quoted character."""

import os
import re
from fnmatch import translate

from harness.shell.findings import Findings
from harness.shell.syntax import MAX_WORDS, UNKNOWN, Everything, OverLimit, Piece, Unplaced, Word, check_nesting

_LONGEST_NAME = 255
_RANGE = re.compile(r"(-?\d{1,18}|[a-zA-Z])\.\.(-?\d{1,18}|[a-zA-Z])(?:\.\.-?(\d{1,18}))?")


def _check_count(count: int) -> None:
    if count > MAX_WORDS:
        raise OverLimit(f"a glob or braces give more than {MAX_WORDS} words. Narrow them")


def expand_braces(word: Word, findings: Findings) -> list[Word]:
    if not any(piece.kind == "text" and not piece.quoted and "{" in piece.text for piece in word):
        return [word]
    atoms: Word = []
    for piece in word:
        plain = piece.kind == "text" and not piece.quoted
        atoms += [Piece("text", text) for text in re.findall("[{,}]|[^{,}]+", piece.text)] if plain else [piece]
    return _expand(atoms, 0, findings)


def _expand(atoms: Word, depth: int, findings: Findings) -> list[Word]:
    check_nesting(depth)
    for start, atom in enumerate(atoms):
        if _mark(atom) == "{" and (found := _choices(atoms, start, findings)):
            choices, end = found
            middles = [word for choice in choices for word in _expand(choice, depth + 1, findings)]
            tails = _expand(atoms[end + 1 :], depth + 1, findings)
            _check_count(len(middles) * len(tails))
            findings.spend(len(middles) * len(tails) * (1 + len(atoms) // 20))
            return [atoms[:start] + middle + tail for middle in middles for tail in tails]
    return [atoms]


def _mark(atom: Piece) -> str:
    return atom.text if atom.kind == "text" and not atom.quoted else ""


def _choices(atoms: Word, start: int, findings: Findings) -> tuple[list[Word], int] | None:
    choices: list[Word] = [[]]
    level = 0
    for end in range(start + 1, len(atoms)):
        findings.spend()
        mark = _mark(atoms[end])
        if mark == "}" and not level:
            if len(choices) > 1:
                return choices, end
            if values := _range(_mark(choices[0][0]) if len(choices[0]) == 1 else ""):
                return [[Piece("text", value)] for value in values], end
            # bash reads on, so {a}b,c} is two words; but a word may start with a plain {}.
            if end == 1:
                return None
        level = max(0, level + (mark == "{") - (mark == "}"))
        if mark == "," and not level:
            choices.append([])
        else:
            choices[-1].append(atoms[end])
    return None


def _range(text: str) -> list[str]:
    found = _RANGE.fullmatch(text)
    if not found or found[1].isalpha() != found[2].isalpha():
        return []
    letters = found[1].isalpha()
    if letters and found[1].islower() != found[2].islower():
        raise OverLimit("a range from one letter case to the other takes in ` and \\. Use two ranges")
    first, last = (ord(end) if letters else int(end) for end in found.group(1, 2))
    step = (int(found[3] or 1) or 1) * (1 if first <= last else -1)
    numbers = range(first, last + (1 if step > 0 else -1), step)
    _check_count(len(numbers))
    padded = any(re.match(r"-?0\d", end) for end in found.group(1, 2))
    width = max(len(found[1]), len(found[2])) if padded else 0
    return [chr(number) if letters else str(number).zfill(width) for number in numbers]


def is_glob(pattern: str) -> bool:
    bare = re.sub(r"\\.", "", pattern, flags=re.DOTALL)
    return "*" in bare or "?" in bare or "]" in bare.partition("[")[2]


def escape(text: str) -> str:
    return re.sub(r"[\\*?\[\]!^]", r"\\\g<0>", text)


def unescape(pattern: str) -> str:
    return re.sub(r"\\(.)", r"\1", pattern, flags=re.DOTALL) if "\\" in pattern else pattern


def expand_glob(pattern: str, cwd: str, findings: Findings) -> list[str]:
    """The names that match, among those on disk and those that the line has written by now."""
    paths = [""]
    for part in re.findall(r"[^/]+|/+", pattern):
        if not is_glob(part):
            paths = [path + unescape(part) for path in paths]
            continue
        if len(part) > _LONGEST_NAME or re.search(r"\[.*(\\|\[[:=.])", part):
            return [UNKNOWN, UNKNOWN]
        matches = re.compile(translate(re.sub(r"\\(.)|\[\^", _for_fnmatch, part, flags=re.DOTALL))).match
        paths = [
            path + name
            for path in paths
            for name in _names(os.path.join(cwd, path), findings)
            if matches(name) and (not name.startswith(".") or part.startswith("."))
        ]
        _check_count(len(paths))
    present = {path for path in paths if os.path.lexists(os.path.join(cwd, path))}
    coming = {path for path in paths if os.path.normpath(os.path.join(cwd, path)) in findings.written}
    kind = Everything if pattern.rstrip("/").rpartition("/")[2] in ("*", ".*") else Unplaced
    # With no match bash keeps the pattern, and what the line may write may not be there yet.
    return [*map(kind, sorted(present | coming)), *([] if present else [kind(unescape(pattern))])]


def _for_fnmatch(found: re.Match[str]) -> str:
    return "[!" if found[1] is None else f"[{found[1]}]" if found[1] in "*?[" else found[1]


def _names(folder: str, findings: Findings) -> set[str]:
    try:
        names = set(os.listdir(folder))
    except OSError:
        names = set()
    prefix = os.path.normpath(folder).rstrip("/") + "/"
    findings.spend(1 + (len(names) + len(findings.written)) // 10)
    return names | {path[len(prefix) :].partition("/")[0] for path in findings.written if path.startswith(prefix)}
