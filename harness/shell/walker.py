"""A bash line as its effects: every command that it can run, in every state that it can be in by then."""

import re
from collections.abc import Callable, Sequence

from harness.effects import Effect, Unknown
from harness.shell.builtins import note_double_test
from harness.shell.expansion import Expansion
from harness.shell.findings import Findings
from harness.shell.launching import Call, Launcher
from harness.shell.redirects import may_fail, note_redirects
from harness.shell.rustup import distrust_own_toolchains
from harness.shell.scanner import Scanner
from harness.shell.simple import run_simple
from harness.shell.state import State, distinct, divided, merged, unsure
from harness.shell.syntax import (
    MAX_LENGTH,
    UNKNOWN,
    BadSyntax,
    Chain,
    Command,
    Compound,
    Node,
    OverLimit,
    check_nesting,
    known,
    literal,
)

_MOST_ROUNDS = 1_000  # of a `for`, all loops around it counted, that are followed one by one


def analyse(line: str, cwd: str, root: str) -> list[Effect]:
    findings = Findings(root, line)
    try:
        if len(line) > MAX_LENGTH:
            raise OverLimit(f"it is longer than {MAX_LENGTH} characters. Split it, or write the text to a file")
        if re.search("[\0\ud800-\udfff]", line):
            raise OverLimit("it holds a NUL or other bytes that are not text")
        Walker(findings).line(line, State(cwd))
    except OverLimit as error:
        return [Unknown(str(error), line[:200], "limit")]
    except RecursionError:
        return [Unknown("it nests too deep. Write it more simply", line[:200], "limit")]
    return distrust_own_toolchains(list(findings.effects))


