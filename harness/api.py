"""harness from Python. This module, with the events and verdicts that it returns, is the supported surface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.config.load import load_config
from harness.config.overrides import overridden
from harness.config.rules import is_built_in_tool
from harness.config.schema import Config
from harness.effects import Decision, Verdict
from harness.errors import HarnessError, UsageError
from harness.events import Answer, Emit, End, Question
from harness.policy.judge import Judge, parse_mode
from harness.workspace import Workspace, find_workspace

__all__ = ["Decision", "End", "HarnessError", "Project", "Question", "Verdict", "load"]


Functions = Sequence[Callable[..., Any]]


def load(
    directory: str | Path = ".", *, config: str | Path | None = None, trust: bool = False, tools: Functions = ()
) -> "Project":
    """The project around `directory`, with the rules that `harness run` would use there. They may name `tools`."""
    if not Path(directory).is_dir():
        raise UsageError(f"{directory} is not a directory. Name one inside the project.")
    workspace = find_workspace(start=Path(directory))
    names = [getattr(function, "__name__", "") for function in tools]
    merged = load_config(workspace, file=Path(config) if config else None, trust=trust, other_tools=names)
    return Project(workspace, merged, tuple(tools))


@dataclass(frozen=True)
class Project:
    workspace: Workspace
    config: Config
    tools: Functions = ()

    def decide(self, tool: str, input: str | Path, *, mode: str | None = None, sandbox: bool = True) -> Verdict:
        """What `harness check` says of a call. Runs nothing."""
        judge = self._judge if sandbox else Judge(self.workspace, overridden(self.config, no_sandbox=True))
        decide = judge.asked if is_built_in_tool(tool) else judge.decide
        return decide(tool, str(input), parse_mode(mode))

    def run(
        self,
        prompt: str,
        *,
        tools: Functions = (),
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
            overridden(self.config, mode=parse_mode(mode), model=model, host=host),
            emit=on_event or (lambda event: None),
            approver=approver if approve else None,
            tools=[FunctionTool(function) for function in (*self.tools, *tools)],
            dry_run=dry_run,
        ) as session:
            return session.run(prompt)

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self.workspace, self.config)
