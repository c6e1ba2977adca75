"""How fast the policy decides, and how much it lets through with no config. Nothing is run.

Usage: python benchmarks/decisions.py [COMMANDS.jsonl [THEIR_WORKSPACE]]

Each line of COMMANDS.jsonl is {"input": "a bash line"}. THEIR_WORKSPACE, /testbed unless given, is the folder in
which they were issued.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from harness.config.rules import parse_rule
from harness.config.schema import Config
from harness.effects import Decision, Mode
from harness.policy.calls import effects_of
from harness.policy.decide import Policy
from harness.workspace import Workspace

SAMPLE = [
    "ls -la",
    "nl -ba src/app.py | sed -n '10,40p'",
    "cd src && grep -rn TODO . | head",
    "cat > check.py <<'EOF'\nprint(1)\nEOF\npython check.py",
    'for f in a b; do wc -l "$f"; done',
    "npm run task7 && git diff --stat",
]


def many_rules(count: int) -> Config:
    forms = [
        ("Bash(npm run task{}:*)", Decision.ALLOW),
        ("Bash(git command{}:*)", Decision.DENY),
        ("Read(private{}/**)", Decision.DENY),
        ("Edit(src/part{}/**)", Decision.ALLOW),
    ]
    return Config(rules=tuple(parse_rule(forms[n % 4][0].format(n), forms[n % 4][1], "x", 1) for n in range(count)))


def decisions(name: str, policy: Policy, lines: list[str], mode: Mode) -> None:
    start = time.process_time()
    verdicts = [policy.decide(effects_of("bash", line, policy.workspace), mode) for line in lines]
    mean = (time.process_time() - start) / len(lines)
    parsed = sum(verdict.parsed for verdict in verdicts) / len(lines)
    allowed = sum(verdict.decision is Decision.ALLOW for verdict in verdicts) / len(lines)
    print(f"| {name} | {parsed:.2%} | {allowed:.1%} | {mean * 1e6:.0f} |")


def in_bulk(name: str, policy: Policy) -> None:
    paths = [f"pkg{n % 97}/module{n % 1013}/{'.env' if n % 1000 == 0 else f'file{n}.py'}" for n in range(100_000)]
    start = time.process_time()
    denied = policy.read_denied_among(paths)
    print(f"| {name} | {len(denied)} | {(time.process_time() - start) * 1e3:.0f} |")


def main(commands: str = "", their_workspace: str = "/testbed") -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        lines = SAMPLE * 500
        if commands:
            records = Path(commands).read_text(encoding="utf-8").splitlines()
            lines = [json.loads(record)["input"].replace(their_workspace, str(root)) for record in records]
        plain, large = (Policy(Workspace(root, root), config) for config in (Config(), many_rules(1000)))
        print(f"| {len(lines):,} commands | Parsed | Allowed | Mean CPU time, µs |\n|---|--:|--:|--:|")
        decisions("No config", plain, lines, Mode.DEFAULT)
        decisions("No config, auto mode", plain, lines, Mode.AUTO)
        decisions("1,000 rules", large, lines, Mode.DEFAULT)
        print("\n| 100,000 paths | Denied | CPU time, ms |\n|---|--:|--:|")
        in_bulk("No config", plain)
        in_bulk("1,000 rules", large)


if __name__ == "__main__":
    main(*sys.argv[1:])
