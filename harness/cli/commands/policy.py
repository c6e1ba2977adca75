import json
import sys
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from textwrap import fill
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
    load,
    with_flags,
)
from harness.cli.trust_prompt import load_unasked
from harness.config.json_schema import document_schema
from harness.config.load import Layers, read_layers
from harness.config.schema import BUILT_IN
from harness.config.widening import granted
from harness.policy.decide import Policy
from harness.policy.judge import Judge, grounds
from harness.text import count, printable
from harness.workspace import Workspace, find_workspace

app = typer.Typer(name="policy", help="Work on a policy without a model.", no_args_is_help=True)


@app.command("show")
def show(
    as_json: JsonFlag = False,
    mode: ModeFlag = None,
    plan: PlanFlag = False,
    no_sandbox: NoSandboxFlag = False,
    trust: TrustFlag = False,
    config: ConfigFlag = None,
    workspace: WorkspaceFlag = None,
) -> None:
    """List the rules in force, from every layer, each with its source."""
    found, merged = load_unasked(
        workspace=workspace, config=config, trust=trust, mode=mode, plan=plan, no_sandbox=no_sandbox
    )
    rules = sorted(Policy(found, merged).rules, key=lambda rule: (rule.file != BUILT_IN, -rule.decision))
    if as_json:
        listed = [{"decision": str(rule.decision), "rule": rule.text, "source": rule.source} for rule in rules]
        settings = {"mode": merged.agent.mode, "sandbox": asdict(merged.sandbox), "withheld": merged.withheld}
        print(json.dumps({**settings, "rules": listed}))
        return
    # Hundreds of built-in rules, a line each, would bury the user's own.
    for decision, group in groupby((rule for rule in rules if rule.file == BUILT_IN), lambda rule: rule.decision):
        texts = ", ".join(rule.text.replace(" ", "\0") for rule in group)
        print(fill(f"built-in {decision}: {texts}", subsequent_indent="  ", break_on_hyphens=False).replace("\0", " "))
    print()
    _print(f"{rule.decision!s:<5}  {rule.text:<44}  {rule.source}" for rule in rules if rule.file != BUILT_IN)
    _print(f"grant  {granted(grant)}" for grant in merged.sandbox.grant)
    _print(f"Not trusted to {words}" for words in merged.withheld)
    print(f"\nMode: {merged.agent.mode}. Sandbox: {'on' if merged.sandbox.enabled else 'off'}.")


@app.command("lint")
def lint(
    as_json: JsonFlag = False, trust: TrustFlag = False, config: ConfigFlag = None, workspace: WorkspaceFlag = None
) -> None:
    """Find rules that allow too much or never match, and denied files that git tracks. Exits 1 if there are any."""
    from harness.policy.review.lint import findings

    found, layers = _as_written(workspace, config)
    problems = findings(found, layers)
    if as_json:
        _print(json.dumps(asdict(problem)) for problem in problems)
    else:
        _print(f"{problem.source}: {problem.subject} {problem.problem}" for problem in problems)
        print(f"{count(len(problems), 'problem')}." if problems else "No problems.")
    raise typer.Exit(int(bool(problems)))


@app.command("test")
def test(
    as_json: JsonFlag = False,
    mode: ModeFlag = None,
    no_sandbox: NoSandboxFlag = False,
    trust: TrustFlag = False,
    config: ConfigFlag = None,
    workspace: WorkspaceFlag = None,
) -> None:
    """Run the file's [[test]] cases. Exits 1 if one fails."""
    from harness.policy.review.cases import run_cases

    found, layers = _as_written(workspace, config)
    judge = Judge(found, with_flags(layers.repo_alone(), mode=mode, no_sandbox=no_sandbox))
    outcomes = list(run_cases(layers.repo, judge))
    failed = [outcome for outcome in outcomes if not outcome.passed]
    for each in outcomes if as_json else failed:
        got, why = str(each.verdict.decision), grounds(each.verdict)
        if as_json:
            case = {"source": each.source, "tool": each.tool, "input": each.input, "expect": each.expected}
            print(json.dumps({**case, "decision": got, "reason": why, "passed": each.passed}))
        else:
            _print([f"{each.source}: {each.tool} {each.input}", f"    expected {each.expected}, got {got}: {why}"])
    if not as_json:
        print(f"{len(outcomes) - len(failed)} passed, {len(failed)} failed." if outcomes else "No [[test]] cases.")
    raise typer.Exit(int(bool(failed)))


