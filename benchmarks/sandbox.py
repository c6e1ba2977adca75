"""What the sandbox adds to a command, by the size of the tree. Prints a Markdown table.

python benchmarks/sandbox.py [--files 100000] [--steps 40]
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from harness.config.schema import Config
from harness.policy.decide import Policy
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
    args = parser.parse_args()
    cases = [(False, 0, 0), (True, 0, 0), (True, 0, 1), (True, 0, 20), (True, args.files, 1)]
    print("| Sandbox | Files | Denied files | First command, ms | A command, ms | One that writes, ms |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        for number, (enabled, files, denied) in enumerate(cases):
            root = make_tree(Path(scratch, str(number)).resolve(), files, denied)
            times = " | ".join(f"{each:.1f}" for each in measure(root, enabled, args.steps))
            print(f"| {'on' if enabled else 'off'} | {files:,} | {denied} | {times} |")


if __name__ == "__main__":
    main()
