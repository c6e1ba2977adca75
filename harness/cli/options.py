"""The flags that several commands share, and how they go on top of the config."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from harness.config.overrides import overridden
from harness.config.schema import Config
from harness.effects import Mode
from harness.errors import UsageError
from harness.workspace import Workspace, find_workspace


class Api(StrEnum):
    OLLAMA = "ollama"
    OPENAI = "openai"


ModeFlag = Annotated[Mode | None, Option("--mode", case_sensitive=False, help="What may happen without a rule.")]
PlanFlag = Annotated[bool, Option("--plan", help="Read only: the same as --mode plan.")]
YoloFlag = Annotated[bool, Option("--dangerously-skip-permissions", help="The same as --mode yolo.")]
ModelFlag = Annotated[str | None, Option("--model", metavar="NAME", help="The model to use.")]
HostFlag = Annotated[str | None, Option("--host", metavar="URL", help="The model server (else OLLAMA_HOST).")]
ApiFlag = Annotated[Api | None, Option("--api", case_sensitive=False, help="The server's protocol.")]
ConfigFlag = Annotated[
    Path | None, Option("--config", metavar="FILE", help="Use this in place of the repo's agent.toml.")
]
WorkspaceFlag = Annotated[Path | None, Option("--workspace", metavar="DIR", help="The project's root.")]
TrustFlag = Annotated[bool, Option("--trust", help="Accept the repo's agent.toml for this one command.")]
YesFlag = Annotated[bool, Option("--yes", "-y", help="Confirm trust, undo and downloads; never a tool call.")]
NoSandboxFlag = Annotated[bool, Option("--no-sandbox", help="Commands run unconfined.")]
MaxStepsFlag = Annotated[int | None, Option("--max-steps", metavar="N", min=1, help="Stop after this many replies.")]
MaxTimeFlag = Annotated[float | None, Option("--max-time", metavar="SECONDS", min=0.001, help="Stop after this long.")]
JsonFlag = Annotated[bool, Option("--json", help="Print JSON.")]
ApproverFlag = Annotated[
    str | None, Option("--approver", metavar="COMMAND", help="Gets each ask as JSON on stdin; exit 0 approves.")
]


def load(
    *, workspace: Path | None = None, config: Path | None = None, trust: bool = False, **flags: Any
) -> tuple[Workspace, Config]:
    """The workspace and its merged config. `flags` are those of `with_flags`."""
    from harness.config.load import load_config

    found = find_workspace(workspace)
    return found, with_flags(load_config(found, file=config, trust=trust), **flags)


def with_flags(
    config: Config, *, mode: Mode | None = None, plan: bool = False, yolo: bool = False, **flags: Any
) -> Config:
    """`flags` are those of `config.overrides.overridden`."""
    modes = {chosen for chosen in (mode, plan and Mode.PLAN, yolo and Mode.YOLO) if chosen}
    if len(modes) > 1:
        raise UsageError(f"The flags ask for the modes {' and '.join(sorted(modes))}. Give one.")
    return overridden(config, mode=next(iter(modes), None), **flags)
