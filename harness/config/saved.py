"""The user's "always" answers for one workspace, kept outside it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.config.layer import read_layer
from harness.config.rules import parse_rule
from harness.config.schema import Config, Rule
from harness.config.state import write_state
from harness.dirs import private, state_dir
from harness.effects import Decision
from harness.errors import UsageError
from harness.locks import locked
from harness.text import encodable
from harness.workspace import Workspace


def saved_path(workspace: Workspace) -> Path:
    return state_dir() / "answers" / f"{workspace.key}.toml"


def with_saved_rules(config: Config, workspace: Workspace) -> Config:
    """With those that are saved now. The other layers stay as they were loaded, and so as they were trusted."""
    path = saved_path(workspace)
    others = tuple(rule for rule in config.rules if rule.file != str(path))
    return replace(config, rules=others + _rules_in(path))


def save_rule(workspace: Workspace, text: str, decision: Decision = Decision.ALLOW) -> None:
    rule = parse_rule(text, decision)
    if encodable(text) != text or "\0" in text:
        raise UsageError("This rule holds bytes that are not text, so it cannot be saved. Write * in their place.")
    with _saved_rules(workspace) as rules:
        if all(each.meaning != rule.meaning for each in rules):
            rules.append(rule)


def remove_rule(workspace: Workspace, text: str) -> bool:
    """Whether there was such a saved rule."""
    with _saved_rules(workspace) as rules:
        count = len(rules)
        unwanted = parse_rule(text, Decision.DENY).meaning[1:]
        rules[:] = [rule for rule in rules if rule.meaning[1:] != unwanted]
        return len(rules) < count


def _rules_in(path: Path) -> tuple[Rule, ...]:
    return read_layer(path).rules if path.exists() else ()


@contextmanager
def _saved_rules(workspace: Workspace) -> Iterator[list[Rule]]:
    """The rules to change, under a lock, so that two runs at once lose no answer."""
    import tomli_w

    path = saved_path(workspace)
    private(state_dir())
    with locked(private(path.parent)):
        rules = list(_rules_in(path))
        yield rules
        lists = {str(decision): [rule.text for rule in rules if rule.decision is decision] for decision in Decision}
        write_state(path, tomli_w.dumps({"permissions": lists}))
