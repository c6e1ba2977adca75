"""The macOS sandbox: the same plan as a Seatbelt profile. Seatbelt can refuse a path, but not put another there."""

import json
import os
import re
import socket
import subprocess
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from harness.sandbox.backend import Launch, Unavailable
from harness.sandbox.jobs.groups import Groups, signal_group
from harness.sandbox.mounts import Kind, Mount, Plan
from harness.sandbox.places import Places

_PROGRAM = "/usr/bin/sandbox-exec"
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/dtracehelper"))
(allow file-read* file-write* file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.FSEvents"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""  # noqa: E501


def profile(plan: Plan, closed_ports: Collection[int]) -> str:
    """The last rule that matches decides, as the deepest mount does."""
    rules = [rule for mount in plan.ordered() for rule in _rules(mount)]
    pins = (pin for top, inner in plan.pins().items() if plan.shows(top) for pin in (top, *inner))
    rules += [f"(deny file-write-unlink (literal {_path(pin)}))" for pin in pins]
    rules += [f'(deny network-outbound (remote ip "localhost:{port}"))' for port in sorted(closed_ports)]
    return "\n".join([_BASE, *rules, ""])


def listening_ports(netstat: str) -> set[int]:
    return {int(port) for port in re.findall(r"(?m)^tcp\S*\s+\d+\s+\d+\s+\S+\.(\d+)\s+\S+\s+LISTEN", netstat)}


def _rules(mount: Mount) -> Iterator[str]:
    here, source = f"(subpath {_path(mount.path)})", f"(subpath {_path(mount.source)})"
    match mount.kind:
        case Kind.WRITE:
            yield f"(allow file-read* file-write* file-link network-bind network-inbound network-outbound {source})"
        case Kind.READ | Kind.BORROWED | Kind.COPY:
            yield f"(allow file-read* {source})"
            yield f"(deny file-write* file-link {here} {source})"
        case Kind.MASK:
            # Its size and time stay in sight, by which git knows it to be unchanged.
            yield f"(deny file-read-data file-read-xattr file-write* file-link network-outbound {here})"


def _path(path: str) -> str:
    return json.dumps(os.path.realpath(path), ensure_ascii=False)


class Seatbelt:
    def __init__(self, places: Places) -> None:
        if not os.path.exists(_PROGRAM):
            raise Unavailable(f"{_PROGRAM} is missing")
        self._places = places
        self._groups = Groups()
        self._labels: dict[str, int] = {}

    def launch(self, plan: Plan, argv: Sequence[str], env: Mapping[str, str], label: str) -> Launch:
        places = self._places
        rules = profile(plan, self._ports_of_others() - plan.ports)
        Path(places.scratch, f"{label}.sb").write_bytes(os.fsencode(rules))
        moved = {"HOME": places.private_home, "TMPDIR": places.tmp, "xcrun_db": f"{places.tmp}/xcrun_db"}
        # The dynamic loader's variables would act on sandbox-exec itself, before it is confined.
        kept = {name: value for name, value in env.items() if not name.startswith("DYLD_")}
        start = ["/bin/sh", "-c", 'cd "$0" && ulimit -c 0 && exec "$@"', self._on_host(plan)]
        return Launch(
            [_PROGRAM, "-f", f"{places.scratch}/{label}.sb", *start, *argv], kept | moved | self._excludes(plan)
        )

    def adopt(self, label: str, pid: int) -> None:
        self._labels[label] = pid
        self._groups.add(pid)

    def listen(self, port: int) -> socket.socket | None:
        return None if port else socket.create_server(("127.0.0.1", 0))

    def running(self) -> set[str]:
        living = self._groups.living()
        self._labels = {label: group for label, group in self._labels.items() if group in living}
        return set(self._labels)

    def signal(self, label: str, number: int) -> None:
        if label in self._labels:
            signal_group(self._labels[label], number)

    def holds(self, label: str, client_port: int) -> bool:
        return label in self._labels and bool(self._sockets_of([self._labels[label]], f"-iTCP:{client_port}"))

    def take_notes(self) -> list[str]:
        return []

    def is_alive(self) -> bool:
        return True

    def close(self) -> None:
        self._groups.close()

    def _ports_of_others(self) -> set[int]:
        """The loopback is the host's, so its servers are closed one by one; the session's own stay open."""
        listed = subprocess.run(["/usr/sbin/netstat", "-an", "-p", "tcp"], capture_output=True, text=True).stdout
        ours = self._sockets_of(self._groups.living(), "-iTCP", "-sTCP:LISTEN")
        return listening_ports(listed) - {int(port) for port in re.findall(r"(?m)^n.*:(\d+)$", ours)}

    def _sockets_of(self, groups: list[int], *which: str) -> str:
        asked = ["/usr/sbin/lsof", "-nP", "-Fn", "-a", "-g", ",".join(map(str, groups)), *which]
        return subprocess.run(asked, capture_output=True, text=True).stdout if groups else ""

    def _on_host(self, plan: Plan) -> str:
        mount = plan.mount_of(plan.cwd)
        return mount.source + plan.cwd[len(mount.path) :] if mount else plan.cwd

    def _excludes(self, plan: Plan) -> dict[str, str]:
        """Keeps `git add -A` from failing at a file that it cannot read."""
        copies = [
            mount.source
            for mount in plan.ordered()
            if mount.kind == Kind.COPY and mount.path.endswith(("/exclude", "/ignore"))
        ]
        if not copies:
            return {}
        with open(copies[0], "a+", errors="surrogateescape") as file:
            file.seek(0)
            if (usual := self._places.users_ignores) not in file.read():
                file.write(usual)
        return {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.excludesFile", "GIT_CONFIG_VALUE_0": copies[0]}
