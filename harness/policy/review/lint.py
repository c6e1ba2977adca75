"""Finds what is too wide or has no effect in a repo's file, and the denied files that git tracks."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.config.dead import why_dead
from harness.config.layer import Layer
from harness.config.load import Layers
from harness.config.schema import Rule
from harness.config.widening import never_from_a_repo
from harness.effects import Decision, Mode
from harness.git import fields, git
from harness.policy.decide import Policy
from harness.policy.review.breadth import BuiltIns, allows_anything, runs_anything
from harness.policy.review.coverage import RuleSet
from harness.workspace import Workspace


@dataclass(frozen=True)
class Finding:
    source: str
    subject: str
    problem: str


def findings(workspace: Workspace, layers: Layers) -> list[Finding]:
    rules, built_ins = RuleSet(layers.repo.rules), BuiltIns(workspace)
    problems = ((rule, _problem(rule, rules, built_ins, workspace)) for rule in layers.repo.rules)
    return [
        *(Finding(rule.source, rule.text, f"{problem}.") for rule, problem in problems if problem),
        *_settings(layers.repo),
        *_tracked(workspace, Policy(workspace, layers.repo_alone())),
    ]


def _problem(rule: Rule, rules: RuleSet, built_ins: BuiltIns, workspace: Workspace) -> str | None:
    if why := why_dead(rule, workspace.root) or _overruled(rule, rules, built_ins):
        return f"can never match: {why}"
    if rule.decision is not Decision.ALLOW or rule.negated:
        return None
    if anything := allows_anything(rule):
        return f"allows {anything}. Name what the agent needs"
    if rule.tool == "Bash" and built_ins.question_on(rule):
        return "allows an outward or ruinous command. Move it to ask"
    return None


def _overruled(rule: Rule, rules: RuleSet, built_ins: BuiltIns) -> str | None:
    if rule.negated:
        other = rules.cancelling(rule)
        cure = "Put it after that rule, and write a folder there as name/*"
        return f"{other.text} ({other.source}) overrides it. {cure}" if other else None
    for stricter in rules.covering(rule):
        if stricter.decision > rule.decision:
            return f"the {stricter.decision} rule {stricter.text} ({stricter.source}) beats it. Narrow or remove one"
    if rule.decision is Decision.ALLOW and not rules.has_exceptions and (fixed := built_ins.restriction_on(rule)):
        return f"the built-in {fixed.decision} rule {fixed.text} beats it. Remove it"
    return None


def _settings(layer: Layer) -> Iterator[Finding]:
    if layer.agent.get("mode") == Mode.YOLO:
        yield Finding(layer.source("agent", "mode"), 'mode = "yolo"', "allows any command, and skips every ask rule.")
    for key in never_from_a_repo(layer):
        yield Finding(layer.source(*key), ".".join(key), "has no effect in a repo's file. Remove it.")
    for index, grant in enumerate(layer.grants):
        if grant.outside and runs_anything(grant.command):
            problem = "lets any code out of the sandbox. Name the very command."
            yield Finding(layer.source("sandbox", "grant", index), f"The grant for `{grant.command}`", problem)


def _tracked(workspace: Workspace, policy: Policy) -> Iterator[Finding]:
    for path in sorted(policy.read_denied_among(fields(git(workspace.root, "ls-files", "-z").stdout))):
        if rule := policy.read_denied(str(workspace.root / path)):
            cure = "Untrack it and change its secrets, or except it with a Read(!...) rule in deny."
            yield Finding(rule.source, path, f"is denied by {rule.text}, but is tracked by git. {cure}")
