"""A run with a person at the terminal: the status line, the line editor, and the offer to carry out a plan."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from harness import __version__
from harness.agent.history import size_of
from harness.cli.running import words
from harness.cli.running.conversation import converse, read_plainly
from harness.cli.running.slash_commands import MODES, Commands
from harness.cli.terminal.keys import choose, silent
from harness.cli.terminal.live import LiveView
from harness.effects import Mode
from harness.events import End
from harness.session import Session
from harness.text import count, printable

if TYPE_CHECKING:
    from harness.cli.terminal.prompt import Editor

_BYTES_PER_TOKEN = 4
_CARRY_OUT = "Carry out the plan."


class Terminal:
    def __init__(self, session: Session, view: LiveView) -> None:
        self._session = session
        self._view = view
        self._screen = view.screen

    def run_once(self, prompt: str) -> int:
        self._screen.print(Text(self._status(), "dim"), Text())
        return self._run(prompt).exit_code

    def converse(self, terminated: Callable[[], bool]) -> int:
        session, screen = self._session, self._screen
        root, home = session.gate.workspace.real_root, Path.home()
        place = words.one_line(str("~" / root.relative_to(home) if root.is_relative_to(home) else root))
        screen.print(Text.assemble((f"harness {__version__}", "bold"), (f" in {place}", "dim")))
        if session.messages:
            earlier = count(len(session.messages), "earlier message")
            screen.print(Text(f"Going on from {earlier}; /history shows them.", "dim"))
        session.warm()
        converse(self._read, Commands(session, self._view, typed=True), self._run, terminated)
        if session.messages and not session.gate.workspace.origin:
            screen.print(Text(f"To go on later: harness run --resume {session.id}", "dim"))
        return 0

    def _status(self) -> str:
        session, view = self._session, self._view
        if view.tokens is None:  # an estimate, until the server has counted
            view.tokens = sum(map(size_of, session.messages)) // _BYTES_PER_TOKEN
        parts = [
            words.one_line(session.model.name, 28),
            f"{session.mode} mode" + (", dry run" if session.gate.workspace.origin else ""),
            "sandbox on" if session.gate.sandbox.confined else "NO SANDBOX",
            f"context {view.tokens / session.model.window:.0%}",
        ]
        return " · ".join(parts)

    @cached_property
    def _editor(self) -> "Editor":
        from harness.cli.terminal.prompt import Editor

        return Editor(self._session, self._status)

    def _read(self) -> str | None:
        screen = self._screen
        screen.rest()
        if not screen.animated:
            return read_plainly(self._status())
        screen.gap()
        if message := self._editor.read():
            shown = printable(self._session.gate.redact(message.strip()))
            screen.print(*screen.hang(Text("› ", "bold cyan"), Text(shown, "bold")), Text())
        return message

    def _run(self, prompt: str) -> End:
        with silent():
            end = self._session.run(prompt)
            planned = self._session.mode == Mode.PLAN and end.status in ("done", "refused") and end.answer
            if planned and (mode := self._mode_for_plan()):
                self._session.mode = mode
                return self._session.run(_CARRY_OUT)
            return end

    def _mode_for_plan(self) -> Mode | None:
        # Digits, because the first letter of the user's next message must not pick a mode.
        modes = {"1": Mode.DEFAULT, "2": Mode.ACCEPT_EDITS}
        if self._session.gate.sandbox.confined or not self._session.config.sandbox.enabled:
            modes["3"] = Mode.AUTO
        rows = [Text(), Text("Carry out this plan?", "bold")]
        for key, mode in modes.items():
            rows.append(Text.assemble("  ", (key, "bold cyan"), f"  yes, in {mode} mode: ", (MODES[mode], "dim")))
        rows.append(Text.assemble("  ", ("n", "bold cyan"), "  not now (or Enter)"))
        key = choose(f"{self._screen.render(rows)}Press {', '.join(modes)}, n: ", [*modes, "n", ""], "n")
        self._screen.print(Text())
        return modes.get(key)
