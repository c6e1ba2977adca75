"""Runs a file's [[test]] cases."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.config.layer import Layer
from harness.effects import Verdict
from harness.errors import ConfigError, UsageError
from harness.policy.judge import Judge


@dataclass(frozen=True)
class Outcome:
    source: str
    tool: str
    input: str
    expected: str
    verdict: Verdict

    @property
    def passed(self) -> bool:
        return self.expected == str(self.verdict.decision)


def run_cases(layer: Layer, judge: Judge) -> Iterator[Outcome]:
    for index, case in enumerate(layer.cases):
        [(key, subject)] = case.calls
        source = layer.source("test", index)
        tool = subject if key == "tool" else "web_fetch" if key == "net" and "://" in subject else key
        try:
            verdict = judge.asked(tool, None if key == "tool" else subject, case.mode)
        except UsageError as error:
            raise ConfigError(f"{source}: {error}") from None
        yield Outcome(source, key, subject, case.expect, verdict)
