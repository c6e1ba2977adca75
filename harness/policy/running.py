"""Which Bash rule, and which grant, applies to a command."""

import re
from collections.abc import Sequence
from dataclasses import replace

from harness.config.schema import BUILT_IN, Grant, Rule
from harness.effects import Access, Decision, Edit, Effect, Read, Run, Unknown, Use
from harness.policy.commands import CommandPattern, CommandRules
from harness.shell.spelling import program_name, spelling_of
from harness.shell.syntax import known


class RunRules:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._allow = CommandRules(rule for rule in rules if rule.decision is Decision.ALLOW)
        self._barring = CommandRules(rule for rule in rules if rule.decision is not Decision.ALLOW)
        self._denying = [rule for rule in rules if rule.decision is Decision.DENY]

    def barring(self, run: Run) -> tuple[Rule | None, bool]:
        """The strictest deny or ask rule on `run`, and whether it surely matches rather than only may."""
        near = list(self._barring.near(run, guess=True))
        if not near:
            return None, False
        command = spelling_of(run.argv)
        near = [(rule, pattern) for rule, pattern in near if rule.file != BUILT_IN or self._still_asks(run, pattern)]
        caught = [
            rule
            for rule, pattern in near
            if (pattern.resembles(command) if rule.file == BUILT_IN else pattern.catches(run, command))
        ]
        rule = max(caught, key=lambda rule: (rule.decision, rule.file != BUILT_IN), default=None)
        if (rule and rule.decision is Decision.DENY) or known("".join(run.argv)):
            return rule, True
        # An unknown word is more likely a file than the flag that a built-in rule asks about.
        vague = not (command.unordered or known("".join(run.argv[:2])))
        likely = [each for each in near if each[0].file != BUILT_IN or vague]
        guessed = [rule for rule, pattern in likely if pattern.resembles(command, guess=True)]
        worst = max(guessed, key=lambda rule: rule.decision, default=None)
        return (worst, False) if worst and (not rule or worst.decision > rule.decision) else (rule, True)

    def denying_text(self, text: str) -> Rule | None:
        """A deny rule whose command may be somewhere in `text`, which could not be followed."""
        words = re.split(r"[\s;&|()<>`{},=$]+", re.sub(r"""\\\n|['"\\]""", "", text))
        present = {*words, *(word.rpartition(":-")[2] for word in words), *map(program_name, words)}
        return next((rule for rule in self._denying if CommandPattern(rule.pattern).may_be_among(present)), None)

    def allowing(self, run: Run) -> Rule | None:
        return next((rule for rule, pattern in self._allow.near(run) if pattern.allows(run)), None)

    def _still_asks(self, run: Run, built_in: CommandPattern) -> bool:
        """Not if `run` is harmless, as with --help, or if an allow rule names the very command of `built_in`."""
        if run.needs_no_rule:
            return False
        # In `CI=1 python manage.py migrate`, the rule may start at any word before the command's own.
        for start in range(len(run.prefix) + 1):
            outer = replace(run, argv=run.prefix[start:] + run.argv, prefix=run.prefix[:start])
            for _, pattern in self._allow.near(outer):
                own = pattern.words[len(run.prefix) - start :]
                if own and pattern.allows(outer) and built_in.resembles(spelling_of(own)):
                    return False
        return True


def access_of(grants: Sequence[Grant], effects: Sequence[Effect]) -> Access:
    access = Access()
    for grant in grants:
        if _applies(grant.command, effects):
            access |= Access(grant.read, (), grant.env, grant.net, grant.sockets, grant.outside)
    return access


def _applies(command: str, effects: Sequence[Effect]) -> bool:
    """Whether the call is that command, with nothing beside it but `cd` and filters on its output."""
    if len(effects) == 1 and isinstance(effects[0], Use):
        name = command.removesuffix("__*")
        return effects[0].tool == name or (name.startswith("mcp__") and effects[0].tool.startswith(f"{name}__"))
    pattern = CommandPattern(command)
    runs = [effect for effect in effects if isinstance(effect, Run) and not effect.carried]
    granted = {run.text for run in runs if pattern.allows(run)}
    moves = {run.text for run in runs if run.argv[0] == "cd"}
    for effect in effects:
        if isinstance(effect, Unknown) or (isinstance(effect, Edit) and not effect.by_command):
            return False
        if isinstance(effect, Read) and effect.text not in granted | moves:
            return False
    return bool(granted) and all(
        pattern.allows(run) or (run.needs_no_rule and (run.piped or run.text in granted | moves)) for run in runs
    )
