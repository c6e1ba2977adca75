"""Picks the view that suits where input and output go, and runs a task or a conversation in it."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType

from harness.cli.terminal.opening import Request, open_session
from harness.cli.terminal.plain import JsonView, PlainView, View, write_json
from harness.errors import HarnessError, UsageError
from harness.events import EXIT_CODES, Emit, End, Event, Start

_LONGEST_INPUT = 32 << 20


class Relay:
    """Hands each event to the view, which a person reads, and to the records, which always close with an end."""

    def __init__(self) -> None:
        self.view: Emit = lambda event: None
        self.records: list[Emit] = []
        self.terminated = False
        self._end: End | None = None  # held back, since closing the session may still bring a notice

    def __call__(self, event: Event) -> None:
        if isinstance(event, Start):
            self.finish()
        if isinstance(event, End):
            self._end = event
        else:
            for record in self.records:
                record(event)
        self.view(event)

    def finish(self, fallback: End | None = None) -> None:
        end, self._end = self._end or fallback, None
        if end:
            for record in self.records:
                record(end)

    def terminate(self, number: int, frame: FrameType | None) -> None:
        """Stop as Ctrl-C does, so that everything is cleaned up, and then leave."""
        self.terminated = True
        raise KeyboardInterrupt


def launch(prompt: list[str], request: Request, *, json: bool, markdown: Path | None) -> int:
    """Returns the exit code."""
    relay = Relay()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, relay.terminate)
    with _waking(), ExitStack() as files:
        try:
            if json:
                relay.records.append(write_json)
            if markdown:
                relay.records.append(_report_to(markdown, files))
            with ExitStack() as stack:
                run = _as_json if json else _on_terminal if sys.stdout.isatty() else _piped
                return run(prompt, request, stack, relay)
        except BaseException as error:
            relay.finish(_end_for(error))
            if isinstance(error, KeyboardInterrupt):
                return EXIT_CODES["interrupted"]
            raise
        finally:
            relay.finish()


@contextmanager
def _waking() -> Iterator[None]:
    """Python misses a Ctrl-C that comes just before a blocking call, until the next signal. So send some."""
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _as_json(prompt: list[str], request: Request, stack: ExitStack, relay: Relay) -> int:
    if not prompt and _typed():
        raise UsageError("--json has no prompt to type at. Give a prompt, or pipe one in.")
    code = _unattended(prompt, request, stack, relay, JsonView())
    stack.close()
    relay.finish(End("done", ""))  # /commands alone start no task
    return code


def _piped(prompt: list[str], request: Request, stack: ExitStack, relay: Relay) -> int:
    relay.view = view = PlainView()
    return _unattended(prompt, request, stack, relay, view)


def _unattended(prompt: list[str], request: Request, stack: ExitStack, relay: Relay, view: View) -> int:
    """Nobody is asked anything, since input or output is not a terminal."""
    task = _task(prompt) if prompt or not _typed() else None
    session = open_session(request, stack, relay, None)
    if prompt and task:
        return session.run(task).exit_code
    from harness.cli.terminal.commands import Commands
    from harness.cli.terminal.conversation import converse, is_script, read_plainly

    commands = Commands(session, view, typed=task is None)
    if task is None:
        converse(read_plainly, commands, session.run, lambda: relay.terminated)
        return 0
    if request.dry_run or not is_script(task):  # stdout has room for one patch
        return session.run(task).exit_code
    lines = iter(task.split("\n"))
    return converse(lambda: next(lines, None), commands, session.run, lambda: True)


def _on_terminal(prompt: list[str], request: Request, stack: ExitStack, relay: Relay) -> int:
    from harness.cli.terminal.approval import ApprovalPrompt
    from harness.cli.terminal.interactive import Terminal
    from harness.cli.terminal.live import LiveView

    relay.view = view = LiveView()
    stack.callback(view.screen.rest)
    if not _typed() or (prompt and _in_background()):
        return _unattended(prompt, request, stack, relay, view)
    task = _task(prompt) if prompt else None
    terminal = Terminal(open_session(request, stack, relay, ApprovalPrompt(view)), view)
    return terminal.run_once(task) if task else terminal.converse(lambda: relay.terminated)


def _typed() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _in_background() -> bool:
    """As after `&` or under `timeout`, where touching the keyboard would stop the process."""
    try:
        return os.tcgetpgrp(0) != os.getpgrp()
    except OSError:  # not our controlling terminal, so there is no job control
        return False


def _task(prompt: list[str]) -> str:
    """A last word of `-` stands for standard input."""
    reads = not prompt or prompt[-1] == "-"
    task = f"{' '.join(prompt[:-1])}\n\n{_standard_input()}" if reads else " ".join(prompt)
    if not task.strip():
        raise UsageError('The prompt is empty. Give one, as in: harness run "fix the failing test"')
    return task.strip()


def _standard_input() -> str:
    data = sys.stdin.buffer.read(_LONGEST_INPUT + 1) if sys.stdin else b""
    if len(data) > _LONGEST_INPUT:
        raise UsageError("Standard input is over 32 MiB. Save it in a file, and name that in the prompt.")
    if b"\0" in data:
        raise UsageError("Standard input is binary or UTF-16. Pipe in UTF-8 text.")
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _report_to(path: Path, stack: ExitStack) -> Emit:
    from harness.cli.terminal.report import MarkdownReport

    try:
        return MarkdownReport(stack.enter_context(path.open("a", encoding="utf-8")))
    except OSError as error:
        raise UsageError(f"--markdown {path}: {error.strerror}. Name a file that can be written.") from None


def _end_for(error: BaseException) -> End:
    if isinstance(error, KeyboardInterrupt):
        return End("interrupted", "")
    return End("error", "", error=str(error) if isinstance(error, HarnessError | OSError) else repr(error))
