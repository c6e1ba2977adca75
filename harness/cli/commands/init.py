import typer

from harness.cli.options import WorkspaceFlag, YesFlag
from harness.config.trust import accept
from harness.errors import UsageError
from harness.policy.init import draft_config
from harness.text import printable
from harness.workspace import find_workspace

app = typer.Typer()


@app.command("init")
def init(workspace: WorkspaceFlag = None, yes: YesFlag = False) -> None:
    """Write a first agent.toml for this repo, and trust it."""
    found = find_workspace(workspace)
    path, text = found.root / "agent.toml", draft_config(found.root)
    try:
        stream = path.open("x", encoding="utf-8")
    except FileExistsError:
        raise UsageError(f"{path} already exists, and is left as it is. Edit it, or move it away first.") from None
    try:
        with stream:
            stream.write(text)
    except OSError:
        path.unlink()
        raise
    accept(found, path, text)
    print(printable(f"{text}\nWrote and trusted {found.display(path)}. After you edit it, run `harness trust`."))
