import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness.config.rules import parse_rule
from harness.config.schema import Config
from harness.effects import Decision, Mode
from harness.policy.calls import effects_of
from harness.policy.decide import Policy
from harness.sandbox.approved import access_for
from harness.sandbox.runner import Sandbox
from harness.tree import Tree
from harness.workspace import Workspace

CANARY = "canary-7f3a9c41e2"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Seatbelt differs here; see docs/sandbox.md")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def write(path, text=CANARY + "\n"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path)


def host(line, cwd=None):
    """Runs a line as the user would, outside any sandbox."""
    return subprocess.run(line, shell=True, cwd=cwd, check=True, capture_output=True, text=True).stdout


class Box:
    def __init__(self, workspace, enabled, **rules):
        self.workspace = workspace
        self.tree = Tree(workspace.root)
        self.sandbox = Sandbox(workspace, self.policy(**rules), self.tree, enabled=enabled)
        assert self.sandbox.confined == enabled, self.sandbox.problem

    def policy(self, **rules):
        parsed = [parse_rule(text, Decision[kind.upper()], "agent.toml", 1) for kind in rules for text in rules[kind]]
        return Policy(self.workspace, Config(rules=tuple(parsed)))

    def run(self, line, timeout=60, **options):
        return self.sandbox.run(["bash", "-c", line], timeout=timeout, **options)

    def ok(self, line, **options):
        done = self.run(line, **options)
        assert done.exit_code == 0, done
        return done.output

    def judged(self, line, approved=True, mode=Mode.DEFAULT, **options):
        """Runs a line with what the gate would open for it."""
        verdict = self.sandbox.policy.decide(effects_of("bash", line, self.workspace), mode)
        return self.run(line, access=access_for(verdict, self.workspace, approved), **options)

    def close(self):
        notes = self.sandbox.close()
        self.tree.close()
        return notes


@pytest.fixture(autouse=True)
def interpreter_on_path(home, monkeypatch):
    """Which is what brings it, and pytest, into the sandbox."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


@pytest.fixture
def boxes(repo):
    opened = []

    def open_box(enabled=True, workspace=None, **rules):
        opened.append(Box(workspace or Workspace(repo.resolve(), repo.resolve()), enabled, **rules))
        return opened[-1]

    yield open_box
    for box in opened:
        box.close()


@pytest.fixture(params=[True, False], ids=["sandbox", "no-sandbox"])
def confined(request):
    return request.param


@pytest.fixture
def web():
    """A server of the test's own on the host's loopback. `hits` holds the paths that were asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.hits.append(self.path)
            server.headers.append(self.headers)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(CANARY.encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.hits, server.headers, server.port = [], [], server.server_address[1]
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def unix_server():
    """Starts a server of the test's own that sends the canary to whoever connects at a path."""
    listeners = []

    def serve(listener):
        with suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    client.sendall(CANARY.encode())

    def start(path):
        listeners.append(socket.create_server(str(path), family=socket.AF_UNIX))
        threading.Thread(target=serve, args=(listeners[-1],), daemon=True).start()

    yield start
    for listener in listeners:
        with listener, suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)


def python(code):
    return f"{sys.executable} -S -c '{code}'"


def connect_unix(path):
    return python(f'import socket; s = socket.socket(socket.AF_UNIX); s.connect("{path}"); print(s.recv(99))')


def fetch(port):
    """Needs no program but bash."""
    return f"(exec 3<>/dev/tcp/127.0.0.1/{port} && printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3 && cat <&3)"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
