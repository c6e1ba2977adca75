import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.setup.mocks import Hub, Library, Mock, tiny_model

# The real command, with its default address, its container and that container's host moved to the test's own.
_PRELUDE = """
from harness import machine
from harness.model import address
from harness.model.setup import server
address.DEFAULT_PORTS["ollama"] = {port}
machine.CONTAINER_MARKS = {marks!r}
server.HOST_MACHINE_URLS = {hosts!r}
from harness.cli.main import main
main()
"""


class Machine:
    def __init__(self, home):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.pid_file = home / ".local/state/harness/ollama.pid"
        self.host_machine = None

    def argv(self, *args):
        inside = (("/",), (self.host_machine,)) if self.host_machine else ((), ())
        code = _PRELUDE.format(port=self.port, marks=inside[0], hosts=inside[1])
        return [sys.executable, "-c", code, *map(str, args)]

    def __call__(self, *args, **options):
        done = subprocess.run(self.argv(*args), input="", capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def stop_server(self):
        with suppress(OSError):
            os.kill(int(self.pid_file.read_text()), signal.SIGKILL)


@pytest.fixture
def machine(home, repo, monkeypatch):
    """Whatever is not on loopback is out of its reach."""
    with Mock() as proxy:
        for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("HF_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", (home / "no-channel").as_uri())
        machine = Machine(home)
        yield machine
        machine.stop_server()


@pytest.fixture
def library():
    with Library() as server:
        yield server


@pytest.fixture
def weights(tmp_path):
    return tiny_model(tmp_path / "Tiny Model")


@pytest.fixture
def hub(machine, weights, monkeypatch):
    with Hub(weights) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


@pytest.fixture
def real_ollama():
    if not shutil.which("ollama"):
        pytest.skip("needs Ollama: harness setup --only programs")
