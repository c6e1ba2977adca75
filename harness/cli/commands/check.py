import json
import sys
from typing import Annotated

import typer

from harness.cli.options import (
    ConfigFlag,
    JsonFlag,
    ModeFlag,
    NoSandboxFlag,
    PlanFlag,
    TrustFlag,
    WorkspaceFlag,
    YoloFlag,
)
from harness.cli.trust_prompt import load_unasked
from harness.effects import Decision, Part, Verdict
from harness.errors import UsageError
from harness.policy.judge import Judge, grounds, parse_mode
from harness.text import printable

app = typer.Typer()

_EXIT_CODES = {Decision.ALLOW: 0, Decision.ASK: 3, Decision.DENY: 4}
_SHOWN = 200  # characters of each part


@app.command("check")
def check(
    tool: Annotated[str | None, typer.Argument(help="bash, read, edit, net, or another tool's name.")] = None,
    subject: Annotated[str | None, typer.Argument(metavar="[INPUT]", help="The command line, path or host.")] = None,
    stdin: Annotated[bool, typer.Option("--stdin", help='Judge JSON lines of "tool", "input" and "mode".')] = False,
    as_json: JsonFlag = False,
    mode: ModeFlag = None,
    plan: PlanFlag = False,
    yolo: YoloFlag = False,
    no_sandbox: NoSandboxFlag = False,
    trust: TrustFlag = False,
    config: ConfigFlag = None,
    workspace: WorkspaceFlag = None,
) -> None:
    """Say what the rules make of a call, and why. Runs nothing. Exits 0 for allow, 3 for ask, 4 for deny."""
    if stdin == bool(tool):
        raise UsageError('Give either a call, as in `harness check bash "npm test"`, or --stdin.')
    found, merged = load_unasked(
        workspace=workspace, config=config, trust=trust, mode=mode, plan=plan, yolo=yolo, no_sandbox=no_sandbox
    )
    judge = Judge(found, merged)
    if tool is None:
        for line in sys.stdin.buffer:
            print(json.dumps(_summary(_answer(judge, line))), flush=True)
        return
    verdict = judge.asked(tool, subject)
    if as_json:
        parts = [{"text": part.text, **_fields(part)} for part in verdict.parts]
        print(json.dumps({**_summary(verdict), "parts": parts}))
    else:
        print(printable(_describe(verdict)))
    raise typer.Exit(_EXIT_CODES[verdict.decision])


def _answer(judge: Judge, line: bytes) -> Verdict:
    try:
        call = json.loads(line)
        if not isinstance(call["tool"], str) or not isinstance(call.get("input"), str | None):
            raise TypeError
    except (ValueError, TypeError, KeyError, RecursionError):
        reason = 'This line is not a call. Write a JSON object such as {"tool": "bash", "input": "ls"}.'
        return Verdict(Decision.DENY, reason, parsed=False)
    try:
        return judge.asked(call["tool"], call.get("input"), parse_mode(call.get("mode")))
    except UsageError as error:
        return Verdict(Decision.DENY, str(error), parsed=False)


def _fields(judged: Verdict | Part) -> dict[str, object]:
    return {"decision": str(judged.decision), "rule": judged.rule, "reason": judged.reason, "source": judged.source}


def _summary(verdict: Verdict) -> dict[str, object]:
    return {**_fields(verdict), "parsed": verdict.parsed}


def _describe(verdict: Verdict) -> str:
    lines = [f"{verdict.decision}: {grounds(verdict)}"]
    stopped = {part.text for part in verdict.parts if part.decision is not Decision.ALLOW}
    telling = (part for part in verdict.parts if part.decision is not Decision.ALLOW or part.text not in stopped)
    parts = dict.fromkeys((part.decision, part.text, grounds(part)) for part in telling)
    for decision, text, why in parts if len(parts) > 1 else ():
        shown = text.replace("\n", "\\n")
        lines += [f"  {decision!s:<5}  {shown[:_SHOWN]}{'...' * (len(shown) > _SHOWN)}", f"         {why}"]
    return "\n".join(lines)
