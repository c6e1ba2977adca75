"""When none of the session's processes ran. A file that changed in such a time is the user's own work."""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from harness.sandbox.linux.procfs import Processes

_PERIOD = 0.025
_CLOCK_LAG = 0.012  # files are stamped by a clock that ticks a hundred times a second, or more
_KEPT = 100_000
_SIGNS_OF_LIFE = r"State:\s+\w|ctxt_switches:\s+\d+"


class Rests:
    """Watches from now until it is closed, which must be before another command starts."""

    def __init__(self, processes: Processes, starting: dict[str, float]) -> None:
        """`starting` has the labels that are yet to be seen, and by when. Each is taken out in its turn."""
        self._processes = processes
        self._starting = starting
        self._rests: deque[list[float]] = deque(maxlen=_KEPT)
        self._state: object = None
        self._since = 0.0
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._look()
        threading.Thread(target=self._watch, daemon=True).start()

    def users_own(self, paths: Iterable[str]) -> set[str]:
        time.sleep(_CLOCK_LAG)
        self._look()
        found = set()
        for path in paths:
            with suppress(OSError), self._lock:
                changed = os.lstat(path).st_ctime
                # Whole seconds, as some file systems keep, say too little.
                if changed % 1 and any(start <= changed <= end - _CLOCK_LAG for start, end in self._rests):
                    found.add(path)
        return found

    def close(self) -> None:
        with self._lock:
            self._closed.set()

    def _watch(self) -> None:
        spent = 0.0
        while not self._closed.wait(max(_PERIOD, 50 * spent)):
            start = time.thread_time()
            self._look()
            spent = time.thread_time() - start

    def _look(self) -> None:
        with self._lock:
            if self._closed.is_set():
                return
            before, state = time.time(), self._sleepers()
            if state is None or state != self._state:
                self._state, self._since = state, time.time()
            elif self._rests and self._rests[-1][0] == self._since:
                self._rests[-1][1] = before
            else:
                self._rests.append([self._since, before])

    def _sleepers(self) -> dict[str, list[str]] | None:
        """How often each thread has been switched out so far. None unless all are asleep."""
        processes = self._processes
        if self._starting:
            seen = processes.by_label()
            for label, deadline in list(self._starting.items()):
                if label in seen or deadline < time.time():
                    del self._starting[label]
            return None
        threads = {
            thread: re.findall(_SIGNS_OF_LIFE, processes.read(pid, f"task/{thread}/status"))
            for pid in processes.pids()
            for thread in processes.threads(pid)
        }
        return threads if all(signs and signs[0][-1] in "STZ" for signs in threads.values()) else None