class Walker:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._launcher = Launcher(findings, self._inline)
        self._functions: dict[str, list[Node]] = {}
        self._certain: set[str] = set()  # functions that are surely defined by now
        self._unsets = False  # unless they were removed again
        self._calling: list[str] = []
        self._uncalled: dict[str, list[tuple[Node, list[State]]]] = {}  # each body, and where it was defined
        self._traps: list[str] = []
        self._jumps: list[State] = []  # at a break, a continue or a return
        self._visited: dict[State, None] = {}
        self._depth, self._rounds = 0, 1

    def line(self, text: str, state: State) -> None:
        ends = self._parse_and_walk(text, state)
        self._depth += 1  # what follows is not at the top of the line
        while self._uncalled:
            name, definitions = self._uncalled.popitem()
            for body, states in definitions:
                self._call_function(name, body, states)
        if self._traps:
            anywhere = merged([*self._visited, *ends])
            for trap in self._traps.copy():
                if {each._replace(succeeded=None) for each in self._parse_and_walk(trap, anywhere)} != {anywhere}:
                    self._findings.unknown("a trap changes the shell's folder or variables")

    def _inline(self, text: str, state: State, how: str) -> list[State]:
        """Shell text that a command runs: in a new `bash` or `sh`, by `eval`, or at any time as a `trap`."""
        outer = self._findings.text, self._certain
        if how == "trap":
            self._traps.append(text)
            return [state]
        self._certain = set()
        states = self._parse_and_walk(text, state, posix=how == "sh")
        self._findings.text, self._certain = outer
        return states

    def _parse_and_walk(self, text: str, state: State, posix: bool = False) -> list[State]:
        self._findings.spend(len(text) // 4)
        scanner = Scanner(text, self._depth // 2, extglob="extglob" in self._findings.line)
        try:
            node = scanner.script()
        except BadSyntax as error:
            self._findings.add(Unknown(f"it does not parse: {error}", text, "syntax", line=text))
            # bash runs the lines before a syntax error, so deny rules must see them.
            return self._walk(Chain([(command, ";") for command in scanner.commands]), [state])
        if posix and scanner.only_bash:
            self._findings.unknown("sh reads this syntax differently. Use bash -c")
        return self._walk(node, [state])

    def _walk(self, node: Node, states: list[State]) -> list[State]:
        if isinstance(node, Command):
            states = distinct(after for state in states for after in self._command(node, state))
            if any(state.evaluates_text() for state in states):
                self._findings.unknown("it sets a variable whose value bash evaluates")
            return states
        self._depth += 1
        check_nesting(self._depth // 3)
        states = self._chain(node, states) if isinstance(node, Chain) else self._compound(node, states)
        self._depth -= 1
        return states

    def _chain(self, chain: Chain, states: list[State]) -> list[State]:
        piped, before, list_start = self._findings.piped, ";", states
        skipped: list[State] = []
        for node, after in chain.links:
            in_pipe = before in ("|", "|&")
            if not in_pipe:
                states, skipped = divided(states, before)
            self._findings.piped = piped or in_pipe
            if self._depth == 1 and (before, after) == (";", ";") and isinstance(node, Compound):
                self._certain |= {_function_name(node)} if node.kind == "function" else set()
            ends = self._walk(node, states)
            if after not in ("|", "|&"):
                ends = unsure(states) if in_pipe else ends
                leaves = not in_pipe and skipped and _is_exit(node) and "exit" not in self._functions
                states = skipped if leaves else distinct(ends + skipped)
            if after in (";", "&"):
                states = list_start = unsure(list_start) if after == "&" else states
            before = ";" if after == "&" else after
        self._findings.piped = piped
        return states

    def _compound(self, node: Compound, states: list[State]) -> list[State]:
        if not node.redirects:
            return self._body(node, states)
        states = self._walk(node.redirects, states)
        ends = self._body(node, states)
        return distinct(ends + unsure(states)) if may_fail(node.redirects) else ends

    def _body(self, node: Compound, states: list[State]) -> list[State]:
        match node.kind, node.parts:
            case "{", [body]:
                return self._walk(body, states)
            case "!", [body]:
                return unsure(self._walk(body, states))
            case "(", [body]:
                self._walk(body, states)
            case "function", [_, body]:
                self._define(_function_name(node), body, states)
            case "if", parts:
                return self._branches(parts, states)
            case _, [head, body]:
                first = head.links[0][0] if isinstance(head, Chain) else head
                if isinstance(first, Command) and first.kind == "for":
                    return distinct(end for state in states for end in self._for(first, body, state))
                return self._repeat(lambda states: self._round(head, body, states), states)
        return unsure(states)

    def _branches(self, parts: list[Node], states: list[State]) -> list[State]:
        ends: list[State] = []
        for condition, branch in zip(parts[::2], parts[1::2], strict=False):
            tested = self._walk(condition, states)
            ends += self._walk(branch, divided(tested, "&&")[0])
            states = divided(tested, "||")[0]
        return unsure(ends + (self._walk(parts[-1], states) if len(parts) % 2 else states))

    def _round(self, head: Node, body: Node, states: list[State]) -> list[State]:
        tested = self._walk(head, states)
        return tested + self._walk(body, tested)

    def _repeat(self, once: Callable[[list[State]], list[State]], states: list[State]) -> list[State]:
        """Go round until nothing new can happen, forgetting whatever keeps changing."""
        states = unsure(states)
        while True:
            jumps = len(self._jumps)
            reached = unsure(states + once(states) + self._jumps[jumps:])
            if set(reached) <= set(states) or [merged(reached)] == states:
                return states
            states = [merged(reached)]

    def _for(self, head: Command, body: Node, state: State) -> list[State]:
        self._findings.text = head.text
        name = literal(head.words[0]) or UNKNOWN
        if not name.isidentifier():
            self._findings.unknown("the loop's variable has no plain name")
        expansion = Expansion(state, self._findings, self._substitute)
        values = [value for word in head.words[1:] for value in expansion.fields(word)]
        states, rounds = [expansion.state], self._rounds
        self._findings.spend(4 * len(values))
        if not values or len(values) * rounds > _MOST_ROUNDS or not known("".join(values)):
            some = merged([State(UNKNOWN).assign(name, value) for value in values or [UNKNOWN]]).value(name)
            return self._repeat(lambda states: self._walk(body, [each.assign(name, some) for each in states]), states)
        self._rounds *= len(values)
        jumps = len(self._jumps)
        for value in values:
            latest = len(self._jumps)
            states = distinct(self._walk(body, [each.assign(name, value) for each in states]) + self._jumps[latest:])
        self._rounds = rounds
        return unsure(states + self._jumps[jumps:])

    def _define(self, name: str, body: Node, states: list[State]) -> None:
        self._findings.redefines = True
        if body not in self._functions.setdefault(name, []):
            self._functions[name].append(body)
        if name == "command_not_found_handle":
            self._findings.unknown("bash itself may call this function")
        # Where it is defined at the top of the line, every call is seen later, with its arguments.
        if name in self._certain and self._depth == 2:
            self._uncalled.setdefault(name, []).append((body, states))
        else:
            self._call_function(name, body, states)

    def _call_function(self, name: str, body: Node, states: list[State], arguments: Sequence[str] = ()) -> list[State]:
        if name in self._calling:
            self._findings.unknown("a function calls itself")
            return states
        self._calling.append(name)
        jumps = len(self._jumps)
        ends = self._walk(body, [state.with_arguments(arguments) for state in states])
        # The caller has its own arguments again, also in a loop that a jump in here is taken to leave.
        self._jumps[jumps:] = [state.with_arguments() for state in self._jumps[jumps:]]
        self._calling.pop()
        return unsure([state.with_arguments() for state in ends] + self._jumps[jumps:])

    def _substitute(self, node: Node, state: State) -> None:
        piped, self._findings.piped = self._findings.piped, False
        self._walk(node, [state])
        self._findings.piped = piped

    def _command(self, command: Command, state: State) -> list[State]:
        self._findings.spend(4)
        self._findings.text = command.text
        state = state._replace(succeeded=None)
        self._visited[state] = None
        expansion = Expansion(state, self._findings, self._substitute)
        if command.kind == "simple":
            states = run_simple(command, expansion, self._findings, self._run)
            return [*states, state] if may_fail(command) else states
        words = [expansion.string(word) for word in command.words]
        if command.kind == "test":
            note_double_test(words, expansion, self._findings)
        note_redirects(command.redirects, expansion, self._findings)
        return [expansion.state]

    def _run(self, call: Call) -> list[State]:
        name, states = call.argv[0], []
        for body in self._functions.get(name, []).copy():
            text = self._findings.text
            states += self._call_function(name, body, [call.state], call.argv[1:])
            self._findings.text = text
            self._uncalled.pop(name, None)
        self._unsets |= "unset" in call.argv[:2]
        if name not in self._certain or self._unsets:
            states += self._launcher.launch(call)
        if {"break", "continue", "return"} & set(call.argv[:2]):
            self._jumps.append(call.state)
        return states


def _is_exit(node: Node) -> bool:
    return isinstance(node, Command) and bool(re.fullmatch(r"exit( \d+)?", node.text))


def _function_name(node: Compound) -> str:
    name = node.parts[0]
    return "".join(piece.text for piece in name.words[0]) if isinstance(name, Command) else ""
