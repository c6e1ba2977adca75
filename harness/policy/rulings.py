"""The ruling on one effect, and the words that it is told in."""

import os

from harness.config.schema import BUILT_IN, Rule
from harness.effects import Decision, Edit, Effect, Mode, Part, Reach, Read, Use
from harness.paths import below
from harness.workspace import Workspace

Ruling = tuple[Decision, str, Rule | None]

NO_RULE: Ruling = Decision.ASK, "needs approval: no rule allows it", None
NOT_IN_PLAN: Ruling = Decision.DENY, "is not allowed in plan mode, which only reads", None
NO_SANDBOX = "no sandbox"  # in the reason of each question that a sandbox would spare
_LONGEST_QUOTE = 80


def by(rule: Rule) -> Ruling:
    verb = ("is allowed by", "needs approval under", "is denied by")[rule.decision]
    return rule.decision, f"{verb} {'the built-in rule ' if rule.file == BUILT_IN else ''}{rule.text}", rule


def by_mode(mode: Mode) -> Ruling:
    return Decision.ALLOW, f"is allowed in {mode} mode", None


def widening(ruling: Ruling, mode: Mode) -> Ruling:
    """yolo asks nobody, and what only an approval could open stays shut."""
    decision, why, rule = ruling
    if mode is Mode.YOLO and decision is Decision.ASK:
        return Decision.DENY, f"{why}; yolo mode refuses that", rule
    return ruling


def as_part(effect: Effect, ruling: Ruling, workspace: Workspace) -> Part:
    decision, why, rule = ruling
    match effect:
        case Read() | Edit():
            verb = "reading" if isinstance(effect, Read) else "editing"
            text = effect.text or effect.path
            subject = f"{verb} {shown(effect.path, workspace)}"
        case Reach():
            text = effect.address
            subject = f"reaching {text}"
        case Use():
            text = subject = effect.tool
        case _:
            text = effect.text
            line = text.strip().partition("\n")[0][:_LONGEST_QUOTE]
            subject = f"`{line}{'' if line == text.strip() else ' ...'}`"
    return Part(effect, text, decision, f"{subject} {why}", *((rule.text, rule.source) if rule else ()))


def shown(path: str, workspace: Workspace) -> str:
    path = os.path.normpath(path)
    return below(path, str(workspace.cwd)) or workspace.display(path)
