import json
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import ConfigFlag, JsonFlag, ModeFlag, NoSandboxFlag, PlanFlag, TrustFlag, WorkspaceFlag
from harness.cli.trust_prompt import load_unasked
from harness.errors import UsageError
from harness.events import Json
from harness.policy.judge import Judge, grounds
from harness.policy.review.replay import judge_again, read_stream
from harness.text import printable
from harness.workspace import Workspace

app = typer.Typer()


@app.command("replay")
def replay(
    session: Annotated[
        str | None, typer.Argument(help="A session's id, a file of `run --json` output, or -. Default: the last one.")
    ] = None,
    as_json: JsonFlag = False,
    mode: ModeFlag = None,
    plan: PlanFlag = False,
    no_sandbox: NoSandboxFlag = False,
    trust: TrustFlag = False,
    config: ConfigFlag = None,
    workspace: WorkspaceFlag = None,
) -> None:
    """Judge a past session's calls by today's rules. Runs nothing. Exits 1 if any decision would differ."""
    found, merged = load_unasked(
        workspace=workspace, config=config, trust=trust, mode=mode, plan=plan, no_sandbox=no_sandbox
    )
    calls = list(
        judge_again(_events(session, found), Judge(found, merged), merged.agent.mode if mode or plan else None)
    )
    differing = [call for call in calls if call.differs]
    for call in differing:
        if as_json:
            now = {"now": str(call.now.decision), "rule": call.now.rule, "reason": call.now.reason}
            print(json.dumps({"tool": call.tool, "input": call.input, "was": str(call.was), **now}))
        else:
            print(printable(f"{call.was} -> {call.now.decision}  {call.tool} {call.input}\n    {grounds(call.now)}"))
    if not as_json:
        print(f"{len(differing)} of {len(calls)} calls would be decided differently.")
    raise typer.Exit(int(bool(differing)))


def _events(session: str | None, workspace: Workspace) -> Iterator[Json]:
    if session == "-":
        yield from read_stream(sys.stdin.buffer, "standard input")
    elif session and (Path(session).is_file() or not session.strip().isalnum()):
        try:
            with Path(session).open("rb") as stream:
                yield from read_stream(stream, session)
        except OSError as error:
            raise UsageError(f"{session}: {error.strerror}. Give a file or a session's id.") from None
    else:
        from harness.store.sessions import Sessions

        with closing(Sessions()) as sessions:
            journal = sessions.open(session) if session else sessions.latest(workspace)
            if journal is None:
                raise UsageError("No session has run in this workspace. Give a file of `harness run --json` output.")
            yield from journal.events()
