"""`harness undo`: take back the last task's changes."""

import sys
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.confirm import confirm
from harness.cli.options import WorkspaceFlag, YesFlag
from harness.errors import UsageError
from harness.text import printable
from harness.workspace import find_workspace

if TYPE_CHECKING:
    from harness.store.undo.report import Report

app = typer.Typer()


@app.command("undo")
def undo(
    redo: Annotated[bool, typer.Option("--redo", help="Bring back what the last undo took back.")] = False,
    yes: YesFlag = False,
    workspace: WorkspaceFlag = None,
) -> None:
    """Take back the last task's changes, and keep your own. Exits 1 if something could not be taken back."""
    from harness.store.undo.checkpoints import Checkpoints
    from harness.tree import Tree

    found = find_workspace(workspace)
    with closing(Tree(found.root)) as tree, closing(Checkpoints(found, tree)) as checkpoints:
        report = (checkpoints.redo if redo else checkpoints.undo)(None if yes else _confirm)
    print(printable(report.describe()) if report.done or report.prompt is None else "Nothing was changed.")
    if report.done and not redo and (report.restored or report.removed or report.merged):
        print("`harness undo --redo` brings it back.")
    if report.done and not report.complete:
        raise typer.Exit(1)


def _confirm(preview: "Report") -> bool:
    print(printable(preview.describe()), flush=True)
    if not sys.stdin.isatty():
        raise UsageError("Nothing was changed, since there is no terminal to ask on. Pass --yes to go ahead.")
    return confirm("Go ahead?")
