"""SSH and signatures for one git command. The keys and the agents never enter the sandbox.

Git is given a stub for `ssh` and for `gpg`. The stub rings a bell; harness checks that the git on the command line
called it, not a hook, and runs the real program outside on the stub's pipes.
"""

import os
import re
import shlex
import signal
import stat
import subprocess
import tempfile
import threading
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from harness.errors import HarnessError
from harness.programs import program_environment, require_program
from harness.sandbox.approved import APPROVED, FETCH, PUSH, SIGN
from harness.sandbox.git.remotes import Remotes
from harness.sandbox.git.settings import GitSettings, gitconfig
from harness.sandbox.linux.bubblewrap import Bubblewrap
from harness.sandbox.linux.procfs import Processes
from harness.sandbox.mounts import Kind, Mount

_INSIDE = "/run/harness"
_STUB = f"""#!{{bash}} -p
trap 'exit 0' USR1
trap 'exit 1' USR2
exec 9<>{_INSIDE}/never
(echo $$ >{_INSIDE}/bell)
read -ru 9
"""
_SSH_CALL = r"(?:-[46]\0)?(?:-o\0SendEnv=GIT_PROTOCOL\0)?(?:-[46]\0)?(?:-p\0(\d+)\0)?(\w[\w.@:%-]*)\0git-(upload|receive)-pack '([^'\0]+)'"  # noqa: E501
_WRAPPERS = ("timeout", "time")


class _Refused(HarnessError):
    pass


class Keys:
    def __init__(
        self,
        root: Path,
        settings: GitSettings,
        services: Collection[str],
        remotes: Remotes | None,
        backend: Bubblewrap,
        scratch: str,
    ) -> None:
        self._root = root
        self._settings = dict(settings)
        self._services = services
        self._remotes = remotes
        self._processes = backend.processes
        self._children: list[subprocess.Popen[bytes]] = []
        self._directory = tempfile.mkdtemp(dir=scratch)
        self.mount = Mount(Kind.READ, _INSIDE, self._directory)
        signing = [(key, value) for key, value in settings if key in ("commit.gpgsign", "tag.gpgsign")]
        texts = dict.fromkeys(("ssh", "sign"), _STUB.format(bash=backend.bash)) | {"gitconfig": gitconfig(settings)}
        texts["signing"] = "".join(f"[{key.split('.')[0]}]\ngpgsign = {value}\n" for key, value in signing)
        texts["signing"] += f"[gpg]\nformat = openpgp\nprogram = {_INSIDE}/sign\n"
        for name, text in texts.items():
            Path(self._directory, name).write_bytes(os.fsencode(text))
            os.chmod(f"{self._directory}/{name}", 0o700)
        for name in ("bell", "never"):
            os.mkfifo(f"{self._directory}/{name}")
        self._bell = os.open(f"{self._directory}/bell", os.O_RDWR)

    def variables(self, git_directory: str) -> dict[str, str]:
        return {
            "GIT_SSH_COMMAND": f"{_INSIDE}/ssh",
            "GIT_SSH_VARIANT": "ssh",
            # Earlier commands can have rewritten the one in the private home.
            "GIT_CONFIG_GLOBAL": f"{_INSIDE}/gitconfig",
            # For this repository alone: a hook may run tests that commit in others.
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "includeIf.gitdir:{}.path".format(re.sub(r"([\\*?\[])", r"\\\1", git_directory)),
            "GIT_CONFIG_VALUE_0": f"{_INSIDE}/signing",
        }

    def serve(self, label: str, may_reach: Callable[[str, int], bool]) -> None:
        def answer_each() -> None:
            answered = set()
            with open(self._bell, "rb") as bell:
                while (pid := bell.readline(20).strip().decode(errors="replace")) != "closed":
                    if pid not in answered and pid in self._processes.by_label().get(label, ()):
                        answered.add(pid)
                        threading.Thread(target=self._answer, args=(pid, may_reach), daemon=True).start()

        threading.Thread(target=answer_each, daemon=True).start()

    def close(self) -> None:
        self._services = ()
        for child in self._children:
            child.kill()
        with suppress(OSError), open(os.open(f"{self._directory}/bell", os.O_WRONLY | os.O_NONBLOCK), "wb") as bell:
            bell.write(b"\nclosed\n")

    def _answer(self, pid: str, may_reach: Callable[[str, int], bool]) -> None:
        processes, succeeded = self._processes, False
        with suppress(OSError), ExitStack() as stack:
            source, sink, errors = (stack.enter_context(_pipe_of(processes, pid, number)) for number in range(3))
            try:
                match processes.read(pid, "cmdline").split("\0")[2:-1]:
                    case _ if not _is_from_the_users_git(processes, pid):
                        raise _Refused("only the git command itself may use the user's keys, not a hook or a script")
                    case [stub, *arguments] if stub == f"{_INSIDE}/ssh":
                        command = self._ssh_command(arguments, may_reach)
                        succeeded = self._start(command, source, sink, errors).wait() == 0
                    case [_, "--status-fd=2", "-bsau", key] if SIGN in self._services:
                        succeeded = self._sign(key, source, sink, errors)
                    case _:
                        raise _Refused("the sandbox can only make a signature, not check one")
            except HarnessError as error:
                errors.write(f"harness: {error}\n".encode())
        processes.signal_one(pid, signal.SIGUSR1 if succeeded else signal.SIGUSR2)

    def _ssh_command(self, arguments: list[str], may_reach: Callable[[str, int], bool]) -> list[str]:
        if not (call := re.fullmatch(_SSH_CALL, "\0".join(arguments))):
            raise _Refused("the sandbox passes on only git's own fetch and push")
        port, login, direction, path = call.groups()
        is_wanted = APPROVED in self._services or (self._remotes and self._remotes.has(login, port, path))
        if (PUSH if direction == "receive" else FETCH) not in self._services or not is_wanted:
            raise _Refused(f"using the user's SSH key for {login}:{path} needs their approval")
        if not may_reach(login.rpartition("@")[2].lower(), int(port or 22)):
            raise _Refused(f"the sandbox does not let commands reach {login}")
        chosen = os.environ.get("GIT_SSH_COMMAND") or self._settings.get("core.sshcommand")
        words = shlex.split(chosen) if chosen else [os.environ.get("GIT_SSH", "ssh")]
        program, *options = map(os.path.expandvars, words)
        return [self._program(program), *options, *arguments]

    def _sign(self, key: str, source: IO[bytes], sink: IO[bytes], errors: IO[bytes]) -> bool:
        kind = self._settings.get("gpg.format", "openpgp")
        default = {"ssh": "ssh-keygen", "x509": "gpgsm"}.get(kind) or self._settings.get("gpg.program", "gpg")
        program = self._program(self._settings.get(f"gpg.{kind}.program", default))
        with tempfile.TemporaryDirectory(dir=os.path.dirname(self._directory)) as scratch:
            payload = Path(scratch, "payload")
            payload.write_bytes(source.read(1 << 24))
            if not re.match(rb"(tree|object) [0-9a-f]{40,64}\n", payload.read_bytes()):
                raise _Refused("only commits and tags are signed")
            if kind != "ssh":
                with payload.open("rb") as text:
                    return self._start([program, "--status-fd=2", "-bsau", key], text, sink, errors).wait() == 0
            key = os.path.expanduser(self._settings.get("user.signingkey", ""))
            if key.startswith(("key::", "ssh-")):
                Path(scratch, "key").write_text(key.removeprefix("key::"))
                key = f"{scratch}/key"
            command = [program, "-Y", "sign", "-n", "git", "-f", key, str(payload)]
            if self._start(command, source, errors, errors).wait():
                return False
            # Git stores whatever signature it is handed, but waits for gpg's word.
            sink.write(payload.with_suffix(".sig").read_bytes())
            errors.write(b"\n[GNUPG:] SIG_CREATED \n")
            return True

    def _program(self, name: str) -> str:
        path = os.path.expanduser(name)
        if "/" not in path:
            return require_program(path, self._root)
        is_the_agents = any(each.is_relative_to(self._root) for each in (Path(path), Path(path).resolve()))
        if is_the_agents or not os.path.isabs(path):
            raise _Refused(f"{name} is in the workspace, so it cannot be given the user's keys")
        return path

    def _start(self, argv: list[str], *streams: IO[bytes]) -> "subprocess.Popen[bytes]":
        source, sink, errors = streams
        env = program_environment(self._root) | {"GIT_PROTOCOL": "version=2"}
        child = subprocess.Popen(
            argv, stdin=source, stdout=sink, stderr=errors, cwd="/", env=env, start_new_session=True
        )
        self._children.append(child)
        return child


