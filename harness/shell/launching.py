"""One command's effects, through the wrappers, shells and finds that may stand before the real program."""

import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from harness.effects import Run
from harness.shell.builtins import after_builtin
from harness.shell.find import note_find
from harness.shell.findings import Findings
from harness.shell.git import GitOperands
from harness.shell.operands import Operands
from harness.shell.options import Arguments, read_arguments
from harness.shell.programs import PROGRAMS
from harness.shell.state import State
from harness.shell.syntax import UNKNOWN, Unplaced, check_nesting, known
from harness.shell.wrappers import SHELL, SHELLS, WRAPPERS, texts_run_by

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
            self._findings.unknown_command("the program's name is not known until it runs. Write it out")
            return [state]
        if (states := after_builtin(program, words, state, self._findings)) is not None:
            self._note(call, True, builtin=True)
            return states
        if program in ("eval", "trap"):
            return self._evaluate(call)
        folder, name = os.path.split(program)
        genuine = not folder or folder in _SYSTEM_FOLDERS
        if genuine and Operands(self._findings, state).query(name, words):
            self._note(call, True)
            return [state]
        if not genuine:
            self._findings.file("guess", program if not folder.startswith(("/", "..")) else "", state)
        for text in texts_run_by(name, words):
            self._text(text, state.as_inherited(), "sh")
        wrapper = next((key for key in (name, " ".join([name, *words[:1]])) if key in WRAPPERS), None)
        if wrapper:
            return self._wrapped(call, wrapper, genuine)
        if name in SHELLS:
            self._shell(call, name, genuine)
        elif name == "find":
            self._find(call, genuine)
        else:
            self._program(call, name, genuine)
        return [state]

    def _note(self, call: Call, harmless: bool, builtin: bool = False) -> None:
        findings = self._findings
        taint = "" if builtin or call.argv[0] in ("echo", "printf", "true") else call.state.taint(findings.root)
        findings.add(
            Run(call.argv, call.state.cwd, findings.text, harmless, call.prefix, taint, call.carried, findings.piped)
        )

    def _find(self, call: Call, genuine: bool) -> None:
        def run(argv: tuple[str, ...], state: State) -> None:
            self.launch(Call(argv, state, carried=call.carried, depth=call.depth + 1))

        self._note(call, note_find(call.argv[1:], call.state, self._findings, run) and genuine)

    def _program(self, call: Call, name: str, genuine: bool) -> None:
        words = call.argv[1:]
        if name in ("source", ".") and (not words or not known(words[0]) or words[0].startswith(("/dev/", "/proc/"))):
            self._findings.unknown_command(_UNKNOWN_TEXT)
        if re.fullmatch(r"(python|php)[\d.]*", name) and words and not words[0].startswith("-c"):
            # `python -m pip` and `python manage.py` are pip and manage.py to a deny rule.
            rest = words[1:] if words[0] == "-m" else words
            if rest and known(rest[0]) and not rest[0].startswith("-"):
                self._note(call.inner(rest, False), False)
                if rest[0] == "pytest":
                    name, words = rest[0], rest[1:]
        if name in ("echo", "printf") or call.argv == ("cat",):
            self._findings.printed = call.stdin if name == "cat" else " ".join(words).replace("\\n", "\n")
        operands = (GitOperands if name == "git" else Operands)(self._findings, call.state)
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
            self._findings.unknown_command(_UNKNOWN_TEXT)
        # What is known of it may be denied already.
        return self._run_text(re.sub("[\0\ud800]", "${UNKNOWN}", text), state, how)

    def _wrapped(self, call: Call, name: str, genuine: bool) -> list[State]:
        program, own_operands = WRAPPERS[name]
        arguments = read_arguments(program, call.argv[len(name.split()) :])
        plain = Operands(self._findings, call.state).flags(program, arguments) and genuine
        argv, state = arguments.operands[own_operands:], call.state
        if name in ("env", "sudo", "cross-env"):
            argv, state = self._environment(arguments, state)
        if (name == "command" and arguments.has("-v -V")) or (name == "flock" and argv[:1] in (["-c"], ["--command"])):
            argv = []
        self._note(call, plain, builtin=name in ("command", "builtin"))
        if not argv:
            return [call.state]
        inner = call.inner(argv, plain)._replace(state=state)
        if name == "xargs":
            marks = arguments.values("-I -i --replace") or ["{}"] * arguments.has("-i --replace")
            filled = [word.replace(marks[-1], UNKNOWN) for word in argv] if marks else [*argv, UNKNOWN, UNKNOWN]
            inner = inner._replace(argv=tuple(filled), stdin=UNKNOWN)
        states = self.launch(inner)
        return states if name in ("command", "builtin") and genuine else [call.state]

    def _environment(self, arguments: Arguments, state: State) -> tuple[list[str], State]:
        argv = [word for text in arguments.values("-S --split-string") for word in text.split()]
        if any(re.search(r"""['"\\$]|^-""", word) for word in argv):
            self._findings.unknown_command(_UNKNOWN_TEXT)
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
        if text == UNKNOWN and self._findings.piped:
            text, self._findings.printed = f"{self._findings.printed}\n{UNKNOWN}", ""
        plain = arguments.has_only(SHELL.only) and text != A_SCRIPT_FILE
        plain &= set(arguments.values("-o")) <= {"pipefail", "errexit", "nounset", "xtrace"}
        self._note(call, plain and genuine and name in ("bash", "sh", "dash"))
        if text.startswith(("+", "-")):
            self._findings.unknown_command(_UNKNOWN_TEXT)
        state = call.state.as_inherited()
        if arguments.has("-c") and words[1:] and known(words[1]) and not isinstance(words[1], Unplaced):
            state = state.assign("0", words[1]).with_arguments(words[2:])
        self._text(text, state, "bash" if name == "bash" else "sh")
