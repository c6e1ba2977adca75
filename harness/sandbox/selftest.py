"""The canary test, without which no sandbox is believed, and what to do when it fails."""

import os
import socket
import sys
import tempfile
from pathlib import Path

from harness.machine import in_container
from harness.programs import SYSTEM_PATH
from harness.sandbox.backend import Backend, Unavailable
from harness.sandbox.files import read_regular
from harness.sandbox.jobs.process import Process
from harness.sandbox.linux.procfs import LABEL
from harness.sandbox.mounts import Kind, Mount, Plan, by_path, same
from harness.sandbox.plan.toolchains import system

_SCRIPT = """exec 2>/dev/null
read -r line <plain && [ "$line" = canary ] && echo >new || echo "an allowed file was out of reach"
line=; read -r line <masked; [ "$line" = canary ] && echo "a hidden file was read"
line=; read -r line <"$1/beyond"; [ "$line" = canary ] && echo "a file outside was read"
echo >>locked && echo "a locked file was changed"
: <>"/dev/tcp/127.0.0.1/$2" && echo "a port of the host was reached"
echo done"""

_APPARMOR = """AppArmor keeps it from making user namespaces, as on Ubuntu 24.04. To allow that for this one program:

    printf 'abi <abi/4.0>,\\nprofile harness-bwrap "{bwrap}" flags=(unconfined) {{\\n  userns,\\n}}\\n' | sudo tee /etc/apparmor.d/harness-bwrap
    sudo apparmor_parser -r /etc/apparmor.d/harness-bwrap
"""  # noqa: E501
_CONTAINER = """This container does not allow namespaces of its own. It needs no --privileged; start it with:

    docker run --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined ...

With Podman, --security-opt unmask=ALL is enough.
"""  # noqa: E501
_SWITCHES = {"kernel.unprivileged_userns_clone": 1, "user.max_user_namespaces": 15000}


def check(backend: Backend, scratch: str) -> None:
    """Raises Unavailable unless a command can use what it is given, and nothing else."""
    with tempfile.TemporaryDirectory(dir=scratch) as top, socket.create_server(("127.0.0.1", 0)) as server:
        os.mkdir(f"{top}/open")
        for name in ("open/plain", "open/masked", "open/locked", "beyond"):
            Path(top, name).write_text("canary\n")
        Path(top, "mask").touch()
        mounts = [same(Kind.WRITE, f"{top}/open"), same(Kind.READ, f"{top}/open/locked")]
        mounts += [Mount(Kind.MASK, f"{top}/open/masked", f"{top}/mask"), *system()]
        argv = ["bash", "-c", _SCRIPT, "bash", top, str(server.getsockname()[1])]
        launch = backend.launch(Plan(by_path(mounts), f"{top}/open"), argv, {"PATH": SYSTEM_PATH}, "self-test")
        try:
            said = Process().run(launch.argv, "/", launch.env, timeout=20).output.strip()
        finally:
            launch.close()
    if said != "done":
        raise Unavailable(said.removesuffix("done").strip() or "its self-test gave no answer")


def explain(complaint: str, bwrap: str | None) -> str:
    """The problem, and the narrowest cure on this system."""
    return f"The sandbox does not work here: {complaint.rstrip('.')}. {_cure(complaint, bwrap)}".strip()


def _cure(complaint: str, bwrap: str | None) -> str:
    if sys.platform != "linux":
        return "It needs Linux, WSL 2, or macOS outside any other sandbox."
    if "nsenter is not" in complaint:
        return "Install the util-linux package."
    if bwrap is None or "Unknown option" in complaint or "setuid" in complaint:
        return "Run `harness setup --only tools`, or install bubblewrap 0.8 or later (sudo apt install bubblewrap)."
    if not any(word in complaint for word in ("ermission", "not permitted", "namespace", "No space", "Read-only")):
        return ""
    if os.path.lexists(LABEL):
        return "This is already a command of another harness; pass --no-sandbox to rely on that one's sandbox."
    for name, value in _SWITCHES.items():
        if _setting(name) == "0":
            return f"User namespaces are switched off. To switch them on:\n\n    sudo sysctl -w {name}={value}\n"
    if in_container():
        return _CONTAINER
    if _setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
        return _APPARMOR.format(bwrap=os.path.realpath(bwrap))
    if "Microsoft" in os.uname().release:
        return "WSL 1 has no namespaces. In Windows, run: wsl --set-version DISTRIBUTION 2"
    return "It needs user namespaces: `unshare --user --net true` must succeed."


def _setting(name: str) -> str:
    return read_regular("/proc/sys/" + name.replace(".", "/")).strip()
