"""Times the file tools through the gate, on small and large inputs. Prints a Markdown table.

python benchmarks/tools.py [--megabytes 50] [--files 100000]
"""

import argparse
import os
import resource
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from itertools import count
from pathlib import Path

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


def measure(root: Path, size: str, lines: int, files: int) -> None:
    root.mkdir()
    with open(root / "text.txt", "w") as text:
        text.writelines(f"{number:09} {'lorem ipsum ' * 7}dolor\n" for number in range(lines))
        text.write("version = 0\n")
    for number in range(files):
        (folder := root / "src" / str(number // 100)).mkdir(parents=True, exist_ok=True)
        (folder / f"m{number}.py").write_text(f"def function_{number}():\n    return {number}\n")
    config = Config(agent=AgentSettings(mode=Mode.ACCEPT_EDITS))
    with open_tools(Workspace(root, root), config, emit=lambda event: None, approver=None) as gate:

        def call(tool: str, ok: bool = True, **arguments: object) -> None:
            result = gate.call(tool, arguments)
            if result.ok != ok:
                raise SystemExit(f"{tool}: {result.text}")

        def edit() -> None:
            version = next(versions)
            call("edit", path="text.txt", old=f"version = {version}", new=f"version = {version + 1}")

        versions = count()
        row(f"read the start of {size}", lambda: call("read", path="text.txt"))
        row(f"read the end of {size}", lambda: call("read", path="text.txt", offset=-20))
        row(f"edit {size}", edit)
        row(f"a failed edit of {size}", lambda: call("edit", False, path="text.txt", old="lorem ipsun", new="?"))
        row(f"grep {size}", lambda: call("grep", pattern="version", path="text.txt"))
        row(f"write a file among {files:,}", lambda: call("write", path="new.txt", content=str(next(versions))))
        row(f"grep {files:,} files, one match", lambda: call("grep", pattern=r"function_7\b", path="src"))
        row(f"grep {files:,} files, all match", lambda: call("grep", pattern="return", path="src"))
        row(f"glob {files:,} files", lambda: call("glob", pattern="*.py"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=50)
    parser.add_argument("--files", type=int, default=100_000)
    options = parser.parse_args()
    print("| Call, through the gate | Wall ms | CPU ms | Peak allocation MiB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in "CONFIG", "STATE", "CACHE":
            os.environ[f"XDG_{name}_HOME"] = f"{scratch}/{name}"
        measure(Path(scratch, "small").resolve(), "a 10 kB file", 100, 100)
        measure(
            Path(scratch, "large").resolve(),
            f"a {options.megabytes} MB file",
            options.megabytes * 10_000,
            options.files,
        )


if __name__ == "__main__":
    main()
