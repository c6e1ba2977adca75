"""Set-up as `harness run` and `harness serve` offer it, when something that they need is missing."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harness.cli.options import load
from harness.cli.setup_user import TerminalUser
from harness.config.schema import Config
from harness.dirs import private, state_dir
from harness.errors import UsageError
from harness.model.connect import connect
from harness.model.errors import ModelMissing, ServerDown
from harness.model.setup.server import started_before
from harness.model.setup.steps import Setup, weakness
from harness.programs import SANDBOX_PROGRAMS, find_program
from harness.workspace import find_workspace


def project_root() -> Path | None:
    """The workspace, if there is one here. Set-up also runs in the home directory."""
    with suppress(UsageError):
        return find_workspace().root
    return None


def load_anywhere(*, workspace: Path | None = None, **flags: Any) -> Config:
    """The config in force here; outside a project, that of an empty one."""
    if workspace or project_root():
        return load(workspace=workspace, **flags)[1]
    with TemporaryDirectory() as empty:
        return load(workspace=Path(empty), **flags)[1]


def offer_setup(config: Config, *, interactive: bool, yes: bool, root: Path | None = None) -> Config:
    """The config to go on with. Raises the first problem if it may not be cured."""
    with TerminalUser(interactive=interactive, yes=yes) as user:
        setup = Setup(config.model, user, root or project_root())
        _offer_tools(setup, user, config.sandbox.enabled)
        _offer_model(setup, user)
    return replace(config, model=setup.settings)


def _offer_tools(setup: Setup, user: TerminalUser, sandboxed: bool) -> None:
    """Harness runs without them, so neither a no nor a failure stops it, and the question comes once."""
    missing = [name for name in setup.missing_tools() if sandboxed or name not in SANDBOX_PROGRAMS]
    asked = state_dir() / "tools-offered"
    if not missing or (user.present and asked.exists()):
        return
    agreed = user.agrees(f"Harness needs {' and '.join(missing)}. Install for this user, from conda-forge?")
    if not (agreed and setup.get_tools()) and user.present:
        private(asked.parent)
        asked.touch()
        user.say("`harness setup` installs them later.")


def _offer_model(setup: Setup, user: TerminalUser) -> None:
    settings = setup.settings
    try:
        connect(settings)
        return
    except ModelMissing:
        if settings.api != "ollama" or not user.can_agree:
            raise
    except ServerDown:
        if not settings.host and settings.api == "ollama":
            ours = started_before() and find_program("ollama", setup.workspace_root)
            if not (ours or user.agrees("No model server is running. Set one up?")):
                raise
        setup.get_server()
        if setup.installed():
            return
    if warning := weakness(setup.get_model()):
        user.say(warning)
