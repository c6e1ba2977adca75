"""Times the commands that need no model, through the installed CLI: python benchmarks/policy_commands.py"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from inputs import HARNESS, write_rules

SIZES = (10, 1_000, 10_000)
RUNS = 5
LINE = "npm test && git status | head -5"
HOOK = {"hook_event_name": "PreToolUse", "cwd": "."}
COMMANDS = {
    "check bash": (["check", "bash", LINE], ""),
    "check read": (["check", "read", "src/app.py"], ""),
    "hook, Bash": (["hook"], json.dumps(HOOK | {"tool_name": "Bash", "tool_input": {"command": LINE}})),
    "hook, Read": (["hook"], json.dumps(HOOK | {"tool_name": "Read", "tool_input": {"file_path": "src/app.py"}})),
    "policy lint": (["policy", "lint"], ""),
    "policy diff": (["policy", "diff", "HEAD"], ""),
    "replay, 1,000 calls": (["replay", "session.jsonl"], ""),
}


def make_repo(root: Path, size: int) -> None:
    """A tenth of the rules differ from those that are committed."""
    root.mkdir()
    write_rules(root, range(size))
    commit = "git init -q && git add . && git -c user.name=b -c user.email=b@example.com commit -qm rules"
    subprocess.run(commit, shell=True, cwd=root, check=True)
    write_rules(root, range(size // 10, size + size // 10))
    subprocess.run([HARNESS, "trust", "--yes"], cwd=root, check=True, capture_output=True)
    calls = (("bash", f"npm run task{n} | tail") if n % 2 else ("edit", f"src/part{n}/a.py") for n in range(1000))
    events = ({"type": "decision", "tool": tool, "input": text, "decision": "ask"} for tool, text in calls)
    (root / "session.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))


def cpu_ms(argv: list[str], stdin: str, cwd: Path) -> float:
    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    times = []
    for _ in range(RUNS):
        before = spent()
        done = subprocess.run(argv, input=stdin, cwd=cwd, capture_output=True, text=True)
        times.append(1000 * (spent() - before))
        if done.stderr:
            sys.exit(f"{argv} failed: {done.stderr}")
    return statistics.median(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(XDG_STATE_HOME=f"{scratch}/state", XDG_CONFIG_HOME=f"{scratch}/config")
        repos = [Path(scratch, str(size)) for size in SIZES]
        for root, size in zip(repos, SIZES, strict=True):
            make_repo(root, size)
        print(f"| CPU ms, median of {RUNS} | " + " | ".join(f"{size:,} rules" for size in SIZES) + " |")
        print("|---|" + "--:|" * len(SIZES))
        for name, (arguments, stdin) in COMMANDS.items():
            times = [cpu_ms([HARNESS, *arguments], stdin, root) for root in repos]
            print(f"| `{name}` | " + " | ".join(f"{time:,.0f}" for time in times) + " |", flush=True)
        print(f'\n`python -c "import ollama"`: {cpu_ms([sys.executable, "-c", "import ollama"], "", repos[0]):.0f} ms')


if __name__ == "__main__":
    main()
