"""What `harness mcp` and `harness serve` do alike before they start."""

import sys
from pathlib import Path
from typing import Any

from harness.cli.options import with_flags
from harness.cli.trust_prompt import offer_trust
from harness.config.load import load_config
from harness.config.schema import Config
from harness.errors import HarnessError
from harness.events import Approver, Event, Notice
from harness.serve.approver import command_approver
from harness.text import printable
from harness.tools.extras import missing_extra
from harness.workspace import Workspace, find_workspace


def require_extra(extra: str) -> None:
    if cure := missing_extra(extra):
        raise HarnessError(cure)


def show_notice(event: Event) -> None:
    if isinstance(event, Notice):
        print(printable(event.text), file=sys.stderr)


def prepare(
    root: Path | None, file: Path | None, trust: bool, approver: str | None, interactive: bool, **flags: Any
) -> tuple[Workspace, Config, Approver | None]:
    workspace = find_workspace(root)
    config = offer_trust(workspace, load_config(workspace, file=file, trust=trust), file, interactive)
    return workspace, with_flags(config, **flags), None if approver is None else command_approver(approver, workspace)
