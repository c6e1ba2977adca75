"""What the sandbox adds to a command, by the size of the tree, and the search of git's history. Prints Markdown tables.

python benchmarks/sandbox.py [--files 100000] [--steps 40] [--commits 50000]
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from harness.config.schema import Config
from harness.policy.decide import Policy
from harness.redact.history import committed_versions
from harness.sandbox.runner import Sandbox
from harness.tree import Tree
from harness.workspace import Workspace


def make_tree(root: Path, files: int, denied: int) -> Path:
    root.mkdir()
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    names = [f"p{n // 1000}/d{n // 20}/f{n}.py" for n in range(files)] + [f"service{n}/.env" for n in range(denied)]
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def make_history(root: Path, commits: int) -> Path:
    """Each commit changes three of 5,000 files, and every 5,000th has a secret."""
    choose, stream = random.Random(0), []
    for number in range(commits):
        changed = choose.sample(range(5000), 3) if number else range(5000)
        names = [f"p{n % 20}/d{n % 400}/f{n}.py" for n in changed] + [".env"] * (number % 5000 == 0)
        text = f"TOKEN=secret-{number}\n"
        stream.append(f"commit refs/heads/main\ncommitter a <> {number} +0000\ndata 0\n")
        stream += [f"M 100644 inline {name}\ndata {len(text)}\n{text}\n" for name in names]
    root.mkdir()
    script = "git init -qb main && git fast-import --quiet && git reset -q --hard"
    subprocess.run(script, shell=True, cwd=root, input="".join(stream), text=True, check=True)
    return root


def search_history(root: Path) -> float:
    start = time.perf_counter()
    if not list(committed_versions(root, Policy(Workspace(root, root), Config()))):
        raise SystemExit("No committed secret was found.")
    return 1000 * (time.perf_counter() - start)


def measure(root: Path, enabled: bool, steps: int) -> list[float]:
    """Milliseconds to get ready, for a command that changes nothing, and for one that makes a file."""
    workspace, tree = Workspace(root, root), Tree(root)
    sandbox = Sandbox(workspace, Policy(workspace, Config()), tree, enabled=enabled)

    def timed(line: str) -> float:
        start = time.perf_counter()
        done = sandbox.run(["bash", "-c", line], timeout=60)
        if done.exit_code or sandbox.confined != enabled:
            raise SystemExit(done.output or sandbox.problem)
        return 1000 * (time.perf_counter() - start)

    try:
        first, idle = timed("true"), median(timed("echo hi") for _ in range(steps))
        return [first, idle, median(timed(f"echo hi > new{n}") for n in range(steps))]
    finally:
        sandbox.close()
        tree.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--commits", type=int, default=50_000)
    args = parser.parse_args()
    cases = [(False, 0, 0), *((True, 0, denied) for denied in (0, 1, 20, 200, 2000)), (True, args.files, 1)]
    print("| Sandbox | Files | Denied files | First command, ms | A command, ms | One that writes, ms |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        for number, (enabled, files, denied) in enumerate(cases):
            root = make_tree(Path(scratch, str(number)).resolve(), files, denied)
            times = " | ".join(f"{each:.1f}" for each in measure(root, enabled, args.steps))
            print(f"| {'on' if enabled else 'off'} | {files:,} | {denied:,} | {times} |")
        root = make_history(Path(scratch, "history").resolve(), args.commits)
        print("\n| Commits | First search for secrets, ms | A later one, ms |\n|--:|--:|--:|")
        print(f"| {args.commits:,} | {search_history(root):.0f} | {search_history(root):.0f} |")


if __name__ == "__main__":
    main()
