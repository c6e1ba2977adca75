"""harness from Python. This module, with the events and verdicts that it returns, is the supported surface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.config.load import load_config
from harness.config.overrides import overridden
from harness.config.schema import Config
from harness.effects import Decision, Mode, Verdict
from harness.errors import HarnessError, UsageError
from harness.events import Answer, Emit, End, Question
from harness.policy.calls import effects_of
from harness.policy.decide import Policy
from harness.workspace import Workspace, find_workspace

__all__ = ["Decision", "End", "HarnessError", "Project", "Question", "Verdict", "load"]


def load(directory: str | Path = ".", *, config: str | Path | None = None, trust: bool = False) -> "Project":
    """The project around `directory`, with the rules that `harness run` would use there."""
    if not Path(directory).is_dir():
        raise UsageError(f"{directory} is not a directory. Name one inside the project.")
    workspace = find_workspace(start=Path(directory))
    merged = load_config(workspace, file=Path(config) if config else None, trust=trust)
    return Project(workspace, merged, Policy(workspace, merged))


@dataclass(frozen=True)
class Project:
    workspace: Workspace
    config: Config
    policy: Policy

    def decide(self, tool: str, input: str, *, mode: str | None = None, sandbox: bool = True) -> Verdict:
        """What `harness check` says of a call. Runs nothing."""
        return self.policy.decide(effects_of(tool, input, self.workspace), self._mode(mode), sandbox)

    def run(
        self,
        prompt: str,
        *,
        tools: Sequence[Callable[..., Any]] = (),
        approve: Callable[[Question], bool] | None = None,
        on_event: Emit | None = None,
        mode: str | None = None,
        model: str | None = None,
        host: str | None = None,
        dry_run: bool = False,
    ) -> End:
        """One task. A call that asks goes to `approve`, and is refused without one."""
        from harness.session import Session
        from harness.tools.function import FunctionTool

        def approver(question: Question) -> Answer:
            return Answer("once" if approve and approve(question) is True else "no", by="program")

        with Session(
            self.workspace,
            overridden(self.config, mode=self._mode(mode), model=model, host=host),
            emit=on_event or (lambda event: None),
            approver=approver if approve else None,
            tools=[FunctionTool(function) for function in tools],
            dry_run=dry_run,
        ) as session:
            return session.run(prompt)

    def _mode(self, name: str | None) -> Mode:
        try:
            return Mode(name or self.config.agent.mode)
        except ValueError:
            raise UsageError(f"There is no mode {name!r}. Use one of {', '.join(Mode)}.") from None
