"""What the audit trail, checkpoints and the dry-run view cost. Prints a Markdown table.

python benchmarks/store.py [--files 100000] [--sessions 10000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from harness.events import End, Result, Start
from harness.store.dry_run.run import DryRun
from harness.store.sessions import Sessions
from harness.store.undo.checkpoints import Checkpoints
from harness.tree import Tree
from harness.workspace import Workspace


def measure(name: str, action: Callable[[], object], repeats: int = 1) -> None:
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), cpu_seconds()
        action()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_seconds() - cpu)
    print(f"| {name} | {1000 * median(walls):,.2f} | {1000 * median(cpus):,.2f} |", flush=True)


def cpu_seconds() -> float:
    return time.process_time() + sum(os.times()[2:4])


def make_repository(root: Path, files: int) -> None:
    """A packed repository, as a clone gives."""
    root.mkdir()
    stream = ["commit refs/heads/main\ncommitter a <> 0 +0000\ndata 0\n"]
    for number in range(files):
        text = f"value = {number}\n" * 20
        stream.append(f"M 100644 inline d{number // 100}/f{number}.py\ndata {len(text)}\n{text}\n")
    script = "git init -qb main && git fast-import --quiet && git reset -q --hard && sleep 1 && git status -s"
    subprocess.run(script, shell=True, cwd=root, input="".join(stream), text=True, check=True)


def sessions(workspace: Workspace, count: int) -> None:
    store = Sessions()
    for number in range(count):
        journal = store.create(workspace)
        journal.record(Start(journal.id, f"task {number}", "model", "auto", True, "", ""))
        journal.record(End("done", "ok"))
    measure("Store one event", lambda: journal.record(Result(1, "bash", True, "x" * 1000)), 1000)
    measure(f"Find the last of {count:,} sessions", lambda: store.latest(workspace), 100)
    command = [sys.executable, "-m", "harness", "log"]
    measure("`harness log`, whole", lambda: subprocess.run(command, cwd=workspace.root, capture_output=True), 3)


def checkpoints(workspace: Workspace, files: int) -> None:
    def step(change: Callable[[], object]) -> None:
        with store.recording():
            change()

    for name in (f"First baseline of {files:,} files", "Baseline in a later session"):
        tree = Tree(workspace.root)
        store = Checkpoints(workspace, tree)
        measure("Walk and watch the tree", tree.files)
        measure(name, store.prepare)
    file = workspace.root / "d0/f0.py"
    measure("A recorded call that changes nothing", lambda: step(int), 200)
    measure("A recorded call that changes a file", lambda: step(lambda: file.write_bytes(os.urandom(99))), 200)
    measure("Undo it", store.undo)
    run = DryRun(workspace)
    measure("Make a dry run's view", run.__enter__)
    (run.workspace.root / "d0/f0.py").write_text("changed\n")
    measure("Make its patch", run.patch)
    run.__exit__()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--sessions", type=int, default=10_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        os.environ.update(XDG_STATE_HOME=f"{scratch}/state", XDG_CACHE_HOME=f"{scratch}/cache")
        workspace = Workspace(scratch / "repo", scratch / "repo")
        make_repository(workspace.root, args.files)
        print("| | Wall ms | CPU ms |\n|---|--:|--:|")
        sessions(workspace, args.sessions)
        checkpoints(workspace, args.files)


if __name__ == "__main__":
    main()
