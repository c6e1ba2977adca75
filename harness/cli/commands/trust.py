import sys
from typing import Annotated

import typer

from harness.cli.confirm import confirm
from harness.cli.options import ConfigFlag, WorkspaceFlag, YesFlag
from harness.cli.trust_prompt import announce_ignored, describe_trust
from harness.config import trust as records
from harness.config.load import merge_layers, read_layers, repo_file
from harness.errors import UsageError
from harness.text import printable
from harness.workspace import find_workspace

app = typer.Typer()


@app.command("trust")
def trust(
    revoke: Annotated[bool, typer.Option("--revoke", help="Take back what was accepted.")] = False,
    yes: YesFlag = False,
    config: ConfigFlag = None,
    workspace: WorkspaceFlag = None,
) -> None:
    """See what the repo's agent.toml would widen, and accept it."""
    found = find_workspace(workspace)
    if revoke:
        records.revoke(found, repo_file(found, config))
        print("No longer trusted. Its deny and ask rules still apply.")
        return
    layers = read_layers(found, config, required=True)
    merged = merge_layers(found, layers)
    announce_ignored(merged)
    if wishes := describe_trust(layers, merged):
        print(printable(wishes), flush=True)
        if not yes and not sys.stdin.isatty():
            raise UsageError("Not trusted: there is no terminal to ask on. Pass --yes to accept the above.")
        if not yes and not confirm("Trust it?"):
            print("Not trusted. Its deny and ask rules still apply.")
            raise typer.Exit(1)
    records.accept(found, layers.repo_path, layers.repo.text)
    print("Trusted." if wishes else printable(f"{layers.repo.file} widens nothing new. It is trusted."))