@app.command("diff")
def diff(
    ref: Annotated[str, typer.Argument(metavar="REF", help="The git commit or branch to compare with.")] = "HEAD",
    as_json: JsonFlag = False,
    trust: TrustFlag = False,
    config: ConfigFlag = None,
    workspace: WorkspaceFlag = None,
) -> None:
    """Say what the file permits now that it did not at REF. Exits 1 if it widens."""
    from harness.policy.review.diff import committed_layer, newly_permitted

    found, layers = _as_written(workspace, config, required=False)
    old = committed_layer(found, layers.repo_path, ref)
    wider, narrower = newly_permitted(found, old, layers.repo), newly_permitted(found, layers.repo, old)
    if as_json:
        print(json.dumps({"widens": wider, "narrows": narrower}))
    else:
        _print([f"Newly permitted since {ref}:" if wider else f"Nothing is newly permitted since {ref}."])
        _print(f"  + {words}" for words in wider)
        _print([f"Permitted at {ref}, and no longer:", *(f"  - {words}" for words in narrower)] if narrower else [])
    raise typer.Exit(int(bool(wider)))


@app.command("import")
def import_(file: Annotated[Path, typer.Argument(help="Claude Code's settings.json, or opencode.json.")]) -> None:
    """Print an agent.toml that grants no more than FILE does. Exits 1 if a deny could not be carried over."""
    from harness.policy.importing.source import import_file

    draft = import_file(file)
    print(draft.toml(), end="")
    for note in draft.notes if not sys.stdout.isatty() else ():
        print(printable(f"harness: {note}"), file=sys.stderr)
    raise typer.Exit(int(draft.lost_a_deny))


@app.command("suggest")
def suggest(
    at_least: Annotated[int, typer.Option("--min", metavar="N", min=1, help="Approvals that it takes.")] = 2,
    as_json: JsonFlag = False,
    trust: TrustFlag = False,
    config: ConfigFlag = None,
    workspace: WorkspaceFlag = None,
) -> None:
    """Propose narrow allow rules for what you keep approving. Changes nothing."""
    from harness.policy.review.suggest import suggestions
    from harness.store.sessions import Sessions

    found, merged = load(workspace=workspace, config=config, trust=trust)
    with closing(Sessions()) as sessions:
        proposed = suggestions(sessions.events(found, "approval"), merged.rules, at_least)
    if as_json:
        _print(json.dumps({"rule": text, "approvals": times}) for text, times in proposed)
    elif proposed:
        lines = [f"  {json.dumps(text, ensure_ascii=False)},  # approvals: {times}" for text, times in proposed]
        _print(["# Add these to agent.toml, then run `harness trust`.", "[permissions]", "allow = [", *lines, "]"])
    else:
        print(f"# Nothing to suggest: no call that still asks here has {at_least} or more approvals.")


@app.command("schema")
def schema() -> None:
    """Print the JSON Schema of agent.toml, for editors."""
    print(json.dumps(document_schema(), indent=2))


def _as_written(workspace: Path | None, config: Path | None, required: bool = True) -> tuple[Workspace, Layers]:
    """For the commands that judge the repo's file from the root, trusted or not, so --trust changes nothing."""
    root = find_workspace(workspace).root
    found = Workspace(root, root)
    return found, read_layers(found, config, required=required)


def _print(lines: Iterable[str]) -> None:
    sys.stdout.write("".join(printable(line).replace("\n", "\\n") + "\n" for line in lines))
