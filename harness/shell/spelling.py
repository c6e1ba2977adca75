"""A command reduced to what it means, so that its different spellings compare equal."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from harness.shell.options import Arguments, read_arguments
from harness.shell.programs import GIT, GIT_ITSELF, OTHER, PROGRAMS

_SAME_PROGRAM = re.compile(r"(python|pip)[\d.]+|git-[\w-]+")


class Spelling(NamedTuple):
    name: str
    words: tuple[str, ...]  # without the program's folder, or git's own flags
    flags: frozenset[str]
    operands: list[tuple[str, bool]]  # each with whether it may be a flag's value
    unordered: bool  # the operands are files or targets, not subcommands


def program_name(word: str) -> str:
    name = word.rpartition("/")[2].lower()
    return found[1] or "git" if (found := _SAME_PROGRAM.fullmatch(name)) else name


def spelling_of(argv: Sequence[str]) -> Spelling:
    name, words = program_name(argv[0]), list(argv[1:])
    if name == "git" and (subcommand := argv[0].rpartition("/")[2][len("git-") :]):
        words.insert(0, subcommand)
    program, flags = PROGRAMS.get(name, OTHER), set()
    if name == "git":
        own = read_arguments(GIT_ITSELF, words)
        words = own.operands
        program = GIT.get(words[0], OTHER) if words else OTHER
        flags = _implied_by_git(own)
    arguments = read_arguments(program, words)
    for flag, value in arguments.flags:
        flag = program.short.get(flag, flag)
        flags |= {flag} if value is None else {flag, f"{flag}={value}"}
    operands = [
        (_plain(word), index in arguments.after_flag or word.startswith("+"))
        for index, word in enumerate(arguments.operands)
    ]
    is_dry = "-n" in flags and not any(flag.startswith("--no-") for flag in flags)
    if is_dry and [name, *words[:1]] == ["git", "clean"]:
        operands[0] = "clean --dry-run", False
    unordered = name in ("make", "dd") or (name != "git" and (program.harmless or "change" in program.operands))
    return Spelling(name, (name, *words), frozenset(flags), operands, unordered)


def _implied_by_git(own: Arguments) -> set[str]:
    """Flags that are said in another way, as `push +main` says -f."""
    match own.operands:
        case []:
            return {flag for flag, _ in own.flags}
        case ["push", *words] if any(word.startswith("+") for word in words):
            return {"-f"}
        case ["commit", *_] if any("core.hookspath" in value.lower() for value in own.values("-c")):
            return {"-n"}
    return set()


def _plain(word: str) -> str:
    return word.removeprefix("./").rstrip("/") or word
