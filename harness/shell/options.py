"""How a program's arguments are laid out, and reading a command by that layout."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class Program:
    """Flags are listed with spaces between them. Operands have roles, of which the last repeats:

    text: no file; read: a file; list: a file's name or metadata only; edit: a file that is written;
    change: a file that a command alters; guess: perhaps a file; script: a sed or awk program.
    """

    operands: str = "guess"
    harmless: bool = False
    text: str = ""  # flags whose value is no file
    reads: str = ""
    edits: str = ""
    attached: str = ""  # flags whose value is optional, and so never the next word
    unsafe: str = ""  # flags that make a harmless program run or change something
    only: str = ""  # if given, it is harmless only with no flags but these
    needs: str = ""  # if given, it is harmless only with one of these flags
    unsafe_operand: str = "(?!)"  # a regex for operands that make it run or change something
    first: str = ""  # flags that stand in for the first operand
    selects: str = ""  # flags whose value is a glob for the files to read
    recursive: str = ""  # flags that make it read folders, or "always"
    in_place: str = ""  # flags that make it write the files that it reads
    aliases: str = ""  # long=short
    stops: bool = False  # the first operand ends the flags

    @cached_property
    def values(self) -> dict[str, str]:
        groups = {"text": self.text, "read": self.reads, "edit": self.edits, "attached": self.attached}
        return {flag: role for role, flags in groups.items() for flag in flags.split()}

    @cached_property
    def short(self) -> dict[str, str]:
        return {alias.partition("=")[0]: alias.partition("=")[2] for alias in self.aliases.split()}

    def is_harmless_with(self, arguments: "Arguments") -> bool:
        return (
            self.harmless
            and not arguments.has(self.unsafe)
            and (not self.needs or arguments.has(self.needs))
            and (not self.only or arguments.has_only(self.only))
            and not any(re.fullmatch(self.unsafe_operand, word, re.DOTALL) for word in arguments.operands)
        )

    def unabbreviated(self, flag: str) -> str:
        """Only flags that matter are completed: taking a harmless flag for one of them errs on the safe side."""
        if flag in self.values or flag in self.short:
            return flag
        lists = self.unsafe, self.edits, self.in_place, self.reads, self.first, self.recursive, " ".join(self.short)
        names = " ".join(lists).split()
        return flag if flag in names else next((name for name in names if name.startswith(flag)), flag)


@dataclass
class Arguments:
    flags: list[tuple[str, str | None]] = field(default_factory=list)
    operands: list[str] = field(default_factory=list)
    after_flag: set[int] = field(default_factory=set)  # operands that may be the value of an unlisted flag
    literal_from: int | None = None  # the operand at which `--` stood

    def has(self, flags: str) -> bool:
        wanted = flags.split()
        return any(flag in wanted for flag, _ in self.flags)

    def has_only(self, flags: str) -> bool:
        return {flag for flag, _ in self.flags} <= set(flags.split())

    def values(self, flags: str) -> list[str]:
        wanted = flags.split()
        return [value for flag, value in self.flags if flag in wanted and value is not None]


def read_arguments(program: Program, words: Sequence[str]) -> Arguments:
    found, rest = Arguments(), iter(words)
    for word in rest:
        if word == "--":
            found.literal_from = len(found.operands)
            found.operands += rest
        elif word == "-" or not word.startswith("-"):
            found.operands.append(word)
            if program.stops:
                found.operands += rest
        else:
            flags = _long(program, word) if word.startswith("--") else _cluster(program, word)
            flag, value = flags.pop()
            if value is None and program.values.get(flag, "attached") != "attached":
                value = next(rest, "")
            elif value is None:
                found.after_flag.add(len(found.operands))
            found.flags += [*flags, (flag, value)]
    return found


def _long(program: Program, word: str) -> list[tuple[str, str | None]]:
    flag, equals, value = word.partition("=")
    return [(program.unabbreviated(flag), value if equals else None)]


def _cluster(program: Program, word: str) -> list[tuple[str, str | None]]:
    flags: list[tuple[str, str | None]] = []
    for end, letter in enumerate(word[1:], 2):
        if f"-{letter}" in program.values:
            return [*flags, (f"-{letter}", word[end:] or None)]
        flags.append((f"-{letter}", None))
    return flags
