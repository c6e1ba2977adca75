"""lines.txt holds model-labelled lines under `## MODE DECISION [unconfined]`; ⏎ is a newline and → a tab."""

import re
from pathlib import Path

import pytest

from harness.effects import Mode
from tests.rules.conftest import ALLOW, ASK, DENY, Judge

SECTIONS = {
    heading: [line.replace("⏎", "\n").replace("→", "\t") for line in lines]
    for section in Path(__file__).with_name("lines.txt").read_text(encoding="utf-8").split("## ")[1:]
    for heading, *lines in [section.splitlines()]
}
LINES = [line for lines in SECTIONS.values() for line in lines]


@pytest.mark.parametrize("heading", SECTIONS)
def test_lines_are_decided_as_labelled(judge, heading):
    mode, expected, *unconfined = heading.split()
    verdicts = {line: judge.verdict(line, mode=mode, sandboxed=not unconfined) for line in SECTIONS[heading]}
    wrong = [f"{line!r}: {verdict.reason}" for line, verdict in verdicts.items() if str(verdict.decision) != expected]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("extra", ["Bash(ls:*)", "Bash(git:*)", "Read(*.md)", "Edit(lib/)", "Bash", "Read(.env)"])
def test_adding_a_deny_never_widens(project, judge, extra):
    stricter = Judge(project, ALLOW, ASK, [*DENY, extra])
    for effects in map(judge.effects, LINES):
        for mode in (Mode.DEFAULT, Mode.YOLO):
            assert stricter.policy.decide(effects, mode).decision >= judge.policy.decide(effects, mode).decision


def test_a_stricter_mode_or_a_missing_sandbox_never_widens(judge):
    for line in LINES:
        effects = judge.effects(line)
        decisions = [judge.policy.decide(effects, mode).decision for mode in list(Mode)[:4]]
        assert decisions == sorted(decisions, reverse=True), line
        assert judge.policy.decide(effects, Mode.DEFAULT, sandboxed=False).decision >= decisions[1], line


@pytest.mark.parametrize(
    "form", ["{{ {}\n}}", "( {}\n)", "pwd; {}", "if true; then {}\nfi", "echo $( {}\n)", "  {}\n\n# done"]
)
def test_a_line_is_decided_alike_wherever_it_stands(judge, form):
    for line in LINES:
        verdict = judge.verdict(line)
        if verdict.parsed and line.strip("# ") and not re.match(r"#|\w+\(\)|function", line):
            assert judge.verdict(form.format(line)).decision == verdict.decision, line
