"""What each kernel's sandbox provides."""

import os
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from harness.sandbox.mounts import Plan


class Unavailable(Exception):
    """The sandbox cannot start here. The message is the system's own complaint."""


@dataclass
class Launch:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    descriptors: list[int] = field(default_factory=list)  # must stay open until the command has started

    def close(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())


class Backend(Protocol):
    def launch(self, plan: Plan, argv: Sequence[str], env: Mapping[str, str], label: str) -> Launch:
        """How to run `argv` under `plan`, with each of its processes known by `label`."""

    def adopt(self, label: str, pid: int) -> None:
        """The launch of `label` has started as `pid`."""

    def listen(self, port: int) -> socket.socket | None:
        """A socket on the commands' loopback, at any port for 0. None if that loopback is the host's own."""

    def running(self) -> set[str]:
        """The labels that still have processes."""

    def signal(self, label: str, number: int) -> None: ...

    def holds(self, label: str, client_port: int) -> bool:
        """Whether a process of `label` made the connection that comes from `client_port`."""

    def take_notes(self) -> list[str]:
        """What was stopped for passing a limit, since the last call."""

    def is_alive(self) -> bool: ...

    def close(self) -> None: ...
