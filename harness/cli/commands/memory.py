"""`harness memory`: the facts that the model was allowed to remember here."""

import json
from typing import Annotated

import typer

from harness.cli.options import JsonFlag, WorkspaceFlag
from harness.errors import UsageError
from harness.text import count, printable
from harness.workspace import find_workspace

app = typer.Typer(name="memory", help="List or delete the facts that are remembered about this workspace.")


@app.callback(invoke_without_command=True)
def memory(context: typer.Context, as_json: JsonFlag = False, workspace: WorkspaceFlag = None) -> None:
    if context.invoked_subcommand is None:
        list_facts(as_json, workspace)
    elif as_json or workspace:
        raise UsageError(f"Put the options after `{context.invoked_subcommand}`.")


@app.command("list")
def list_facts(as_json: JsonFlag = False, workspace: WorkspaceFlag = None) -> None:
    """List the facts, oldest first."""
    from harness.store.memory import Memory

    facts = Memory(find_workspace(workspace)).facts()
    for fact in facts:
        print(json.dumps(vars(fact)) if as_json else printable(f"{fact.id:>4}  {fact.text}"))
    if not facts and not as_json:
        print("Nothing is remembered about this workspace.")


@app.command("delete")
def delete(
    ids: Annotated[list[int] | None, typer.Argument(metavar="[ID]...", help="As `harness memory` lists them.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every fact about this workspace.")] = False,
    workspace: WorkspaceFlag = None,
) -> None:
    """Delete facts."""
    from harness.store.memory import Memory

    if bool(ids) == everything:
        raise UsageError("Give either the ids of the facts to delete, or --all.")
    store = Memory(find_workspace(workspace))
    chosen = set(ids or (fact.id for fact in store.facts()))
    store.delete(*chosen)
    print(f"Deleted {count(len(chosen), 'fact')}.")
