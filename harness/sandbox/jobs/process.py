"""Running one command to its end, confined or not."""

import errno
import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import IO

from harness.effects import Access
from harness.errors import ToolError
from harness.sandbox.jobs.groups import signal_group
from harness.sandbox.jobs.output import Output

OUTPUT_LIMIT = 1 << 30
_GRACE = 0.5  # seconds in which a stopped program may remove its lock files
_CHUNK = 1 << 20  # no pipe holds more


@dataclass(frozen=True)
class Cure:
    description: str
    access: Access
    toml: str = ""


@dataclass(frozen=True)
class Completed:
    exit_code: int
    output: str
    timed_out: bool = False
    notes: tuple[str, ...] = ()
    cures: tuple[Cure, ...] = ()


class Process:
    """A command with no input and no terminal. `reach` signals those of its processes that a group does not hold."""

    def __init__(
        self, reach: Callable[[int], None] | None = None, on_start: Callable[[int], None] | None = None
    ) -> None:
        self._on_start = on_start
        self._reach = reach
        self._errands: SimpleQueue[Callable[[bool], None]] = SimpleQueue()
        self._lock = threading.Lock()
        self._bell: int | None = None
        self._exited = threading.Event()
        self._pid = 0

    def run(
        self,
        argv: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        timeout: float,
        on_output: Callable[[str], None] | None = None,
    ) -> Completed:
        """Returns when the command exits, although its children may live on and hold its output open."""
        output = Output(on_output)
        child = _start(argv, cwd, env)
        assert child.stdout
        self._pid = child.pid
        if self._on_start:
            self._on_start(child.pid)
        rung, self._bell = os.pipe()
        threading.Thread(target=self._await_exit, args=(child,), daemon=True).start()
        try:
            in_time = self._follow(child.stdout, rung, output, time.monotonic() + timeout)
        finally:
            if not self._exited.is_set():
                self._stop()
            self._hang_up(rung)
            _finish_reading(child.stdout, output)
        notes = [f"The command printed {output.size} bytes in all."] if output.is_cut else []
        if output.size > OUTPUT_LIMIT:
            notes.append("It was stopped for printing too much.")
        code = child.wait()
        return Completed(code if code >= 0 else 128 - code, output.finish(), not in_time, tuple(notes))

    def ask(self, question: Callable[[], bool]) -> bool:
        """From another thread: have the thread that waits for the command answer. False once nobody waits."""
        answers: SimpleQueue[bool] = SimpleQueue()

        def errand(waiting: bool) -> None:
            answer = False
            try:
                answer = waiting and question()
            finally:
                answers.put(answer)

        self._errands.put(errand)
        return self._ring() and answers.get()

    def _await_exit(self, child: "subprocess.Popen[bytes]") -> None:
        child.wait()
        self._exited.set()
        self._ring()

    def _ring(self) -> bool:
        with self._lock:
            return self._bell is not None and bool(os.write(self._bell, b"."))

    def _hang_up(self, rung: int) -> None:
        with self._lock:
            assert self._bell is not None
            os.close(self._bell)
            os.close(rung)
            self._bell = None
        while not self._errands.empty():
            self._errands.get()(False)

    def _follow(self, pipe: IO[bytes], rung: int, output: Output, deadline: float) -> bool:
        with selectors.PollSelector() as selector:
            selector.register(pipe, selectors.EVENT_READ)
            selector.register(rung, selectors.EVENT_READ)
            while not self._exited.is_set() and output.size <= OUTPUT_LIMIT:
                if (left := deadline - time.monotonic()) <= 0:
                    return False
                for key, _ in selector.select(min(left, 3600)):
                    chunk = os.read(key.fd, _CHUNK)
                    if key.fd == rung:
                        deadline += self._run_errands()
                    elif chunk:
                        output.add(chunk)
                    else:
                        selector.unregister(pipe)
        return True

    def _run_errands(self) -> float:
        """Returns how long they took: the user's time is not the command's."""
        start = time.monotonic()
        while not self._errands.empty():
            self._errands.get()(True)
        return time.monotonic() - start

    def _stop(self) -> None:
        try:
            self._reach(signal.SIGTERM) if self._reach else signal_group(self._pid, signal.SIGTERM)
            self._exited.wait(_GRACE)
        finally:
            if self._reach:
                self._reach(signal.SIGKILL)
                self._exited.wait(_GRACE)
            signal_group(self._pid, signal.SIGKILL)


def _start(argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        advice = " Write long text to a file with the write tool." if error.errno == errno.E2BIG else ""
        raise ToolError(f"Could not start the command: {error.strerror}: {error.filename}.{advice}") from None


def _finish_reading(pipe: IO[bytes], output: Output) -> None:
    descriptor = pipe.fileno()
    os.set_blocking(descriptor, False)
    with suppress(BlockingIOError):
        for _ in range(2):
            if not (chunk := os.read(descriptor, _CHUNK)):
                pipe.close()
                return
            output.add(chunk)
    # A server left in the background would die of a closed pipe at its next log line.
    os.set_blocking(descriptor, True)
    threading.Thread(target=_discard, args=(pipe,), daemon=True).start()


def _discard(pipe: IO[bytes]) -> None:
    with pipe:
        while os.read(pipe.fileno(), _CHUNK):
            time.sleep(0.005)
