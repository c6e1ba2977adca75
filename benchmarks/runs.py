"""Times whole runs, through the CLI and through harness.api, with a scripted model that answers at once.

Run from the checkout: python benchmarks/runs.py [--files 100000]
"""

import argparse
import subprocess
import sys
import time
from itertools import pairwise
from statistics import median

from inputs import HARNESS, repository

from harness import api
from tests.scripted import ScriptedModel, call

STEPS = 20


def wall_ms(action, repeats=5):
    times = [time.perf_counter()]
    for _ in range(repeats):
        action()
        times.append(time.perf_counter())
    return 1000 * median(after - before for before, after in pairwise(times))


def measure(root):
    model, arrivals = ScriptedModel(), []

    def cli(*args):
        subprocess.run([HARNESS, *args], cwd=root, check=True, capture_output=True, stdin=subprocess.DEVNULL)

    def run(*flags, commands=()):
        def timed(reply):
            return lambda handler: (arrivals.append(time.perf_counter()), handler.reply(reply))

        arrivals.clear()
        model.script(*(timed(call("bash", command=each)) for each in commands), timed("done"))
        cli("run", *model.flags, *flags, "Go.")
        return [1000 * (after - before) for before, after in pairwise(arrivals)]

    # A script's effects cannot be foreseen, so each step also pays for finding what it changed.
    (root / "make.sh").write_text('echo "$$ $1" >> "out$1.txt"\n')
    writes = [f"sh make.sh {number}" for number in range(STEPS)]
    yield "`run`, one reply, first time in this repo", wall_ms(run, 1)
    yield "`run`, one reply", wall_ms(run)
    steps = run("--mode", "auto", commands=writes)
    yield "A sandboxed, audited step that makes a file", median(steps)
    yield "`undo` of those steps", wall_ms(lambda: cli("undo", "--yes"), 1)
    yield "`run --mode auto`, one such step", wall_ms(lambda: run("--mode", "auto", commands=writes[:1]), 3)
    yield "`run --dry-run`, one such step", wall_ms(lambda: run("--mode", "auto", "--dry-run", commands=writes[1:2]), 1)
    project = api.load(root)
    yield "Python: `api.load`", wall_ms(lambda: api.load(root))
    yield "Python: `decide`", wall_ms(lambda: project.decide("bash", "git diff | grep -c def && pytest -q"), 99)
    yield "Python: `run`, one reply", wall_ms(lambda: project.run("Go.", host=model.url, model="m"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    sizes, columns = (100, parser.parse_args().files), []
    for files in sizes:
        with repository(files) as root:
            columns.append(dict(measure(root)))
    print(f"| Wall ms | {sizes[0]:,} files | {sizes[1]:,} files |\n|---|--:|--:|")
    for name, small in columns[0].items():
        print(f"| {name} | {small:,.1f} | {columns[1][name]:,.1f} |")
    yardstick = wall_ms(lambda: subprocess.run([sys.executable, "-c", "import ollama"], check=True))
    print(f'| `python -c "import ollama"` | {yardstick:,.1f} | |')


if __name__ == "__main__":
    main()
