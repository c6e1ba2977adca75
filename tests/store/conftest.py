import os
import stat
import subprocess

import pytest

from harness import tree as tree_module
from harness.policy.calls import effects_of
from harness.store.undo.checkpoints import Checkpoints
from harness.tree import Tree
from harness.workspace import Workspace


def sh(script, cwd=None):
    done = subprocess.run(["bash", "-ec", script], cwd=cwd, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def snapshot(root, *, git=False):
    """Every path's mode and content."""
    found = {}
    for parent, directories, names in os.walk(root):
        if not git and ".git" in directories:
            directories.remove(".git")
        for name in directories + names:
            path = os.path.join(parent, name)
            mode = os.lstat(path).st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            found[os.path.relpath(path, root)] = mode, content
    return found


@pytest.fixture(params=["scanned", "watched"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(tree_module, "WATCH_ABOVE", 10**9 if request.param == "scanned" else 0)


class Agent:
    """Runs shell lines as recorded calls."""

    def __init__(self, root):
        self.root, self.tree = root, Tree(root)
        self.checkpoints = Checkpoints(Workspace(root, root), self.tree)
        self.undo, self.redo = self.checkpoints.undo, self.checkpoints.redo

    def task(self, *scripts, prompt="a task", session="session"):
        self.checkpoints.begin_task(session, prompt)
        return [path for script in scripts for path in self.call(script)]

    def call(self, script, paths=None, meanwhile=""):
        effects = effects_of("bash", script, Workspace(self.root, self.root))
        with self.checkpoints.recording(paths, effects) as changed:
            sh(script, self.root)
            if meanwhile:
                sh(meanwhile, self.root)
        return changed

    def close(self):
        self.checkpoints.close()
        self.tree.close()


@pytest.fixture
def agent_in():
    agents = []
    yield lambda root: agents.append(Agent(root)) or agents[-1]
    for agent in agents:
        agent.close()


@pytest.fixture
def agent(repo, agent_in):
    return agent_in(repo)
