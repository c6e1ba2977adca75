"""Picks the view that suits where input and output go, and runs a task or a conversation in it."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness.cli.running.opening import Request, open_session
from harness.cli.running.plain import JsonView, PlainView, View, write_json
from harness.cli.running.relay import Relay
from harness.cli.running.signals import stoppable
from harness.cli.running.task import read_task
from harness.errors import HarnessError, UsageError
from harness.events import EXIT_CODES, Emit, End


def launch(prompt: list[str], request: Request, *, json: bool, markdown: Path | None) -> int:
    """Returns the exit code."""
    relay = Relay()
    with stoppable() as terminated, ExitStack() as files:
        try:
            if json:
                relay.records.append(write_json)
            if markdown:
                relay.records.append(_report_to(markdown, files))
            with ExitStack() as stack:
                run = _Run(prompt, request, stack, relay, terminated)
                return run.as_json() if json else run.on_terminal() if sys.stdout.isatty() else run.piped()
        except BaseException as error:
            relay.finish(_end_for(error))
            if isinstance(error, KeyboardInterrupt):
                return EXIT_CODES["interrupted"]
            raise
        finally:
            relay.finish()


@dataclass(frozen=True)
class _Run:
    prompt: list[str]
    request: Request
    stack: ExitStack  # closes the session
    relay: Relay
    terminated: Callable[[], bool]

    def as_json(self) -> int:
        if not self.prompt and sys.stdin.isatty():
            raise UsageError("--json has no prompt to type at. Give a prompt, or pipe one in.")
        with self.stack:
            code = self._unattended(JsonView())
        self.relay.finish(End("done", ""))  # /commands alone start no task
        return code

    def piped(self) -> int:
        self.relay.view = view = PlainView()
        return self._unattended(view)

    def on_terminal(self) -> int:
        from harness.cli.terminal.approval import ApprovalPrompt
        from harness.cli.terminal.interactive import Terminal
        from harness.cli.terminal.live import LiveView

        self.relay.view = view = LiveView()
        self.stack.callback(view.screen.rest)
        if not sys.stdin.isatty() or (self.prompt and _in_background()):
            return self._unattended(view)
        task = read_task(self.prompt) if self.prompt else None
        terminal = Terminal(open_session(self.request, self.stack, self.relay, ApprovalPrompt(view)), view)
        return terminal.run_once(task) if task else terminal.converse(self.terminated)

    def _unattended(self, view: View) -> int:
        """Nobody is asked anything, since input or output is not a terminal."""
        task = read_task(self.prompt) if self.prompt or not sys.stdin.isatty() else None
        session = open_session(self.request, self.stack, self.relay, None)
        if task and (self.prompt or self.request.dry_run):  # in a dry run, stdout has room for one patch
            return session.run(task).exit_code
        from harness.cli.running.conversation import converse, is_script, read_plainly
        from harness.cli.running.slash_commands import Commands

        commands = Commands(session, view, typed=task is None)
        if task is None:
            converse(read_plainly, commands, session.run, self.terminated)
            return 0
        if not is_script(task):
            return session.run(task).exit_code
        lines = iter(task.split("\n"))
        return converse(lambda: next(lines, None), commands, session.run, lambda: True)


def _in_background() -> bool:
    """As after `&` or under `timeout`, where touching the keyboard would stop the process."""
    try:
        return os.tcgetpgrp(0) != os.getpgrp()
    except OSError:  # not our controlling terminal, so there is no job control
        return False


def _report_to(path: Path, stack: ExitStack) -> Emit:
    from harness.cli.running.report import MarkdownReport

    try:
        return MarkdownReport(stack.enter_context(path.open("a", encoding="utf-8")))
    except OSError as error:
        raise UsageError(f"--markdown {path}: {error.strerror}. Name a file that can be written.") from None


def _end_for(error: BaseException) -> End:
    if isinstance(error, KeyboardInterrupt):
        return End("interrupted", "")
    return End("error", "", error=str(error) if isinstance(error, HarnessError | OSError) else repr(error))
