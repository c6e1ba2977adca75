import json
from dataclasses import dataclass

import pytest


@dataclass
class Ran:
    code: int
    events: list
    everything: str  # all that reached the model or the screen

    def of(self, kind):
        return [event for event in self.events if event["type"] == kind]

    @property
    def end(self):
        return self.events[-1]


@pytest.fixture
def run(repo, model, cli):
    """`harness run --json` against a scripted model."""

    def run(*replies, flags=(), config="", prompt="do it"):
        if config:
            (repo / "agent.toml").write_text(config)
        done = cli("run", *model.script(*replies).flags, "--json", "--trust", *flags, prompt)
        events = [json.loads(line) for line in done.stdout.splitlines()]
        return Ran(done.returncode, events, done.stdout + done.stderr + json.dumps(model.requests))

    return run
