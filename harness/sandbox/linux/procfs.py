"""The session's processes, through the /proc of its own namespace: no other process can be named here."""

import os
import signal
from contextlib import suppress

LABEL = "/.harness-command"  # a link in each command's read-only root, which none of its processes can shed
_PIDFD_SEND_SIGNAL = 424  # on every processor; Pythons built for old systems, such as conda's, have no wrapper


class Processes:
    def __init__(self, keeper: int) -> None:
        self._directory = os.open(f"/proc/{keeper}/root/proc", os.O_RDONLY)
        self.path = f"/proc/self/fd/{self._directory}"

    def pids(self) -> list[str]:
        try:
            return [name for name in os.listdir(self.path) if name.isdigit() and name != "1"]
        except OSError:
            return []

    def by_label(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for pid in self.pids():
            if label := self.label(pid):
                found.setdefault(label, []).append(pid)
        return found

    def read(self, pid: str, name: str) -> str:
        """Empty once the process has gone."""
        try:
            with open(f"{self.path}/{pid}/{name}", "rb") as file:
                return os.fsdecode(file.read())
        except OSError:
            return ""

    def link(self, pid: str, name: str) -> str:
        try:
            return os.readlink(f"{self.path}/{pid}/{name}")
        except OSError:
            return ""

    def parent(self, pid: str) -> str:
        return (self.read(pid, "stat").rpartition(")")[2].split() or ["", "0"])[1]

    def signal(self, label: str, number: int) -> None:
        # A process may fork between the look and the signal.
        for _ in range(200 if number == signal.SIGKILL else 1):
            if not (pids := self.by_label().get(label)):
                return
            for pid in pids:
                self.signal_one(pid, number)

    def signal_one(self, pid: str, number: int) -> None:
        from ctypes import c_long

        from harness.sandbox.linux.namespaces import LIBC

        with suppress(OSError):
            descriptor = os.open(f"{self.path}/{pid}", os.O_RDONLY)
            try:
                LIBC.syscall(*map(c_long, (_PIDFD_SEND_SIGNAL, descriptor, number, 0, 0)))
            finally:
                os.close(descriptor)

    def holds(self, label: str, client_port: int) -> bool:
        rows = [line.split() for table in ("tcp", "tcp6") for line in self.read("1", f"net/{table}").splitlines()[1:]]
        sockets = {f"socket:[{row[9]}]" for row in rows if row[1].endswith(f":{client_port:04X}")}
        owners = {name for name, pids in self.by_label().items() if any(sockets & self.open_in(pid) for pid in pids)}
        # Two sockets can share a port, and a stranger's must not pass for the holder's.
        return owners == {label}

    def close(self) -> None:
        self.path = os.devnull
        os.close(self._directory)

    def label(self, pid: str) -> str:
        if label := self.link(pid, f"root{LABEL}"):
            return label
        # A process whose first thread has ended lives on in its others.
        return next(filter(None, (self.link(pid, f"task/{each}/root{LABEL}") for each in self.threads(pid))), "")

    def threads(self, pid: str) -> list[str]:
        try:
            return os.listdir(f"{self.path}/{pid}/task")
        except OSError:
            return []

    def open_in(self, pid: str) -> set[str]:
        try:
            return {self.link(pid, f"fd/{name}") for name in os.listdir(f"{self.path}/{pid}/fd")}
        except OSError:
            return set()
