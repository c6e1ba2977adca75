import json
import signal
import sys

import typer

from harness.cli.options import ConfigFlag, ModeFlag, NoSandboxFlag, TrustFlag, WorkspaceFlag
from harness.text import printable

app = typer.Typer()

_BLOCK = 2  # Claude Code lets the call through on any other failure.
_TIME_LIMIT = 20  # seconds; it also lets the call through once its own timeout has passed


@app.command("hook")
def hook(
    mode: ModeFlag = None,
    no_sandbox: NoSandboxFlag = False,
    trust: TrustFlag = False,
    config: ConfigFlag = None,
    workspace: WorkspaceFlag = None,
) -> None:
    """Judge one Claude Code tool call, as its PreToolUse hook. Any failure blocks the call."""

    def give_up(*_: object) -> None:
        raise TimeoutError(f"no decision after {_TIME_LIMIT} seconds")

    try:
        signal.signal(signal.SIGALRM, give_up)
        signal.alarm(_TIME_LIMIT)
        # Imported here, so that a broken installation blocks the call too.
        from harness.cli.trust_prompt import load_unasked
        from harness.serve.hook import answer, read_call

        call = read_call(sys.stdin.buffer.read())
        found, merged = load_unasked(
            workspace=workspace or call.project, config=config, trust=trust, mode=mode, no_sandbox=no_sandbox
        )
        if output := answer(call, found, merged):
            print(json.dumps(output), flush=True)
    except BaseException as error:
        print(printable(f"harness could not judge this call, so it is blocked: {error}"), file=sys.stderr)
        raise typer.Exit(_BLOCK) from None
    finally:
        signal.alarm(0)
