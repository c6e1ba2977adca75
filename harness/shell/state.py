"""What the shell may be like at one point of a line. A branch makes several such states."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from harness.shell.syntax import MAX_LENGTH, NUMBER, UNKNOWN, Unplaced, known
from harness.shell.variables import ALWAYS_EXPORTED, EVALUATED, HARMLESS, HARMLESS_VALUES, KEPT_BY_BASH

_MOST_STATES = 8
_ITEM = "\ud801"  # stands before each item in the value of an array, and cannot be typed


class State(NamedTuple):
    cwd: str  # as the shell spells it, with links unresolved; UNKNOWN after a cd to who knows where
    variables: frozenset[tuple[str, str]] = frozenset()
    exported: frozenset[str] = frozenset()
    succeeded: bool | None = None  # of the last command, where that is certain

    def get(self, name: str) -> str | None:
        """What the line gave `name`, if anything."""
        return next((value for each, value in self.variables if each == name), None)

    def value(self, name: str) -> str:
        if KEPT_BY_BASH.fullmatch(name):
            return UNKNOWN
        if (value := self.get(name)) is not None:
            return UNKNOWN if value.startswith(_ITEM) else value
        if name == "PYTHONPATH":  # so that PYTHONPATH=$PYTHONPATH:src can be judged
            return os.environ.get(name, "")
        return {"PWD": self.cwd, "HOME": os.path.expanduser("~")}.get(name, UNKNOWN)

    def items(self, name: str) -> list[str]:
        """Those of an array, or of "@" for the arguments. Empty unless all are known."""
        value = None if KEPT_BY_BASH.fullmatch(name) else self.get(name)
        return [Unplaced(item) for item in (value or "").split(_ITEM)[1:]]

    def assign_items(self, name: str, items: Sequence[str]) -> "State":
        value = "".join(_ITEM + item for item in items)
        return self.assign(name, value if value and known(value) and len(value) <= MAX_LENGTH else UNKNOWN)

    def with_arguments(self, arguments: Sequence[str] = ()) -> "State":
        """With these as $1 and so on. Any others are not known."""
        state = self._without(lambda name: name == "@" or (name.isdigit() and name != "0"))
        for number, word in enumerate(arguments[:9], 1):
            if isinstance(word, Unplaced) or UNKNOWN in word:
                break
            state = state.assign(str(number), word)
        return state.assign_items("@", arguments) if arguments else state

    def assign(self, name: str, value: str, export: bool = False) -> "State":
        variables = frozenset({*(each for each in self.variables if each[0] != name), (name, value)})
        counts = export or name in os.environ or ALWAYS_EXPORTED.fullmatch(name)
        return self._replace(variables=variables, exported=self.exported | {name} if counts else self.exported)

    def restored(self, name: str, before: "State") -> "State":
        """Without what `name=... command` set for that command alone."""
        if before.get(name) is None:
            state = self._without(lambda each: each == name)
        else:
            state = self if self.get(name) == before.get(name) else self.assign(name, UNKNOWN)
        return state if name in before.exported else state._replace(exported=state.exported - {name})

    def _without(self, unwanted: Callable[[str], bool]) -> "State":
        return self._replace(variables=frozenset(each for each in self.variables if not unwanted(each[0])))

    def as_inherited(self) -> "State":
        """A new shell has only the exported variables, and no arrays."""
        state = self._without(lambda name: name not in self.exported)
        return state._replace(variables=frozenset((name, self.value(name)) for name, _ in state.variables))

    def evaluates_text(self) -> bool:
        return any(name in EVALUATED and not is_number(value) for name, value in self.variables)

    def path(self, word: str) -> str:
        return os.path.join(self.cwd, word)

    def taint(self, root: str) -> str:
        """A variable that may make a program do something else than its name says."""
        return next((name for name in sorted(self.exported) if not self._is_harmless(name, root)), "")

    def _is_harmless(self, name: str, root: str) -> bool:
        value = self.value(name)
        if name == "PYTHONPATH":
            paths = [self.path(entry) for entry in value.split(":")]
            return all(known(path) and f"{os.path.realpath(path)}/".startswith(f"{root}/") for path in paths)
        return bool(HARMLESS.fullmatch(name)) or value in HARMLESS_VALUES.get(name, ())


def distinct(states: Iterable[State]) -> list[State]:
    unique = list(dict.fromkeys(states))
    return unique if len(unique) <= _MOST_STATES else [merged(unique)]


def merged(states: list[State]) -> State:
    """One state that covers them all, knowing only what they agree on."""
    everywhere = frozenset.intersection(*(state.variables for state in states))
    names = {name for state in states for name, _ in state.variables - everywhere}
    differing = {(name, _blurred(name, states)) for name in names}
    cwd = states[0].cwd if len({state.cwd for state in states}) == 1 else UNKNOWN
    return State(cwd, everywhere | differing, frozenset().union(*(state.exported for state in states)))


def _blurred(name: str, states: list[State]) -> str:
    values = [value for state in states if (value := state.get(name)) is not None]
    return NUMBER if all(map(is_number, values)) and name not in os.environ else UNKNOWN


def is_number(value: str) -> bool:
    return bool(re.fullmatch(f"-?[0-9{NUMBER}]+", value))


def divided(states: list[State], operator: str) -> tuple[list[State], list[State]]:
    """The states in which the command after `operator` runs, and those in which it is skipped."""
    if operator not in ("&&", "||"):
        return states, []
    wanted = operator == "&&"
    running = [state for state in states if state.succeeded in (wanted, None)]
    # A command that seems out of reach is judged all the same.
    return running or states, [
        state._replace(succeeded=not wanted) for state in states if state.succeeded is not wanted
    ]


def unsure(states: list[State]) -> list[State]:
    return distinct(state._replace(succeeded=None) for state in states)