def _pipe_of(processes: Processes, pid: str, number: int) -> IO[bytes]:
    """One of a process's streams. Only a pipe will do: anything else could be a file that is read-only there."""
    handle = os.open(f"{processes.path}/{pid}/fd/{number}", os.O_PATH)
    try:
        is_pipe = stat.S_ISFIFO(os.fstat(handle).st_mode) and os.readlink(f"/proc/self/fd/{handle}").startswith("pipe:")
        return open(f"/proc/self/fd/{handle}" if is_pipe else os.devnull, "wb" if number else "rb", buffering=0)
    finally:
        os.close(handle)


def _is_from_the_users_git(processes: Processes, stub: str) -> bool:
    """Whether `stub` answers to a git that the command line itself started, over a pipe that this git made."""
    ancestors = [processes.parent(stub)]
    while processes.label(parent := processes.parent(ancestors[-1])):
        ancestors.append(parent)
    names = [os.path.basename(processes.link(pid, "exe")) for pid in ancestors]
    if "git" not in names[:2]:
        return False
    git = ancestors[names.index("git")]
    above = list(zip(ancestors, names, strict=True))[names.index("git") + 1 :]
    shell = processes.read(ancestors[-1], "cmdline")
    # `git pull` runs `git fetch` and `git merge`.
    is_direct = all(
        name in _WRAPPERS
        or (name == "git" and "pull" in processes.read(pid, "cmdline").split("\0"))
        or (name != "git" and processes.read(pid, "cmdline") == shell and "\0-c\0" in shell)
        for pid, name in above
    )
    inherited = {processes.link(git, f"fd/{number}") for number in range(3)}
    return is_direct and processes.link(stub, "fd/1") in processes.open_in(git) - inherited
