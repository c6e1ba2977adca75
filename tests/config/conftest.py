import pytest

from harness.config import load
from harness.config.trust import accept
from harness.workspace import Workspace


class Files:
    """Writes each layer, and loads them."""

    def __init__(self, workspace, user, system):
        self.workspace = workspace
        self.paths = {"repo": workspace.root / "agent.toml", "user": user, "system": system}

    def write(self, **texts):
        for layer, text in texts.items():
            self.paths[layer].parent.mkdir(parents=True, exist_ok=True)
            self.paths[layer].write_text(text)
        return self

    def trusted(self, text):
        accept(self.workspace, self.paths["repo"], text)
        return self.write(repo=text)

    def load(self, **options):
        return load.load_config(self.workspace, **options)


@pytest.fixture
def files(tmp_path, home, monkeypatch):
    monkeypatch.setattr(load, "SYSTEM_FILE", tmp_path / "etc/agent.toml")
    root = tmp_path / "project"
    root.mkdir()
    return Files(Workspace(root, root), home / ".config/harness/agent.toml", load.SYSTEM_FILE)
