"""What one version of a repo's file permits that another did not, in words."""

import os
from dataclasses import replace
from pathlib import Path

from harness.config.layer import Layer, decode, parse_layer
from harness.config.schema import Config, Grant, Rule
from harness.config.widening import granted, never_from_a_repo, widenings
from harness.effects import Decision
from harness.errors import UsageError
from harness.git import git
from harness.policy.built_in import built_in_rules
from harness.policy.paths import outside_pattern
from harness.policy.review.breadth import BuiltIns
from harness.policy.review.coverage import RuleSet, are_apart, command_of, covers, wildcard_covers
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
        match change.subject, change.dropped:
            case Rule(negated=False) as rule, _:
                if _allows_more(rule, before, after, built_ins):
                    found.append(f"{_action(rule)}, unasked: {rule.text}")
            case Rule() as exception, _:
                if _reopens(exception, _listed_with(exception, old)):
                    found.append(change.words)
            case Grant() as grant, _:
                found += _granted_more(grant, old)
            case _, Rule(negated=False) as rule if not change.reordered:
                found += _unrestricted(rule, before, after)
            case _, Rule() as exception if not change.reordered:
                if not all(are_apart(exception, rule) for rule in _listed_with(exception, new)):
                    found.append(change.words)
            case _:
                found.append(change.words)
    attempts = (words for key, words in never_from_a_repo(new).items() if key not in never_from_a_repo(old))
    return found + [f"try to {words}, which a repo's file cannot do" for words in attempts]


def _unrestricted(rule: Rule, before: RuleSet, after: RuleSet) -> list[str]:
    # No exception reopened anything inside a whole folder, so the old ones are no excuse there.
    spared = set() if (rule.pattern or "").endswith("/") else before.exceptions_to(rule)
    successors = (
        general
        for general in after.matching(rule)
        if all(each.pattern in spared or not _reopens(each, [rule]) for each in after.exceptions_after(general))
    )
    left = max((each.decision for each in successors), default=0)
    how = "once approved" if left == Decision.ASK else "as far as other rules and the mode let it"
    return [f"{_action(rule)}, {how}: the {rule.decision} rule {rule.text} is gone"] if left < rule.decision else []


def _reopens(exception: Rule, rules: list[Rule]) -> bool:
    """Whether an exception may lift one of `rules`, or a built-in rule."""
    built_in = [rule for rule in built_in_rules() if (rule.tool, rule.decision) == (exception.tool, exception.decision)]
    if not built_in:
        return not all(are_apart(exception, rule) for rule in rules)
    name = exception.pattern or ""
    if "*" in name or all(rule.meaning != exception.meaning for rule in built_in):
        return True
    last_names = ((rule.pattern or "*").rstrip("/").rpartition("/")[2] for rule in rules)
    return any("[" in each or wildcard_covers(each, name) for each in last_names)


def _listed_with(exception: Rule, layer: Layer) -> list[Rule]:
    alike = (exception.tool, exception.decision, False)
    return [rule for rule in layer.rules if (rule.tool, rule.decision, rule.negated) == alike]


def _granted_more(grant: Grant, old: Layer) -> list[str]:
    def rule(command: str) -> Rule:
        return Rule(Decision.ALLOW, "Bash", command, command)

    # Only the same program counts: after a wildcard, a rule may spell out a wrapper or name a custom tool.
    program = command_of(grant.command)[0].partition(" ")[0]
    alike = (each for each in old.grants if command_of(each.command)[0].partition(" ")[0] == program)
    wider = [replace(each, command=grant.command) for each in alike if covers(rule(each.command), rule(grant.command))]
    return [words] if (words := granted(grant, wider)) else []


def _allows_more(rule: Rule, before: RuleSet, after: RuleSet, built_ins: BuiltIns) -> bool:
    # What may be edited may be read, which outside the workspace is new whatever bars the edit.
    opens_reading = rule.tool == "Edit" and outside_pattern(rule.pattern or "", "/")
    least = replace(rule, tool="Read") if opens_reading else rule
    if any(each.decision is not Decision.ALLOW for each in after.covering(least)):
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
