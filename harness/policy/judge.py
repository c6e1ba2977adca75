"""The policy for commands that only ask about calls. It assumes a sandbox unless the user has waived it."""

from dataclasses import replace
from pathlib import Path

from harness.config.schema import EXTRA_TOOLS, Config
from harness.config.spelling import advice, fold
from harness.effects import Mode, Part, Verdict
from harness.errors import UsageError
from harness.policy.calls import effects_of
from harness.policy.decide import Policy
from harness.workspace import Workspace

_NEED_INPUT = ("bash", "read", "edit", "write", "grep", "glob", "net", "web_fetch")
_TOOLS = {fold(name): name for name in (*_NEED_INPUT, *EXTRA_TOOLS)}


class Judge:
    def __init__(self, workspace: Workspace, config: Config) -> None:
        self.workspace = workspace
        self.config = config
        self.policy = Policy(workspace, config)

    def decide(self, tool: str, subject: str, mode: Mode | None = None, cwd: Path | None = None) -> Verdict:
        effects = effects_of(tool, subject, replace(self.workspace, cwd=cwd) if cwd else self.workspace)
        return self.policy.decide(effects, mode or self.config.agent.mode, self.config.sandbox.enabled)

    def asked(self, tool: str, subject: str | None, mode: Mode | None = None) -> Verdict:
        """For a call as a person typed it."""
        name = _TOOLS.get(fold(tool), tool.strip())
        if name not in _TOOLS.values() and name not in self.config.tools and not name.startswith("mcp__"):
            raise UsageError(f'There is no tool "{tool}". {advice(tool, [*_TOOLS.values(), *self.config.tools])}')
        if subject is None and name in _NEED_INPUT:
            raise UsageError(f'{name} needs an input, as in `harness check bash "npm test"`.')
        return self.decide(name, subject or "", mode)


def parse_mode(written: object) -> Mode | None:
    for mode in Mode:
        if fold(mode) == fold(str(written)):
            return mode
    if written is None:
        return None
    raise UsageError(f'There is no mode "{written}". {advice(str(written), Mode)}')


def grounds(judged: Verdict | Part) -> str:
    """The reason, with whichever of its rule and source it does not already name."""
    unnamed = [detail for detail in (judged.rule, judged.source) if detail and detail not in judged.reason]
    return f"{judged.reason} [{', '.join(unnamed)}]" if unnamed else judged.reason
