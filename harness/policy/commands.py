"""Matching commands against Bash rules: strictly to allow, generously to deny or ask."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from harness.config.schema import Rule
from harness.effects import Run
from harness.shell.spelling import Spelling, program_name, spelling_of
from harness.shell.syntax import UNKNOWN, known


class CommandPattern:
    """What stands inside Bash(...)."""

    def __init__(self, text: str | None) -> None:
        text = "*" if text is None else text
        self.open_ended = text.endswith("*")
        self._head = text[:-2] if text.endswith((":*", " *")) or text == "*" else text

    @cached_property
    def words(self) -> tuple[str, ...]:
        try:
            return tuple(shlex.split(self._head) if re.search(r"""['"\\]""", self._head) else self._head.split())
        except ValueError:
            return tuple(self._head.split())

    @cached_property
    def _regex(self) -> re.Pattern[str] | None:
        """Only for a pattern with a wildcard of its own, which may span words."""
        if "*" not in re.sub(r"""'[^']*'|"[^"]*"|\\.""", "", self._head):
            return None
        first, *middle, last = map(re.escape, " ".join(self.words).split("*"))
        # Atomic groups keep many wildcards from backtracking.
        body = first + "".join(f"(?>.*?{piece})" for piece in middle) + f".*{last}"
        return re.compile(body + ("(?: .*)?" if self.open_ended else ""), re.DOTALL)

    @cached_property
    def key_word(self) -> str:
        """A word that every spelling of a matching command holds."""
        plain = len(self.words) > 1 and all(re.fullmatch(r"\w[\w:.-]*", word) for word in self.words[1:])
        return self.words[-1] if plain else ""

    @cached_property
    def _spelling(self) -> Spelling:
        return spelling_of(self.words)

    def allows(self, run: Run) -> bool:
        if not self.words:
            return True
        # A rule may spell out the wrappers and variables too, but `timeout:*` does not allow whatever follows.
        if run.prefix and len(self.words) > len(run.prefix) and self._is(run.prefix + run.argv):
            return not run.taint or any(word.startswith(f"{run.taint}=") for word in run.prefix)
        return not run.taint and self._is(run.argv)

    def catches(self, run: Run, command: Spelling) -> bool:
        if not self.words or self._is(run.argv) or (run.prefix and self._is(run.prefix + run.argv)):
            return True
        return bool(self._regex and self._is(command.words)) or self.resembles(command)

    def resembles(self, command: Spelling, guess: bool = False) -> bool:
        """With `guess`, a word that cannot be known stands for whatever the pattern lacks."""
        wanted = self._spelling
        if not _same(command.name, wanted.name):
            return False
        any_flag = guess and any(word.startswith((UNKNOWN, f"-{UNKNOWN}")) for word in command.words)
        if not (any_flag or wanted.flags <= command.flags):
            return False
        return _lines_up([word for word, _ in wanted.operands], command, self.open_ended, guess)

    def may_be_among(self, words: set[str]) -> bool:
        """Whether its program, its subcommands and the first letters of its flags are all there, in any order."""
        if not self.words:
            return True
        wanted = self._spelling
        letters = "".join(word for word in words if word.startswith("-")).lower()
        return all(flag.lstrip("-")[:1].lower() in letters for flag in wanted.flags) and all(
            each in words or ("*" in each and any(_same(word, each) for word in words))
            for each in (wanted.name, *(word for word, _ in wanted.operands))
        )

    def _is(self, argv: Sequence[str]) -> bool:
        if self._regex:
            return bool(self._regex.fullmatch(" ".join(argv)))
        return tuple(argv[: len(self.words)] if self.open_ended else argv) == self.words


def _same(word: str, wanted: str) -> bool:
    return word == wanted or ("*" in wanted and fnmatchcase(word, wanted))


def _lines_up(wanted: list[str], command: Spelling, open_ended: bool, guess: bool) -> bool:
    """Whether the `wanted` operands lead the command's, but for those that may be a flag's value."""
    if command.unordered:
        words = [word for word, _ in command.operands]
        found = all(any(_same(word, each) or (guess and not known(word)) for word in words) for each in wanted)
        return found and (open_ended or bool(wanted) or not words)
    for word, skippable in command.operands:
        if not wanted:
            if not (open_ended or skippable):
                return False
        elif guess and not known(word):
            return wanted[0].startswith(word.partition(UNKNOWN)[0])
        elif _same(word, wanted[0]):
            wanted = wanted[1:]
        elif not skippable:
            return False
    return not wanted


class CommandRules:
    """One list's Bash rules, indexed by program and last word so that a thousand cost no more than ten."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._index: dict[str, dict[str, list[tuple[Rule, CommandPattern]]]] = defaultdict(dict)
        for rule in rules:
            pattern = CommandPattern(rule.pattern)
            first = pattern.words[0] if pattern.words else "*"
            by_word = self._index["*" if "*" in first else program_name(first)]
            by_word.setdefault(pattern.key_word, []).append((rule, pattern))

    def near(self, run: Run, guess: bool = False) -> Iterator[tuple[Rule, CommandPattern]]:
        """The rules that may match. With `guess`, a word that cannot be known may be any word."""
        names = [program_name(word) for word in (run.argv[0], *run.prefix[:1])]
        text = " ".join(run.prefix + run.argv)
        words = dict.fromkeys([*re.findall(r"[\w:.-]+", text), run.argv[0].rpartition("git-")[2], ""])
        for name in dict.fromkeys([*names, "*"]):
            by_word = self._index.get(name, {})
            for word in by_word if guess and not known(text) else words:
                yield from by_word.get(word, ())
