"""`harness mcp`: the gated tools, for a client that brings its own model."""

import typer

from harness.cli import options

app = typer.Typer()


@app.command("mcp")
def mcp(
    workspace: options.WorkspaceFlag = None,
    mode: options.ModeFlag = None,
    plan: options.PlanFlag = False,
    yolo: options.YoloFlag = False,
    config: options.ConfigFlag = None,
    trust: options.TrustFlag = False,
    no_sandbox: options.NoSandboxFlag = False,
    approver: options.ApproverFlag = None,
) -> None:
    """Serve the six gated tools over MCP, on standard input and output."""
    from harness.cli.serving import prepare, require_extra, show_notice

    require_extra("mcp")
    prepared = prepare(
        workspace, config, trust, approver, False, mode=mode, plan=plan, yolo=yolo, no_sandbox=no_sandbox
    )

    from harness.serve.mcp import serve_mcp

    serve_mcp(*prepared, show_notice)
