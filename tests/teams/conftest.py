import subprocess

import pytest
import tomli_w

from harness.config.layer import parse_layer
from harness.config.schema import Config
from harness.policy.judge import Judge
from harness.workspace import Workspace


def toml(allow=(), ask=(), deny=(), **tables):
    return tomli_w.dumps({"permissions": {"allow": list(allow), "ask": list(ask), "deny": list(deny)}, **tables})


def commit(repo):
    subprocess.run("git add -Af && git commit -qm change", shell=True, cwd=repo, check=True)


@pytest.fixture
def workspace(repo):
    return Workspace(repo.resolve(), repo.resolve())


@pytest.fixture
def policy(repo):
    """Writes the repo's agent.toml."""
    return lambda *args, **tables: (repo / "agent.toml").write_text(toml(*args, **tables))


@pytest.fixture
def decide(workspace):
    """What a file's rules make of one call."""

    def decision(text, tool, subject):
        judge = Judge(workspace, Config(rules=parse_layer(text, "agent.toml").rules))
        return str(judge.asked(tool, subject).decision)

    return decision
