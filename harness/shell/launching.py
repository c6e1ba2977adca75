"""One command's effects, through the wrappers, shells and finds that may stand before the real program."""

import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from harness.effects import Run
from harness.shell.builtins import after_builtin
from harness.shell.findings import Findings
from harness.shell.operands import Operands
from harness.shell.options import Arguments, read_arguments
from harness.shell.programs import FIND_VALUES, PROGRAMS, SHELL, SHELLS, WRAPPERS
from harness.shell.state import State
from harness.shell.syntax import UNKNOWN, check_nesting, known

_SYSTEM_FOLDERS = ("/bin", "/usr/bin")
_UNKNOWN_TEXT = "the shell text that it runs is not known. Write the commands out"
A_SCRIPT_FILE = ""


class Call(NamedTuple):
    argv: tuple[str, ...]
    state: State
    stdin: str = UNKNOWN  # its text, for a shell that reads it
    prefix: tuple[str, ...] = ()
    carried: bool = False
    depth: int = 0

    def inner(self, argv: Sequence[str], seen_through: bool) -> "Call":
        """The command that this one runs. An allow rule on the outer one covers it unless that is seen through."""
        prefix = self.prefix + self.argv[: len(self.argv) - len(argv)]
        return Call(tuple(argv), self.state, self.stdin, prefix, self.carried or not seen_through, self.depth + 1)


