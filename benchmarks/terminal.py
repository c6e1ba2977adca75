"""Times `harness run` on a pseudo-terminal: how soon the prompt appears, and what a streamed token costs.

python benchmarks/terminal.py [--tokens 20000]
"""

import argparse
import os
import resource
import time
from itertools import cycle, islice
from statistics import median

import pexpect
from inputs import HARNESS, repository

from tests.scripted import ScriptedModel

# How a reply opens, and the tokens that it then repeats.
REPLIES = {
    "prose": ("", [*["word "] * 30, "**bold** ", "`code`", ".\n\n"]),
    "one endless line": ("", ["word "]),
    "code": ("```python\n", ["total", " =", " add", "(a", ",", " 1", ")", "\n"]),
    "a string that never ends": ('```python\n"""', ["some", " words", " of", " text", "\n"]),
    "a table": ("| a | b |\n|---|---|\n", ["| one", " cell", " | another", " |\n"]),
}


def spawn(root, model, *arguments):
    env = os.environ | {"TERM": "xterm-256color"}
    return pexpect.spawn(HARNESS, ["run", *model.flags, *arguments], cwd=root, env=env, timeout=600)


def ms_to_prompt(root, model):
    started = time.perf_counter()
    with spawn(root, model) as child:
        child.expect_exact("shift-tab")
        return 1000 * (time.perf_counter() - started)


def cpu_ms(root, model, opening, tokens, count):
    pieces = [{"message": {"content": piece}} for piece in [opening, *islice(cycle(tokens), count)]]
    model.script(lambda handler: handler.send(200, *pieces, {"done": True}))
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with spawn(root, model, "Go.") as child:
        child.expect(pexpect.EOF, searchwindowsize=10)
    assert child.exitstatus == 0, child.before[-1000:]
    return 1000 * (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=20_000)
    longest, model = parser.parse_args().tokens, ScriptedModel()
    lengths = longest // 10, longest
    with repository(100) as root:
        print(f"Start to the prompt: {median(ms_to_prompt(root, model) for _ in range(5)):.0f} ms\n")
        print(f"| CPU ms a token | Reply of {lengths[0]:,} | {lengths[1]:,} |\n|---|--:|--:|")
        for name, reply in REPLIES.items():
            fixed = min(cpu_ms(root, model, *reply, 20) for _ in range(3))
            costs = ((cpu_ms(root, model, *reply, length) - fixed) / length for length in lengths)
            print(f"| {name} | {' | '.join(f'{cost:.2f}' for cost in costs)} |", flush=True)


if __name__ == "__main__":
    main()
