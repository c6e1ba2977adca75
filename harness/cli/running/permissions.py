"""/permissions: the rules in force, and the user's own saved ones."""

from dataclasses import replace

from harness.cli.running import words
from harness.config.layer import read_layer
from harness.config.rules import check_tool, parse_rule
from harness.config.saved import remove_rule, save_rule, saved_path
from harness.config.schema import Rule
from harness.effects import Decision
from harness.enclosure import CONVERSATION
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
    _reload_saved(session)
    lasting = {rule.meaning for rule in session.config.rules}
    every = [rule for rule in session.gate.policy.rules if rule.file != CONVERSATION or rule.meaning not in lasting]
    rules = [rule for rule in every if built_in or rule.file != "built-in"]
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
    _reload_saved(session)
    return f"Saved for this workspace: {decision} {text}"


def _remove(session: Session, text: str) -> str:
    def is_it(rule: Rule) -> bool:
        return rule.meaning[1:] == unwanted

    unwanted = parse_rule(text, Decision.DENY, "/permissions").meaning[1:]
    removed = remove_rule(session.gate.workspace, text) | session.gate.enclosure.forget(is_it)
    _reload_saved(session)
    if remains := next(filter(is_it, session.gate.policy.rules), None):
        return f"{text} is still in force, from {remains.source}. Only rules of your own can be removed here."
    if not removed:
        raise UsageError(f"There is no rule {text}. /permissions lists them.")
    return f"Removed {text}"


def _reload_saved(session: Session) -> None:
    """The other layers stay as they were loaded, and so as they were trusted."""
    path = saved_path(session.gate.workspace)
    others = tuple(rule for rule in session.config.rules if rule.file != str(path))
    session.reload(replace(session.config, rules=others + (read_layer(path).rules if path.exists() else ())))
