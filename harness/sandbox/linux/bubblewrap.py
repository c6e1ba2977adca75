"""The Linux sandbox.

An idle keeper holds one set of namespaces for the session, so commands share a loopback and can signal each other.
Each command enters those, then gets its own mounts, and its own user namespace, which keeps the others from looking
into it. The keeper reads a pipe from harness: however harness ends, the pipe closes and the kernel ends them all.
"""

import json
import os
import shlex
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from harness.paths import parents
from harness.programs import SYSTEM_PATH, find_program
from harness.sandbox.backend import Launch, Unavailable
from harness.sandbox.linux import seccomp
from harness.sandbox.linux.procfs import LABEL, Processes
from harness.sandbox.linux.watchdog import THREAD_LIMIT, Watchdog
from harness.sandbox.mounts import PINS, Kind, Mount, Pins, Plan, same

_NAMESPACES = ("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc")
# Root owns the host's /dev/null, and could change its mode. With SIGCHLD ignored, orphans leave no zombies.
_KEEPER = '((EUID)) || mount -o remount,bind,ro /dev 2>&-; trap "" CHLD; echo ready; exec cat'
# The command travels in a variable, or `pkill -f NAME` would match the bubblewrap that runs it.
_PRELUDE = f'ulimit -c 0 -u {THREAD_LIMIT} 2>&-; eval "unset HARNESS_COMMAND; $HARNESS_COMMAND"'
_WAIT = """echo $$ >&5
read -ru 6 || { echo "Not run: a restricted file changed as the command started. Try again."; exit 126; }
exec 5>&- 6<&-; cd "$PWD" || exit
"""
_ISOLATION = ("--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--new-session", "--seccomp", "4")
_KERNEL_FILES = ("--ro-bind", "/proc", "/proc", "--dev", "/dev", "--size", str(2 << 30), "--tmpfs", "/dev/shm")
_MANY_MOUNTS = 12
_LONGEST_VARIABLE = 30_000  # characters; the kernel takes 128 KiB


