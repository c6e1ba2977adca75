import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.scripted import ScriptedModel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A suite started in the background inherits an ignored SIGINT, and would pass that on to what it tests.
signal.signal(signal.SIGINT, signal.default_int_handler)

HARNESS = str(Path(sys.executable).with_name("harness"))
REAL_HOME = Path.home()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home, so that no test sees or changes the developer's config and state."""
    home = tmp_path / "home"
    home.mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
    # Keep the programs that `harness setup` installed for the developer.
    installed = (REAL_HOME / ".local/share/harness/programs").glob("*/bin")
    monkeypatch.setenv("PATH", os.pathsep.join([os.environ["PATH"], *map(str, installed)]))
    monkeypatch.setenv("HOME", str(home))
    for name in list(os.environ):
        if name.startswith(("XDG_", "OLLAMA_")):
            monkeypatch.delenv(name)
    return home


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """A git repository with one commit, as the current directory."""
    root = tmp_path / "repo"
    root.mkdir()
    (root / "README.md").write_text("# demo\n")
    (root / "app.py").write_text("print('hi')\n")
    subprocess.run("git init -q && git add . && git commit -qm start", shell=True, cwd=root, check=True)
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def model():
    server = ScriptedModel()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def cli():
    """Runs the installed command off a terminal. No input may ever end in a traceback."""

    def run(*args, stdin="", **options):
        done = subprocess.run([HARNESS, *map(str, args)], input=stdin, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
