"""What the audit trail, checkpoints and the dry-run view cost. Prints a Markdown table.

python benchmarks/store.py [--files 100000] [--sessions 10000]
"""

import argparse
import os
import subprocess
import time
from contextlib import ExitStack, closing
from statistics import median

from inputs import HARNESS, repository, store_sessions

from harness.events import Result
from harness.store.dry_run.run import DryRun
from harness.store.sessions import Sessions
from harness.store.undo.checkpoints import Checkpoints
from harness.tree import Tree
from harness.workspace import Workspace

FILE = "src/0/0.py"


def measure(name, action, repeats=1):
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), cpu_seconds()
        result = action()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_seconds() - cpu)
    print(f"| {name} | {1000 * median(walls):,.2f} | {1000 * median(cpus):,.2f} |", flush=True)
    return result


def cpu_seconds():
    return time.process_time() + sum(os.times()[2:4])


def sessions(workspace, count):
    store_sessions(workspace.root, count)
    with closing(Sessions()) as store:
        journal = measure(f"Find the last of {count:,} sessions", lambda: store.latest(workspace), 100)
        measure("Store one event", lambda: journal.record(Result(1, "bash", True, "x" * 1000)), 1000)
    log = [HARNESS, "log"]
    measure("`harness log`, whole", lambda: subprocess.run(log, cwd=workspace.root, capture_output=True, check=True), 3)


def checkpoints(workspace, baseline):
    def step(change):
        with store.recording():
            change()

    with closing(Tree(workspace.root)) as tree, closing(Checkpoints(workspace, tree)) as store:
        measure("Walk and watch the tree", tree.files)
        measure(baseline, store.prepare)
        measure("A recorded call that changes nothing", lambda: step(lambda: None), 200)
        file = workspace.root / FILE
        measure("A recorded call that changes a file", lambda: step(lambda: file.write_bytes(os.urandom(99))), 200)
        measure("Undo it", store.undo)


def dry_run(workspace):
    with ExitStack() as stack:
        run = measure("Make a dry run's view", lambda: stack.enter_context(DryRun(workspace)))
        (run.workspace.root / FILE).write_text("changed\n")
        measure("Make its patch", run.patch)
        measure("Leave it", stack.close)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--sessions", type=int, default=10_000)
    args = parser.parse_args()
    with repository(args.files) as root:
        workspace = Workspace(root, root)
        print("| | Wall ms | CPU ms |\n|---|--:|--:|")
        sessions(workspace, args.sessions)
        checkpoints(workspace, f"First baseline of {args.files:,} files")
        checkpoints(workspace, "Baseline in a later session")
        dry_run(workspace)


if __name__ == "__main__":
    main()
