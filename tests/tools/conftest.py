from contextlib import ExitStack

import pytest

from harness.config.load import load_config
from harness.events import Answer, Notice
from harness.session import open_tools
from harness.workspace import find_workspace

SECRET = "sk-live-9fK2mQ7xVb41LzR8wT3n"


class Tools:
    """Calls through a real gate, as in `tools.read(path="app.py")`."""

    def __init__(self, gate, events):
        self.gate, self.events = gate, events

    def __getattr__(self, name):
        return lambda **arguments: self.gate.call(name, arguments)

    def refuses(self, name, **arguments):
        """Whether the gate stops the call, rather than the tool failing."""
        before = len(self.gate.record.refused)
        return not self.gate.call(name, arguments).ok and len(self.gate.record.refused) > before

    @property
    def notices(self):
        return [event.text for event in self.events if isinstance(event, Notice)]


def approve(question):
    return Answer("once")


@pytest.fixture
def start(repo):
    with ExitStack() as stack:

        def start(config="", *, mode="accept-edits", approver=None, workspace=None):
            workspace = workspace or find_workspace()
            header = "" if "[agent]" in config else f'[agent]\nmode = "{mode}"\n'
            (workspace.real_root / "agent.toml").write_text(header + config)
            events = []
            settings = load_config(workspace, trust=True)
            return Tools(
                stack.enter_context(open_tools(workspace, settings, emit=events.append, approver=approver)), events
            )

        yield start


@pytest.fixture
def tools(start):
    return start()


@pytest.fixture
def secret(repo):
    (repo / ".env").write_text(f"API_KEY={SECRET}\n")
    return SECRET
