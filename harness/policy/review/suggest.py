"""Rules that would spare the questions which the user keeps approving."""

from collections import Counter
from collections.abc import Iterable, Sequence

from harness.config.rules import parse_rule
from harness.config.schema import Rule
from harness.effects import Decision
from harness.events import Json
from harness.policy.review.coverage import RuleSet


def suggestions(approvals: Iterable[Json], rules: Sequence[Rule], at_least: int) -> list[tuple[str, int]]:
    """Each rule with its count, most approved first. None was ever declined, or is settled by one of `rules`."""
    approved: Counter[str] = Counter()
    declined: set[str] = set()
    for event in approvals:
        if event["approved"]:
            approved.update(set(event["patterns"]))
        elif event["by"] != "nobody":
            declined.update(event["patterns"])
    settled = RuleSet(rules)
    return [
        (text, count)
        for text, count in approved.most_common()
        if count >= at_least and text not in declined and not any(settled.covering(parse_rule(text, Decision.ALLOW)))
    ]
