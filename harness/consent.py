"""Asking the user, and keeping what they answered."""

from collections.abc import Sequence
from dataclasses import replace

from harness.audit import Audit
from harness.config.saved import save_rule
from harness.effects import Decision, Verdict
from harness.enclosure import Enclosure
from harness.events import Answer, Answered, Approver, Notice, Question
from harness.policy.always import patterns_for
from harness.sandbox.runner import Cure


class Consent:
    def __init__(self, enclosure: Enclosure, audit: Audit, approver: Approver | None, attended: bool) -> None:
        self.approver = None if enclosure.workspace.origin else approver
        self._attended = attended
        self._enclosure = enclosure
        self._audit = audit
        self._declined: set[str] = set()

    def ask(self, call: int, question: Question) -> Answer:
        workspace = self._enclosure.workspace
        patterns = patterns_for(question.verdict, workspace) if question.verdict.parts else ()
        if self._audit.clean(patterns) != patterns:  # A rule that quotes a secret would store it.
            patterns = ()
        shown = self._audit.clean(replace(question, patterns=patterns))
        answer = self.approver(shown) if self.approver else Answer("no", by="nobody")
        self._audit.emit(Answered(call, answer.approved, answer.scope, answer.by, patterns))
        if answer.scope == "conversation":
            self._enclosure.allow(patterns)
        elif answer.scope == "always":
            for pattern in patterns:
                save_rule(workspace, pattern)
            self._enclosure.reload_saved_rules()
        return answer

    def choose_cure(self, call: int, command: str, cures: Sequence[Cure], *, may_widen: bool) -> Cure | None:
        """Offer each way to get a command past the sandbox, narrowest first, and not again once declined."""
        for cure in cures:
            if cure.description in self._declined:
                continue
            advice = f"{cure.description}\nTo make that last, add to agent.toml:\n{cure.toml}" if cure.toml else ""
            # A cure may lift a deny, which only a person at the terminal may do.
            if not (self._attended and self.approver and may_widen):
                self._declined.update(each.description for each in cures)
                if advice:
                    self._audit.emit(Notice(f"The sandbox may have caused this failure. A cure: {advice}"))
                return None
            verdict = Verdict(Decision.ASK, advice or cure.description)
            if self.ask(call, Question("sandbox", command, verdict)).approved:
                return cure
            self._declined.add(cure.description)
        return None
