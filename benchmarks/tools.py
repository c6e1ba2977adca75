"""Times the file tools through the gate, on small and large inputs. Prints a Markdown table.

python benchmarks/tools.py [--scale 10] [--megabytes 50] [--files 100000]
"""

import argparse
import resource
import statistics
import time
import tracemalloc
from collections.abc import Callable
from itertools import count
from pathlib import Path

from inputs import repository, write_data

from harness.config.schema import AgentSettings, Config
from harness.effects import Mode
from harness.session import open_tools
from harness.workspace import Workspace


def cpu_seconds() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def row(label: str, call: Callable[[], object], runs: int = 5) -> None:
    call()
    walls, cpus = [], []
    for _ in range(runs):
        wall, cpu = time.perf_counter(), cpu_seconds()
        call()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_seconds() - cpu)
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    print(f"| {label} | {statistics.median(walls) * 1000:.1f} | {statistics.median(cpus) * 1000:.1f} | {peak:.1f} |")


def measure(root: Path, data: str, files: str) -> None:
    config = Config(agent=AgentSettings(mode=Mode.ACCEPT_EDITS))
    with open_tools(Workspace(root, root), config, emit=lambda event: None, approver=None) as gate:

        def call(tool: str, ok: bool = True, **arguments: object) -> None:
            result = gate.call(tool, arguments)
            if result.ok != ok:
                raise SystemExit(f"{tool}: {result.text}")

        def edit() -> None:
            version = next(versions)
            call("edit", path="data.txt", old=f"version = {version}", new=f"version = {version + 1}")

        versions = count()
        row(f"read the start of {data}", lambda: call("read", path="data.txt"))
        row(f"read the end of {data}", lambda: call("read", path="data.txt", offset=-20))
        row(f"edit {data}", edit)
        row(f"a failed edit of {data}", lambda: call("edit", False, path="data.txt", old="lorem ipsun", new="?"))
        row(f"grep {data}", lambda: call("grep", pattern="version", path="data.txt"))
        row(f"write a file among {files}", lambda: call("write", path="new.txt", content=str(next(versions))))
        row(f"grep {files}, one match", lambda: call("grep", pattern="VALUE = 7$", path="src"))
        row(f"grep {files}, all match", lambda: call("grep", pattern="VALUE", path="src"))
        row(f"glob {files}", lambda: call("glob", pattern="*.py"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=50)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--scale", type=int, default=1, help="Multiplies both.")
    args = parser.parse_args()
    print("| Call, through the gate | Wall ms | CPU ms | Peak allocation MiB |\n|---|--:|--:|--:|")
    for megabytes, files in (0.01, 100), (args.megabytes * args.scale, args.files * args.scale):
        with repository(files) as root:
            write_data(root / "data.txt", megabytes)
            measure(root, f"a {megabytes} MB file", f"{files:,} files")


if __name__ == "__main__":
    main()