class Launcher:
    def __init__(self, findings: Findings, run_text: Callable[[str, State, str], list[State]]) -> None:
        self._findings, self._run_text = findings, run_text

    def launch(self, call: Call) -> list[State]:
        """Note the effects of `call`, and give the states that it may leave the shell in."""
        check_nesting(call.depth)
        program, words, state = call.argv[0], call.argv[1:], call.state
        if not known(program):
            self._findings.unknown("the program's name is not known until it runs. Write it out")
            return [state]
        if (states := after_builtin(program, words, state, self._findings)) is not None:
            self._note(call, True, builtin=True)
            return states
        if program in ("eval", "trap"):
            return self._evaluate(call)
        folder, name = os.path.split(program)
        genuine = not folder or folder in _SYSTEM_FOLDERS
        if not genuine:
            self._findings.file("guess", program if not folder.startswith(("/", "..")) else "", state)
        wrapper = next((key for key in (name, " ".join([name, *words[:1]])) if key in WRAPPERS), None)
        if wrapper:
            return self._wrapped(call, wrapper, genuine)
        if name in SHELLS and words != ("--version",):
            self._shell(call, name, genuine)
        elif name == "find":
            self._note(call, self._find(call) and genuine)
        else:
            self._program(call, name, genuine)
        return [state]

    def _note(self, call: Call, harmless: bool, builtin: bool = False) -> None:
        findings = self._findings
        taint = "" if builtin or call.argv[0] in ("echo", "printf", "true") else call.state.taint(findings.root)
        findings.add(
            Run(call.argv, call.state.cwd, findings.text, harmless, call.prefix, taint, call.carried, findings.piped)
        )

    def _program(self, call: Call, name: str, genuine: bool) -> None:
        words = call.argv[1:]
        if name in ("source", ".") and (not words or not known(words[0]) or words[0].startswith(("/dev/", "/proc/"))):
            self._findings.unknown(_UNKNOWN_TEXT)
        if re.fullmatch(r"python[\d.]*", name) and words and not words[0].startswith("-c"):
            # `python -m pip` and `python manage.py` are pip and manage.py to a deny rule.
            rest = words[1:] if words[0] == "-m" else words
            if rest and known(rest[0]) and not rest[0].startswith("-"):
                self._note(call.inner(rest, False), False)
                if rest[0] == "pytest":
                    name, words = rest[0], rest[1:]
        operands = Operands(self._findings, call.state)
        harmless = operands.note(name if genuine or name not in PROGRAMS else "", words) and genuine
        self._note(call._replace(state=operands.state), harmless)

    def _evaluate(self, call: Call) -> list[State]:
        words = [word for word in call.argv[1:] if word != "--"]
        self._note(call, True, builtin=True)
        if call.argv[0] == "eval":
            return self._text(" ".join(call.argv[1 + (call.argv[1:2] == ("--",)) :]), call.state, "eval")
        if words and not words[0].startswith("-"):
            self._text(words[0], call.state, "trap")
        return [call.state]

    def _text(self, text: str, state: State, how: str) -> list[State]:
        if not known(text):
            self._findings.unknown(_UNKNOWN_TEXT)
        # What is known of it may be denied already.
        return self._run_text(re.sub("[\0\ud800]", "${UNKNOWN}", text), state, how)

    def _wrapped(self, call: Call, name: str, genuine: bool) -> list[State]:
        program, own_operands = WRAPPERS[name]
        arguments = read_arguments(program, call.argv[len(name.split()) :])
        plain = Operands(self._findings, call.state).flags(program, arguments) and genuine
        argv, state = arguments.operands[own_operands:], call.state
        if name in ("env", "sudo"):
            argv, state = self._environment(arguments, state)
        if name == "command" and arguments.has("-v -V"):
            argv = []
        self._note(call, plain, builtin=name in ("command", "builtin"))
        if not argv:
            return [call.state]
        inner = call.inner(argv, plain)._replace(state=state)
        if name == "xargs":
            marks = arguments.values("-I -i --replace") or ["{}"] * arguments.has("-i --replace")
            filled = [word.replace(marks[-1], UNKNOWN) for word in argv] if marks else [*argv, UNKNOWN, UNKNOWN]
            inner = inner._replace(argv=tuple(filled), stdin=UNKNOWN)
        if name == "watch" or (name == "flock" and argv[0] in ("-c", "--command")):
            self._text(" ".join(argv[name == "flock" :]), state, "sh")
            return [call.state]
        states = self.launch(inner)
        return states if name in ("command", "builtin") and genuine else [call.state]

    def _environment(self, arguments: Arguments, state: State) -> tuple[list[str], State]:
        argv = [word for text in arguments.values("-S --split-string") for word in text.split()]
        if any(re.search(r"""['"\\$]|^-""", word) for word in argv):
            self._findings.unknown(_UNKNOWN_TEXT)
        argv += arguments.operands[arguments.operands[:1] == ["-"] :]
        for folder in arguments.values("-C --chdir"):
            self._findings.file("read", folder, state)
            state = state._replace(cwd=state.path(folder))
        while argv and "=" in argv[0] and known(argv[0].partition("=")[0]):
            name, _, value = argv.pop(0).partition("=")
            state = state.assign(name, value, export=True)
        return argv, state

    def _shell(self, call: Call, name: str, genuine: bool) -> None:
        arguments = read_arguments(SHELL, call.argv[1:])
        words = arguments.operands
        if arguments.has("-c"):
            text = words[0] if words else ""
        elif words and not arguments.has("-s") and known(words[0]) and not re.match(r"[-+]|/dev/|/proc/", words[0]):
            self._note(call.inner(words, False), False)
            self._program(call, name, False)
            return
        else:
            text = call.stdin if not words or arguments.has("-s") or words == ["-"] else UNKNOWN
        plain = all(flag in SHELL.only.split() for flag, _ in arguments.flags) and text != A_SCRIPT_FILE
        plain &= set(arguments.values("-o")) <= {"pipefail", "errexit", "nounset", "xtrace"}
        self._note(call, plain and genuine and name in ("bash", "sh", "dash"))
        if text.startswith(("+", "-")):
            self._findings.unknown(_UNKNOWN_TEXT)
        # A new shell has only the exported variables.
        state = call.state.without(lambda variable: variable not in call.state.exported)
        for number, word in enumerate(words[1:] if arguments.has("-c") else ()):
            state = state.assign(str(number), word)
        self._text(text, state, "bash" if name == "bash" else "sh")

    def _find(self, call: Call) -> bool:
        words = list(call.argv[1:])
        while words and re.fullmatch(r"-[HLP]|-O\d|--", words[0]):
            words.pop(0)
        count = next((index for index, word in enumerate(words) if word.startswith(("-", "(", "!"))), len(words))
        starts, rest, harmless = words[:count] or ["."], iter(words[count:]), True
        for start in starts:
            self._findings.file("list", start, call.state)
        for word in rest:
            if word in FIND_VALUES:
                self._findings.file(FIND_VALUES[word], next(rest, ""), call.state)
            elif word in ("-exec", "-execdir", "-ok", "-okdir"):
                argv: list[str] = []
                while (each := next(rest, ";")) != ";" and not (each == "+" and argv[-1:] == ["{}"]):
                    argv.append(each)
                self._for_each_file(call, argv, starts, word.endswith("dir"))
            elif word in ("-delete", "-files0-from"):
                harmless, self._findings.removes = False, True
                for start in starts:
                    self._findings.file("change", start, call.state)
            elif not known(word):
                self._findings.unknown("a word that is not known until it runs may be an action. Write it out", "read")
        return harmless

    def _for_each_file(self, call: Call, argv: list[str], starts: list[str], moves: bool) -> None:
        state = call.state._replace(cwd=UNKNOWN) if moves else call.state
        for start in starts if argv else ():
            filled = tuple(word.replace("{}", os.path.join(start, UNKNOWN)) for word in argv)
            self.launch(Call(filled, state, UNKNOWN, (), call.carried, call.depth + 1))