class Bubblewrap:
    def __init__(self, root: Path | None, scratch: str) -> None:
        self._bwrap, nsenter = _require("bwrap", root), _require("nsenter", root)
        # The system's, since any other may lie where a plan does not show it.
        self.bash = os.path.realpath("/bin/bash" if os.path.exists("/bin/bash") else _require("bash", root))
        self._keeper, self._pid = _start_keeper(self._bwrap, self.bash)
        self._enter = [nsenter, "-t", str(self._pid), "-U", "-m", "-n", "-p", "-i", "--preserve-credentials"]
        self._filter = f"{scratch}/seccomp"
        Path(self._filter).write_bytes(seccomp.program())
        self._scratch = scratch
        self._overlays: dict[str, str | None] = {}
        self.processes = Processes(self._pid)
        if self.processes.pids():
            raise Unavailable("/proc belongs to another PID namespace")
        self._watchdog = Watchdog(self.processes, self._stop_everything, [scratch, str(root or scratch)])

    def launch(self, plan: Plan, argv: Sequence[str], env: Mapping[str, str], label: str) -> Launch:
        pins, late = plan.pins(), self._late_mounts(plan)
        options = [*_ISOLATION, *_KERNEL_FILES, "--perms", "0", "--dir", os.path.dirname(PINS), "--dir", PINS]
        for mount in plan.ordered():
            if mount.path not in late:
                options += self._options(mount, () if late else pins.get(mount.path, ()))
        options += ["--symlink", label, LABEL, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", plan.cwd]
        variables, words = _handed_over(argv, env)
        options += [word for pair in variables.items() for word in ("--setenv", *pair)]
        with tempfile.TemporaryFile(dir=self._scratch) as file:  # conda's Python has no os.memfd_create
            file.write(os.fsencode("\0".join(options) + "\0"))
            descriptors = [os.dup(file.fileno())]
        ours = f"/proc/{os.readlink('/proc/self')}/fd"
        opening, prelude = f'exec "$@" 3<{ours}/{descriptors[0]} 4<"$0"', _PRELUDE
        if late or plan.links:
            descriptors += self._finish_later(list(late.values()), pins if late else {}, plan.links)
            opening, prelude = f"{opening} 5>{ours}/{descriptors[1]} 6<{ours}/{descriptors[2]}", _WAIT + prelude
        confined = [self._bwrap, "--args", "3", self.bash, "--norc", "-c", prelude, "bash", *words]
        self._watchdog.wake()
        return Launch(["/bin/sh", "-c", opening, self._filter, *self._enter, *confined], descriptors=descriptors)

    def cover(self, label: str, mounts: Sequence[Mount], pins: Pins) -> bool:
        """Adds to the mounts of a command that is running. They hold for all its processes."""
        pids = self.processes.by_label().get(label)
        return pids is not None and self._cover(pids[0], mounts, pins)

    def adopt(self, label: str, pid: int) -> None:
        """Processes carry their label themselves."""

    def listen(self, port: int) -> socket.socket:
        from harness.sandbox.linux.namespaces import socket_in

        listener = socket_in(self._pid)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(("127.0.0.1", port))
            listener.listen(128)
        except OSError:
            listener.close()
            raise
        return listener

    def running(self) -> set[str]:
        return set(self.processes.by_label())

    def signal(self, label: str, number: int) -> None:
        self.processes.signal(label, number)

    def holds(self, label: str, client_port: int) -> bool:
        return self.processes.holds(label, client_port)

    def take_notes(self) -> list[str]:
        return self._watchdog.take_notes()

    def is_alive(self) -> bool:
        return self._keeper.poll() is None

    def close(self) -> None:
        self._watchdog.close()
        with suppress(subprocess.TimeoutExpired):
            self._keeper.communicate(timeout=2)
        self.processes.close()

    def _late_mounts(self, plan: Plan) -> dict[str, Mount]:
        """Bubblewrap slows down with the square of its mounts, so when there are many it gets only the others."""
        late = _coverable(plan)
        return late if len(late) >= _MANY_MOUNTS and self._can_cover else {}

    @cached_property
    def _can_cover(self) -> bool:
        from harness.sandbox.linux.covers import can_cover

        return can_cover(self._pid)

    def _cover(self, pid: str, mounts: Sequence[Mount], pins: Pins) -> bool:
        from harness.sandbox.linux.covers import cover

        return cover(self._pid, f"{self.processes.path}/{pid}", mounts, pins)

    def _finish_later(self, mounts: list[Mount], pins: Pins, links: list[Mount]) -> list[int]:
        """Returns the pipes on which the command gives its pid, and waits for its last mounts."""
        (pid_out, pid_in), (go_out, go_in) = os.pipe(), os.pipe()

        def finish() -> None:
            with open(pid_out) as pids, suppress(OSError), open(go_in, "w") as go:
                if (pid := pids.readline().strip()) and (not mounts or self._cover(pid, mounts, pins)):
                    if links:
                        self._cover(pid, links, {})
                    go.write("\n")

        threading.Thread(target=finish, daemon=True).start()
        return [pid_in, go_out]

    def _options(self, mount: Mount, pins: Sequence[str]) -> Iterator[str]:
        match mount.kind:
            case Kind.LINK:
                yield from ("--symlink", mount.source, mount.path)
            case Kind.SCRATCH:
                yield from ("--tmpfs", mount.path)
            case Kind.BORROWED if merged := self._overlay(mount.source):
                yield from ("--bind", merged, mount.path)
            case Kind.WRITE:
                if pins:
                    # A mount point cannot be renamed, even once it is covered up. Being covered, it does not split
                    # the tree in two, between which files could not be moved.
                    yield from ("--bind", mount.source, mount.path)
                    yield from (word for pin in pins for word in ("--tmpfs", pin))
                yield from ("--bind", mount.source, mount.path)
            case _:
                yield from ("--ro-bind", mount.source, mount.path)

    def _overlay(self, lower: str) -> str | None:
        from harness.sandbox.linux.namespaces import overlay_in

        if lower not in self._overlays:
            self._overlays[lower] = overlay_in(self._pid, lower, self._scratch)
        return self._overlays[lower]

    def _stop_everything(self) -> None:
        # One system call, which no fork can outrun. Only the session's own processes can be named from there.
        subprocess.run([*self._enter, "/bin/sh", "-c", "kill -9 -1"], env={}, input=b"", capture_output=True, cwd="/")


def _handed_over(argv: Sequence[str], env: Mapping[str, str]) -> tuple[dict[str, str], Sequence[str]]:
    """The variables and arguments of the shell that becomes the command. The unconfined programs before it get none."""
    line, words = shlex.join(argv), list[str]()
    if len(line) > _LONGEST_VARIABLE:
        line, words = '"$@"', list(argv)
    # That shell may run before the last mounts are there, so it must load no code from the workspace.
    loaders = [name for name in env if name.startswith(("LD_", "GCONV_"))]
    exports = "".join(f"export {shlex.quote(f'{name}={env[name]}')}; " for name in loaders)
    others = {name: value for name, value in env.items() if name not in loaders}
    return others | {"HARNESS_COMMAND": f"{exports}exec -- {line}"}, words


def _coverable(plan: Plan) -> dict[str, Mount]:
    """The masks and locks that lie on the host's own files, and have no mount inside them."""
    inner = {up for folder in {path.rpartition("/")[0] for path in plan.mounts} for up in (folder, *parents(folder))}
    return {
        path: mount
        for path, mount in plan.mounts.items()
        if path not in inner and (mount.kind == Kind.MASK or mount == same(Kind.READ, path))
        if (outer := plan.around(path)) and outer.is_the_hosts
    }


def _require(name: str, root: Path | None) -> str:
    if path := find_program(name, root):
        return path
    if name != "bwrap" and os.path.exists(f"/usr/bin/{name}"):
        return f"/usr/bin/{name}"
    raise Unavailable(f"{name} is not installed")


def _start_keeper(bwrap: str, bash: str) -> tuple["subprocess.Popen[bytes]", int]:
    view = ["--as-pid-1", "--dev-bind", "/", "/", "--proc", "/proc", "--info-fd", "2"]
    keeper = subprocess.Popen(
        [bwrap, *_NAMESPACES, *view, bash, "--norc", "-c", _KEEPER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={"PATH": SYSTEM_PATH},
        cwd="/",
        start_new_session=True,
    )
    assert keeper.stdout
    said = ""
    for line in map(os.fsdecode, keeper.stdout):
        if line == "ready\n":
            return keeper, json.loads(said[said.index("{") : said.index("}") + 1])["child-pid"]
        said += line
    keeper.communicate()
    raise Unavailable(said.rpartition("}")[2].strip() or f"bwrap ended with code {keeper.returncode}")
