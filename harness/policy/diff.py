"""What one version of a repo's file permits that another did not, in words."""

import os
from pathlib import Path

from harness.config.layer import Layer, decode, parse_layer
from harness.config.schema import Config, Rule
from harness.config.widening import never_from_a_repo, widenings
from harness.effects import Decision
from harness.errors import UsageError
from harness.git import git
from harness.policy.breadth import BuiltIns
from harness.policy.coverage import RuleSet, command_of
from harness.workspace import Workspace

_VERBS = {"Bash": "run", "Read": "read", "Edit": "edit", "Net": "reach"}
_EVERYTHING = {"Bash": "any command", "Read": "any file", "Edit": "any file", "Net": "any host"}


def committed_layer(workspace: Workspace, path: Path, ref: str) -> Layer:
    """The file as it was at `ref`; empty if there was none."""
    commit = git(workspace.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    if commit.returncode:
        raise UsageError(f"git knows no commit {ref!r} in {workspace.root}. Check the name; in CI, fetch it first.")
    path = path.parent.resolve() / path.name
    name = str(path.relative_to(workspace.root)) if path.is_relative_to(workspace.root) else "agent.toml"
    wanted = commit.stdout.strip() + b":./" + os.fsencode(name) + b"\n"
    shown = git(workspace.root, "cat-file", "--batch", "--follow-symlinks", input=wanted)
    header, _, body = shown.stdout.partition(b"\n")
    if header.endswith(b" missing"):
        return Layer()
    if b" blob " not in header:
        raise UsageError(f"{name} is not a file that git can show at {ref}. Compare with another commit.")
    return parse_layer(decode(body[:-1], f"{ref}:{name}"), f"{ref}:{name}")


def newly_permitted(workspace: Workspace, old: Layer, new: Layer) -> list[str]:
    before, after, built_ins = RuleSet(old.rules), RuleSet(new.rules), BuiltIns(workspace)
    found = []
    for change in widenings(old, new, Config()):
        if isinstance(rule := change.subject, Rule) and not rule.negated:
            if _allows_more(rule, before, after, built_ins):
                found.append(f"{_action(rule)}, unasked: {rule.text}")
        elif (rule := change.dropped) and not rule.negated and not change.reordered:
            left = max((each.decision for each in after.covering(rule)), default=0)
            if left < rule.decision:
                how = "once approved" if left == Decision.ASK else "as far as other rules and the mode let it"
                found.append(f"{_action(rule)}, {how}: the {rule.decision} rule {rule.text} is gone")
        else:
            found.append(change.words)
    attempts = (words for key, words in never_from_a_repo(new).items() if key not in never_from_a_repo(old))
    return found + [f"try to {words}, which a repo's file cannot do" for words in attempts]


def _allows_more(rule: Rule, before: RuleSet, after: RuleSet, built_ins: BuiltIns) -> bool:
    if any(each.decision is not Decision.ALLOW for each in after.covering(rule)):
        return False
    return not any(
        each.decision is Decision.ALLOW and not built_ins.yields_only_to(rule, each)
        for each in before.covering(rule, after.exceptions_to(rule))
    )


def _action(rule: Rule) -> str:
    if rule.tool not in _VERBS:
        return f"call {rule.tool}"
    if rule.pattern is None:
        return f"{_VERBS[rule.tool]} {_EVERYTHING[rule.tool]}"
    if rule.tool != "Bash":
        return f"{_VERBS[rule.tool]} {rule.pattern}"
    command, is_prefix = command_of(rule.pattern)
    return f"run `{command}`{' with any arguments' * is_prefix}"
