"""Stops runaway commands. Resource limits will not do: they spare root, and count memory that is only reserved."""

import os
import re
import shutil
import signal
import threading
from collections.abc import Callable, Sequence

from harness.machine import granted_memory
from harness.sandbox.linux.procfs import Processes

PROCESS_LIMIT = 1024
THREAD_LIMIT = 8192
_DISK_RESERVE = 1 << 30
_BUSY_WRITER = 1 << 20  # bytes in one period
_PERIOD = 0.1
_PAGE = os.sysconf("SC_PAGE_SIZE")


def memory_limit() -> int:
    """Half of what the machine, or the container, has; the model needs the rest."""
    return granted_memory() // 2


def free_space(path: str) -> int:
    try:
        return shutil.disk_usage(path).free
    except OSError:
        return 0


class Watchdog:
    def __init__(self, processes: Processes, stop_everything: Callable[[], None], disks: Sequence[str]) -> None:
        self._disks = disks
        self._written: dict[str, int] = {}
        self._processes = processes
        self._stop_everything = stop_everything
        self._notes: list[str] = []
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def wake(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return list(dict.fromkeys(notes))

    def close(self) -> None:
        self._closed.set()
        if self._thread.ident:
            self._thread.join()

    def _watch(self) -> None:
        limit = memory_limit()
        reserves = {disk: min(_DISK_RESERVE, free_space(disk) // 2) for disk in self._disks}
        while not self._closed.wait(_PERIOD):
            pids = self._processes.pids()
            if len(pids) > PROCESS_LIMIT:
                self._notes.append(f"All commands were stopped, for starting more than {PROCESS_LIMIT} processes.")
                self._stop_everything()
            elif sum(map(self._resident, pids)) > limit:
                self._stop_the_largest(limit)
            elif pids and any(free_space(disk) < reserve for disk, reserve in reserves.items()):
                self._stop_the_writers()
            else:
                self._written = {}

    def _stop_the_largest(self, limit: int) -> None:
        # Forked workers share most of their memory, which only this slower measure counts once.
        used = {label: sum(map(self._share, pids)) for label, pids in self._processes.by_label().items()}
        if sum(used.values()) > limit:
            self._notes.append(f"A command was stopped, for using more than {limit >> 20} MiB of memory.")
            self._processes.signal(max(used, key=used.__getitem__), signal.SIGKILL)

    def _stop_the_writers(self) -> None:
        """Only those, since something else may be filling the disk, and a command must be able to clear it."""
        before = self._written
        self._written = {label: sum(map(self._writes, pids)) for label, pids in self._processes.by_label().items()}
        for label, written in self._written.items():
            if written - before.get(label, written) > _BUSY_WRITER:
                self._notes.append("A command was stopped, because it was about to fill the disk.")
                self._processes.signal(label, signal.SIGKILL)

    def _writes(self, pid: str) -> int:
        return sum(map(int, re.findall(r"wchar: (\d+)", self._processes.read(pid, "io"))))

    def _resident(self, pid: str) -> int:
        return int((self._processes.read(pid, "statm") or "0 0").split()[1]) * _PAGE

    def _share(self, pid: str) -> int:
        lines = self._processes.read(pid, "smaps_rollup").splitlines()
        return sum(int(line.split()[1]) << 10 for line in lines if line.startswith(("Pss_Anon:", "Pss_Shmem:")))
