"""/permissions: the rules in force, and the user's own saved ones."""

from harness.cli.running import words
from harness.config.rules import check_tool, parse_rule
from harness.config.saved import remove_rule, save_rule
from harness.config.schema import BUILT_IN, Rule
from harness.effects import Decision
from harness.errors import UsageError
from harness.session import Session

_DECISIONS = {str(decision): decision for decision in Decision}
_USAGE = (
    "/permissions allow|ask|deny RULE adds one of yours, as in Bash(make test:*).\n/permissions remove RULE drops it."
)


def run(session: Session, verb: str, text: str) -> str:
    if verb in ("", "all") and not text:
        return _listing(session, built_in=verb == "all")
    if verb in _DECISIONS and text:
        return _add(session, text, _DECISIONS[verb])
    if verb == "remove" and text:
        return _remove(session, text)
    raise UsageError(_USAGE)


def _listing(session: Session, *, built_in: bool) -> str:
    session.gate.enclosure.reload_saved_rules()
    every = session.gate.policy.rules
    rules = [rule for rule in every if built_in or rule.file != BUILT_IN]
    lines = [
        f"{rule.decision!s:5}  {rule.text:40}  {words.source(rule.source)}"
        for rule in sorted(rules, key=lambda rule: -rule.decision)
    ]
    if not built_in:
        lines.append(f"{len(every) - len(rules)} built-in rules apply too: /permissions all shows them.")
    if session.config.withheld:
        lines.append("What agent.toml would widen is not in force: `harness trust` shows it.")
    return "\n".join([*lines, "", _USAGE])


def _add(session: Session, text: str, decision: Decision) -> str:
    if session.gate.redact(text) != text:
        raise UsageError("That rule holds a secret value, so it was not saved.")
    check_tool(parse_rule(text, decision, "/permissions"), session.config.tools)
    save_rule(session.gate.workspace, text, decision)
    session.gate.enclosure.reload_saved_rules()
    return f"Saved for this workspace: {decision} {text}"


def _remove(session: Session, text: str) -> str:
    def is_it(rule: Rule) -> bool:
        return rule.meaning[1:] == unwanted

    unwanted = parse_rule(text, Decision.DENY, "/permissions").meaning[1:]
    removed = remove_rule(session.gate.workspace, text) | session.gate.enclosure.forget(is_it)
    session.gate.enclosure.reload_saved_rules()
    if remains := next(filter(is_it, session.gate.policy.rules), None):
        return f"{text} is still in force, from {remains.source}. Only rules of your own can be removed here."
    if not removed:
        raise UsageError(f"There is no rule {text}. /permissions lists them.")
    return f"Removed {text}"
