"""Runs a server's jobs one at a time on the main thread, where a signal can stop one as Ctrl-C would.

One at a time, because jobs share a working tree and its undo history. The protocol runs on an event loop beside it.
"""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from types import FrameType
from typing import Any

CANCEL = signal.SIGUSR1
STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass
class Job:
    """`work` is given `post`. What it posts arrives in `messages`, and last of all its result or its exception."""

    work: Callable[[Callable[[object], None]], object]
    messages: asyncio.Queue[object] = field(default_factory=asyncio.Queue)
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    cancelled: bool = False

    def post(self, message: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(self.messages.put_nowait, message)


class Worker:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._current: Job | None = None
        self._stopping = False
        self._failure: BaseException | None = None

    @property
    def busy(self) -> bool:
        return self._current is not None or not self._jobs.empty()

    def submit(self, job: Job) -> Job:
        self._jobs.put(job)
        return job

    def cancel(self, job: Job) -> None:
        """Does nothing to a job that has ended."""
        job.cancelled = True
        if self._current is job:
            _interrupt()

    def serve(self, protocol: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Work until `protocol` returns or the process is told to stop."""
        for number in (CANCEL, *STOPS):
            if number == CANCEL or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._on_signal)
        threading.Thread(target=self._speak, args=(protocol,), daemon=True).start()
        while (job := self._jobs.get()) and not self._stopping:
            self._run(job)
        if self._failure:
            raise self._failure

    def _speak(self, protocol: Callable[[], Coroutine[Any, Any, None]]) -> None:
        try:
            asyncio.run(protocol())
        except BaseException as error:
            self._failure = error
        self._stopping = True
        self._jobs.put(None)
        _interrupt()

    def _run(self, job: Job) -> None:
        outcome: object = InterruptedError("The call was stopped.")
        with suppress(KeyboardInterrupt):
            try:
                self._current = job
                if not job.cancelled:
                    outcome = job.work(job.post)
            except Exception as error:
                outcome = error
            finally:
                self._current = None
        job.post(outcome)

    def _on_signal(self, number: int, _frame: FrameType | None) -> None:
        if number == signal.SIGINT and self._stopping:  # the user will not wait
            raise KeyboardInterrupt
        if number != CANCEL:
            self._stopping = True
            self._jobs.put(None)
        if self._current and (self._current.cancelled or self._stopping):
            self._current = None  # so that its cleaning up is not interrupted in turn
            raise KeyboardInterrupt


def _interrupt() -> None:
    signal.pthread_kill(threading.main_thread().ident or 0, CANCEL)
