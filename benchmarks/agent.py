"""Times the loop's own work on a scripted model: a step in a long conversation, and a long streamed reply.

Run from the checkout: python benchmarks/agent.py
"""

import os
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from harness.config.schema import AgentSettings, Config, ModelSettings
from harness.events import Usage
from harness.session import Session
from harness.workspace import Workspace

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.scripted import ScriptedModel, call


def run(root, replies):
    """The CPU time of harness's thread at each reply, in ms. The server shares the process, so wall time misleads."""
    model, times = ScriptedModel().script(*replies), [1000 * time.thread_time()]

    def note(event):
        if isinstance(event, Usage):
            times.append(1000 * time.thread_time())
            model.requests.clear()

    config = Config(ModelSettings("m", model.url), AgentSettings(max_steps=len(replies) + 1))
    with Session(Workspace(root, root), config, emit=note) as session:
        assert session.run("Go.").status == "done"
    model.shutdown()
    return [after - before for before, after in pairwise(times)]


def streamed(words):
    pieces = [{"message": {"content": "word\n" if n % 12 == 0 else "word "}} for n in range(words)]
    return lambda handler: handler.send(200, *pieces, {"done": True})


with tempfile.TemporaryDirectory() as scratch:
    os.environ.update(XDG_STATE_HOME=f"{scratch}/state", XDG_CACHE_HOME=f"{scratch}/cache")
    (root := Path(scratch, "repo").resolve()).mkdir()
    (root / "a.txt").write_text("a line\n" * 10_000)
    steps = run(root, [call("read", path="a.txt", offset=n + 1, limit=1) for n in range(10_000)])
    print("| The loop | CPU ms |\n|---|--:|")
    for count in (100, 1000, 10_000):
        print(f"| A `read` step, near step {count:,} | {median(steps[count - 90 : count]):.1f} |")
    for count in (1000, 10_000):
        print(f"| Each token of a {count:,}-token reply | {run(root, [streamed(count)])[0] / count:.3f} |")
