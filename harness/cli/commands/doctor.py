"""`harness doctor`: say what works here, and the cure for what does not. It changes nothing."""

import json
from dataclasses import asdict

import typer

from harness.cli.options import ApiFlag, ConfigFlag, HostFlag, JsonFlag, ModelFlag, TrustFlag, WorkspaceFlag

app = typer.Typer()


@app.command("doctor")
def doctor(
    model: ModelFlag = None,
    host: HostFlag = None,
    api: ApiFlag = None,
    config: ConfigFlag = None,
    workspace: WorkspaceFlag = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Check each part, and print the cure for each failure."""
    from harness.cli.checkup import findings
    from harness.text import printable

    failed = False
    for finding in findings(workspace, config, trust, model=model, host=host, api=api):
        failed |= finding.status == "fail"
        text = printable(finding.text).replace("\n", "\n" + " " * 15)
        print(json.dumps(asdict(finding)) if as_json else f"{finding.status:4}  {finding.part:8} {text}", flush=True)
    raise typer.Exit(int(failed))
