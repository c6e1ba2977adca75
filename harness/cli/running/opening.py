"""From flags to an open session: trust, missing programs and models, and the sandbox."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness.cli.trust_prompt import offer_trust
from harness.config.load import load_config
from harness.config.schema import Config
from harness.dirs import private, state_dir
from harness.errors import UsageError
from harness.events import Approver, Emit, Notice
from harness.model.errors import ModelMissing, ServerDown
from harness.programs import SANDBOX_PROGRAMS, SESSION_PROGRAMS, find_program
from harness.session import Session
from harness.workspace import Workspace, find_workspace


@dataclass(frozen=True)
class Request:
    workspace: Path | None
    config: Path | None
    with_flags: Callable[[Config], Config]
    trust: bool
    yes: bool
    dry_run: bool
    continue_last: bool
    resume: str | None
    approver: str | None


def open_session(request: Request, stack: ExitStack, emit: Emit, user: Approver | None) -> Session:
    """`user` is None when nobody is there to ask. `stack` closes the session."""
    _require_one_session(request)
    interactive = user is not None
    workspace = find_workspace(request.workspace)
    config = load_config(workspace, file=request.config, trust=request.trust)
    config = request.with_flags(offer_trust(workspace, config, request.config, interactive))
    approver = user if request.approver is None else _command_approver(request.approver, workspace)

    def start(config: Config) -> Session:
        session = Session(
            workspace,
            config,
            emit=emit,
            approver=approver,
            attended=interactive and not request.approver,
            dry_run=request.dry_run,
            resume=request.resume,
            continue_last=request.continue_last,
        )
        return stack.enter_context(session)

    needed = (name for name in SESSION_PROGRAMS if config.sandbox.enabled or name not in SANDBOX_PROGRAMS)
    if (interactive or request.yes) and not all(find_program(name, workspace.root) for name in needed):
        config = _offer_setup(config, workspace, interactive, request.yes)
    told = interactive and config.sandbox.enabled and _offer_retest(emit)
    try:
        session = start(config)
    except (ServerDown, ModelMissing):
        session = start(_offer_setup(config, workspace, interactive, request.yes))
    if config.sandbox.enabled and not told and not session.gate.sandbox.confined:
        emit(_no_sandbox(session.gate.sandbox.problem))
    if request.dry_run and workspace.cwd != workspace.root:
        # In a subdirectory, `git apply` skips the files outside it without a word.
        stack.callback(emit, Notice(f"Apply the patch in the workspace's root, {workspace.root}, and not here."))
    return session


def _require_one_session(request: Request) -> None:
    if request.resume == "":
        raise UsageError("--resume is empty. `harness log` lists the sessions.")
    if request.continue_last and request.resume:
        raise UsageError("--continue and --resume each name a session. Give one.")


def _command_approver(command: str, workspace: Workspace) -> Approver:
    from harness.serve.approver import command_approver

    return command_approver(command, workspace)


def _offer_setup(config: Config, workspace: Workspace, interactive: bool, yes: bool) -> Config:
    from harness.cli.setup_offer import offer_setup

    return offer_setup(config, interactive=interactive, yes=yes, root=workspace.root)


def _no_sandbox(problem: str) -> Notice:
    return Notice(f"There is no sandbox, so every command that is not plainly harmless needs approval.\n{problem}")


def _offer_retest(emit: Emit) -> bool:
    """The first time that the sandbox fails, wait while the user cures it. Returns whether the problem was shown."""
    from harness.cli.terminal.keys import choose
    from harness.sandbox.runner import probe

    offered = state_dir() / "sandbox-retest-offered"
    if offered.exists() or not (problem := probe()):
        return False
    while problem:
        emit(_no_sandbox(problem))
        if choose("Cure it in another terminal and press t to test again, or c to carry on: ", ["t", "c"], "c") == "c":
            private(offered.parent)
            offered.touch()
            return True
        problem = probe()
    emit(Notice("The sandbox works."))
    return False
