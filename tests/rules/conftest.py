import subprocess

import pytest

from harness.config.rules import parse_rule
from harness.config.schema import Config
from harness.effects import Decision, Mode
from harness.policy.calls import effects_of
from harness.policy.decide import Policy
from harness.workspace import Workspace

FILES = """
    NOTES.md Makefile setup.cfg .env .env.prod .env.sample lib/core.py lib/io.py lib/deep/x.py spec/test_core.py
    book/intro.md schema/01.sql vault/key.txt tls/site.pem apps/web/.env apps/web/main.js out/bundle.js
    ../neighbour/file.txt
"""
ALLOW = ["Bash(yarn test:*)", "Bash(tox:*)", "Bash(go vet *)", "Bash(make check)", "Bash(git add:*)"]
ALLOW += ["Bash(git commit:*)", "Bash(chmod:*)", "Edit(lib/**)", "Edit(spec/**)", "Net(docs.example.com)"]
ASK = ["Bash(git fetch:*)", "Edit(setup.cfg)", "Read(book/private/)"]
DENY = ["Bash(rm -rf:*)", "Bash(git push --force:*)", "Bash(wget:*)", "Bash(pip install:*)", "Read(vault/)"]
DENY += ["Edit(schema/**)", "Net(*.bad.example)"]


class Judge:
    def __init__(self, root, allow=(), ask=(), deny=(), rules=(), **config):
        lists = {Decision.ALLOW: allow, Decision.ASK: ask, Decision.DENY: deny}
        written = [parse_rule(text, decision, "agent.toml", 1) for decision in lists for text in lists[decision]]
        self.workspace = Workspace(root, root)
        self.policy = Policy(self.workspace, Config(rules=(*written, *rules), **config))

    def effects(self, input, tool="bash"):
        return effects_of(tool, input, self.workspace)

    def verdict(self, input, tool="bash", mode="default", sandboxed=True):
        return self.policy.decide(self.effects(input, tool), Mode(mode), sandboxed)

    def __call__(self, *args, **options):
        return str(self.verdict(*args, **options).decision)


def build_project(folder):
    root = folder.resolve() / "project"
    for name in FILES.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("text\n")
    (root / "apps/alias").symlink_to("../.env")
    (root / "lib/deep/away").symlink_to("../../../neighbour")
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    return root


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """Shared, so no test may change it."""
    return build_project(tmp_path_factory.mktemp("rules"))


@pytest.fixture
def judge(project, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return Judge(project, ALLOW, ASK, DENY)
