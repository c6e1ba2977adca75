"""A simple command's words, assignments and redirections, as the call that they make."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, product, takewhile
from typing import NamedTuple

from harness.shell.builtins import DECLARERS
from harness.shell.expansion import Expansion
from harness.shell.findings import Findings
from harness.shell.launching import Call
from harness.shell.redirects import note_redirects
from harness.shell.state import State
from harness.shell.syntax import COMMIT, MAX_LENGTH, NUMBER, UNKNOWN, Command, Piece, Vanishing, Word, literal

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL | re.ASCII)
_MOST_VANISHING = 4


class _Assignment(NamedTuple):
    name: str
    appends: bool
    value: Word


def run_simple(
    command: Command, expansion: Expansion, findings: Findings, run: Callable[[Call], list[State]]
) -> list[State]:
    """Note the command's effects, and give the states that it may leave."""
    assignments = [each for each in takewhile(bool, map(_as_assignment, command.words)) if each]
    argv = _arguments(command.words[len(assignments) :], expansion, findings)
    if not argv:
        for assignment in assignments:
            _assign(assignment, expansion, export=False)
        note_redirects(command.redirects, expansion, findings)
        return [expansion.state]
    stdin = note_redirects(command.redirects, expansion, findings)
    before = expansion.state
    prefix = tuple(_assign(assignment, expansion, export=True) for assignment in assignments)
    states = [state for each in _readings(argv) for state in run(Call(each, expansion.state, stdin, prefix))]
    for assignment in assignments:
        states = [state.restored(assignment.name, before) for state in states]
    return states


def _as_assignment(word: Word) -> _Assignment | None:
    found = word[0].kind == "text" and not word[0].quoted and _ASSIGNMENT.fullmatch(word[0].text)
    return _Assignment(found[1], bool(found[2]), [Piece("text", found[3]), *word[1:]]) if found else None


def _arguments(words: list[Word], expansion: Expansion, findings: Findings) -> tuple[str, ...]:
    if not words:
        return ()
    if not words[0][0].quoted and re.match(r"\w+\[", words[0][0].text):
        findings.unknown("an array subscript can run commands")
    program = literal(words[0])
    fields = expansion.fields_of_test if program in ("[", "test") else expansion.fields
    return tuple(
        field
        for word in words
        for field in ([expansion.string(word)] if program in DECLARERS and _as_assignment(word) else fields(word))
    )


def _assign(assignment: _Assignment, expansion: Expansion, export: bool) -> str:
    """Make the assignment, and give it as one word."""
    name, appends, value = assignment
    if not (export or appends or value[0].text) and value[-1].kind == "array":
        items = expansion.items(value[-1])
        expansion.state = expansion.state.assign_items(name, items)
        return ""
    text = (expansion.state.value(name) if appends else "") + expansion.string(value)
    expansion.state = expansion.state.assign(name, text if len(text) <= MAX_LENGTH else UNKNOWN, export)
    return f"{name}={text}"


def _readings(argv: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """A number is empty if its command failed, which can make a flag of a word, or change which word is a value."""
    choices = [_forms(word, 0 < index < len(argv) - 1) for index, word in enumerate(argv)]
    if sum(len(forms) > 1 for forms in choices) > _MOST_VANISHING:
        choices = [forms if len(forms) == 1 else [(UNKNOWN,)] for forms in choices]
    for words in product(*choices):
        yield tuple(chain.from_iterable(words))


def _forms(word: str, is_inner: bool) -> list[tuple[str, ...]]:
    if isinstance(word, Vanishing):
        return [(word,), ()] if is_inner else [(word,)]
    if NUMBER not in word:
        return [(word,)]
    emptied = {word.lstrip(NUMBER), word.replace(NUMBER, ""), word.replace(COMMIT, "").replace(NUMBER, "")} - {word}
    # After a backslash, the next character is escaped in the number's place.
    return [(word,), *((each,) for each in sorted(emptied) if each.startswith("-") or f"\\{NUMBER}" in word)]
