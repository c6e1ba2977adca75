"""The policy as a Claude Code PreToolUse hook. Its calls do not run in our sandbox, so no answer counts on one."""

import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.config.schema import Config
from harness.effects import Decision, Mode, Part, Read, Run, Unknown, Verdict
from harness.errors import UsageError
from harness.policy.calls import effects_of
from harness.policy.decide import Policy
from harness.policy.judge import grounds
from harness.workspace import Workspace, find_workspace

# Claude Code's tool, ours, and the argument that the rules judge.
_TOOLS = {
    "Bash": ("bash", "command"),
    "Monitor": ("bash", "command"),
    "Read": ("read", "file_path"),
    "NotebookRead": ("read", "notebook_path"),
    "LS": ("glob", "path"),
    "Write": ("write", "file_path"),
    "Edit": ("edit", "file_path"),
    "MultiEdit": ("edit", "file_path"),
    "NotebookEdit": ("edit", "notebook_path"),
    "Grep": ("grep", "path"),
    "Glob": ("glob", "path"),
    "WebFetch": ("web_fetch", "url"),
    "WebSearch": ("web_search", "query"),
    "Agent": ("task", "prompt"),
    "Task": ("task", "prompt"),
}
# These only read, but what they print is safe only with a scrubbed environment and redacted output.
_PRINTS_VARIABLES = {"env", "printenv", "set", "export", "declare", "typeset", "readonly", "local", "jq", "yq"}
_GIT_PRINTS_NAMES = (("status",), ("ls-files",), ("rev-parse",), ("branch",))


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any]
    cwd: Path
    planning: bool

    @property
    def pattern(self) -> str:
        return str(self.arguments.get("pattern", ""))

    @property
    def project(self) -> Path:
        """The rules stay those of the project that Claude Code started in, wherever it has gone since."""
        return find_workspace(start=Path(os.environ.get("CLAUDE_PROJECT_DIR") or self.cwd)).root


def read_call(data: bytes) -> Call:
    try:
        sent = json.loads(data)
        cwd = Path(sent.get("cwd", ".")).resolve()
        call = Call(sent["tool_name"], sent["tool_input"], cwd, sent.get("permission_mode") == "plan")
        if isinstance(call.tool, str) and isinstance(call.arguments, dict):
            return call
    except (ValueError, TypeError, KeyError, AttributeError):
        pass
    raise UsageError("standard input must be a PreToolUse event: JSON with tool_name and tool_input.")


def answer(call: Call, workspace: Workspace, config: Config) -> dict[str, Any] | None:
    """None leaves the call to Claude Code's own settings."""
    verdict = _judge(call, replace(workspace, cwd=call.cwd), config)
    if verdict is None or (verdict.decision is Decision.ALLOW and call.planning):
        return None
    return {
        "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": str(verdict.decision),
            "permissionDecisionReason": f"harness: {grounds(verdict)}",
        }
    }


def _judge(call: Call, workspace: Workspace, config: Config) -> Verdict | None:
    if call.tool == "PowerShell":
        return Verdict(Decision.ASK, "PowerShell commands cannot be checked against agent.toml.")
    if call.tool not in _TOOLS and not call.tool.startswith("mcp__"):
        return None
    tool, subject = _as_ours(call)
    # A grant opens a denied file only to a command whose output is redacted.
    policy = Policy(workspace, replace(config, sandbox=replace(config.sandbox, grant=())))
    mode = Mode.ACCEPT_EDITS if config.agent.mode in (Mode.AUTO, Mode.YOLO) else config.agent.mode
    verdict = policy.decide(effects_of(tool, subject, workspace), mode, False)
    if verdict.decision is Decision.DENY:
        return verdict
    if tool == "grep" and (barred := _barred_file_searched(workspace.absolute(subject), call, config, workspace)):
        return Verdict(Decision.ASK, f"This search would read {barred}, which a rule guards. Narrow its path or glob.")
    if verdict.decision is Decision.ALLOW:
        may_leave = tool == "glob" and re.search(r"\.\.|[{,][/~]", call.pattern)
        may_tell = tool == "bash" and config.sandbox.enabled and _may_print_secrets(subject, verdict)
        return None if tool == "task" or may_leave or may_tell else verdict
    insisting = next(filter(_must_ask, verdict.parts), None)
    return Verdict(Decision.ASK, insisting.reason, insisting.rule, insisting.source) if insisting else None


def _as_ours(call: Call) -> tuple[str, str]:
    """Our tool, and the input that the rules judge."""
    if call.tool not in _TOOLS:
        return call.tool, ""
    tool, key = _TOOLS[call.tool]
    subject = call.arguments.get(key)
    if tool in ("grep", "glob"):
        subject = subject or "."
    if not isinstance(subject, str):
        raise UsageError(f"{call.tool} came without its {key}.")
    folder = os.path.dirname(re.split(r"[*?\[{]", call.pattern)[0]) if tool == "glob" else ""
    return tool, os.path.join(subject, folder) if folder else subject


def _may_print_secrets(line: str, verdict: Verdict) -> bool:
    commands = [part.effect.argv for part in verdict.parts if isinstance(part.effect, Run)]
    return bool(re.search(r"\$|ENVIRON", line)) or any(
        (program := os.path.basename(argv[0])) in _PRINTS_VARIABLES
        or (program == "git" and argv[1:2] not in _GIT_PRINTS_NAMES)
        for argv in commands
    )


def _must_ask(part: Part) -> bool:
    """Whether it asks because of a rule, or may hide what one denies, and not only for want of an allow rule."""
    may_hide = isinstance(part.effect, Unknown) or (isinstance(part.effect, Read) and part.effect.recursive)
    return part.decision is Decision.ASK and (may_hide or part.rule is not None)


def _barred_file_searched(path: str, call: Call, config: Config, workspace: Workspace) -> str | None:
    """Our own grep leaves denied files out. Claude Code's is ripgrep over hidden files too."""
    import subprocess

    from harness.programs import program_environment, require_program

    if not os.path.isdir(path):
        return None
    globs = re.findall(r"(?:\{[^}]*\}|[^\s,])+", str(call.arguments.get("glob") or ""))
    options = ["--no-config", "--files", "--null", "--hidden", "--glob=!.git", *(f"--glob={glob}" for glob in globs)]
    options += [f"--type={kind}"] if (kind := call.arguments.get("type")) else []
    listed = subprocess.run(
        [require_program("rg", workspace.root), *options, "--", os.path.realpath(path)],
        cwd=workspace.cwd,
        env=program_environment(workspace.root),
        capture_output=True,
    )
    files, inside = os.fsdecode(listed.stdout).split("\0")[:-1], os.path.join(workspace.root, "")
    asks = (rule for rule in config.rules if rule.decision is Decision.ASK and not rule.negated)
    as_denies = (replace(rule, decision=Decision.DENY, file="ask") for rule in asks)
    policy = Policy(workspace, replace(config, rules=(*config.rules, *as_denies)))
    denied = policy.read_denied_among([file[len(inside) :] for file in files if file.startswith(inside)])
    outside = (file for file in files if not file.startswith(inside) and policy.read_denied(file))
    return min(denied, default=None) or next(outside, None)
