"""`harness run`: one task, or a conversation."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options

app = typer.Typer()


@app.command("run")
def run(
    prompt: Annotated[
        list[str] | None, typer.Argument(metavar="[PROMPT]", help="The task; - reads it from standard input.")
    ] = None,
    mode: options.ModeFlag = None,
    plan: options.PlanFlag = False,
    yolo: options.YoloFlag = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Work on a throwaway copy, and report a patch.")] = False,
    model: options.ModelFlag = None,
    host: options.HostFlag = None,
    api: options.ApiFlag = None,
    config: options.ConfigFlag = None,
    workspace: options.WorkspaceFlag = None,
    trust: options.TrustFlag = False,
    yes: options.YesFlag = False,
    no_sandbox: options.NoSandboxFlag = False,
    max_steps: options.MaxStepsFlag = None,
    max_time: options.MaxTimeFlag = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON event a line.")] = False,
    markdown: Annotated[
        Path | None, typer.Option("--markdown", metavar="FILE", help="Append a Markdown report to this file.")
    ] = None,
    continue_last: Annotated[bool, typer.Option("--continue", "-c", help="Go on with the last session here.")] = False,
    resume: Annotated[str | None, typer.Option("--resume", metavar="ID", help="Go on with this session.")] = None,
    approver: options.ApproverFlag = None,
) -> None:
    """Do one task, or hold a conversation if there is no prompt.

    Exits 0 when done, 1 on an error, 2 on bad usage or config, 3 when done but a call was refused, 4 at a limit or in
    a loop, and 130 when interrupted.
    """
    from harness.cli.running.launch import launch
    from harness.cli.running.opening import Request

    with_flags = partial(
        options.with_flags,
        mode=mode,
        plan=plan,
        yolo=yolo,
        model=model,
        host=host,
        api=api,
        no_sandbox=no_sandbox,
        max_steps=max_steps,
        max_time=max_time,
    )
    request = Request(workspace, config, with_flags, trust, yes, dry_run, continue_last, resume, approver)
    raise typer.Exit(launch(prompt or [], request, json=json, markdown=markdown))
