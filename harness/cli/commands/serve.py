"""`harness serve`: the agent as an OpenAI-compatible model."""

import os
import sys
from contextlib import closing
from typing import Annotated

import typer

from harness.cli import options
from harness.errors import UsageError

app = typer.Typer()


@app.command("serve")
def serve(
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8765,
    bind: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    workspace: options.WorkspaceFlag = None,
    mode: options.ModeFlag = None,
    plan: options.PlanFlag = False,
    yolo: options.YoloFlag = False,
    model: options.ModelFlag = None,
    host: options.HostFlag = None,
    api: options.ApiFlag = None,
    config: options.ConfigFlag = None,
    trust: options.TrustFlag = False,
    yes: options.YesFlag = False,
    no_sandbox: options.NoSandboxFlag = False,
    max_steps: options.MaxStepsFlag = None,
    max_time: options.MaxTimeFlag = None,
    approver: options.ApproverFlag = None,
) -> None:
    """Serve the agent as an OpenAI-compatible model, for Open WebUI and its like."""
    from harness.cli.serving import prepare, require_extra, show_notice

    require_extra("serve")
    if not bind.strip():
        raise UsageError("--bind is empty. Give an address, such as 127.0.0.1.")
    interactive = sys.stdin.isatty() and sys.stderr.isatty()
    flags = {"mode": mode, "plan": plan, "yolo": yolo, "no_sandbox": no_sandbox, "model": model, "host": host}
    found, settings, approve = prepare(
        workspace, config, trust, approver, interactive, api=api, max_steps=max_steps, max_time=max_time, **flags
    )
    key, made = _key()

    from harness.model.address import is_loopback
    from harness.model.errors import ModelMissing, ServerDown
    from harness.serve.chats import Chats
    from harness.serve.http import listen, serve_http, url_of
    from harness.session import Session

    chats = Chats(
        lambda emit, resume: Session(found, settings, emit=emit, approver=approve, resume=resume), show_notice
    )
    with listen(bind.strip(), port) as listener, closing(chats):
        try:
            chats.open()
        except (ServerDown, ModelMissing):
            from harness.cli.setup_offer import offer_setup

            settings = offer_setup(settings, interactive=interactive, yes=yes, root=found.root)
            chats.open()
        if not is_loopback(url_of(listener)):
            print("Other machines can connect, and nothing is encrypted. Put a TLS proxy in front.", file=sys.stderr)
        print(f"Serving on {url_of(listener)}" + (f"\nAPI key: {key}" if made else ""), flush=True)
        serve_http(listener, key, chats)


def _key() -> tuple[str, bool]:
    """The bearer key, and whether it was made just now."""
    import secrets

    given = os.environ.get("HARNESS_API_KEY", "").strip()
    if not (given.isascii() and given.isprintable()):
        raise UsageError("HARNESS_API_KEY holds a character that an HTTP header cannot carry. Use ASCII.")
    # From the environment, the redactor learns it as it does any other secret.
    os.environ["HARNESS_API_KEY"] = key = given or secrets.token_urlsafe(32)
    return key, not given
