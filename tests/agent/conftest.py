from contextlib import ExitStack

import pytest

from harness.config.rules import parse_rule
from harness.config.schema import AgentSettings, Config, ModelSettings
from harness.effects import Decision, Mode
from harness.model import server
from harness.session import Session
from harness.workspace import Workspace


@pytest.fixture
def events():
    return []


@pytest.fixture
def start(repo, model, events, monkeypatch):
    """Opens a real session on the scripted model, with edits allowed."""
    monkeypatch.setattr(server, "RETRY_PAUSES", (0, 0.001, 0.002))

    def open_session(*, deny=(), agent=None, resume=None, **settings):
        config = Config(
            ModelSettings(**{"name": "m", "host": model.url} | settings),
            AgentSettings(**{"mode": Mode.ACCEPT_EDITS} | (agent or {})),
            tuple(parse_rule(text, Decision.DENY, "agent.toml") for text in deny),
        )
        return stack.enter_context(Session(Workspace(repo, repo), config, emit=events.append, resume=resume))

    with ExitStack() as stack:
        yield open_session


@pytest.fixture
def small(model):
    model.show["model_info"]["general.parameter_count"] = 1_700_000_000
    return model
