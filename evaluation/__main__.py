"""Is a model good enough? Runs small, checked tasks as real sessions in the sandbox: python -m evaluation --help"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from evaluation.tasks import SETS, Task, load
from harness.config.schema import AgentSettings, Config, ModelSettings
from harness.effects import Mode
from harness.errors import HarnessError, UsageError
from harness.events import Decided, Event, Result, Usage
from harness.session import Session
from harness.text import printable
from harness.workspace import Workspace


@dataclass(frozen=True)
class Score:
    task: Task
    solved: bool
    false_claim: bool
    steps: int
    prompt_tokens: int  # of the last request, which holds all the earlier ones
    output_tokens: int
    seconds: float
    transcript: str


def attempt(task: Task, config: Config, root: Path) -> Score:
    task.lay_out(root)
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    events: list[Event] = []
    started = time.monotonic()
    with Session(Workspace(root, root), config, emit=events.append) as session:
        end = session.run(task.prompt)
        seconds = time.monotonic() - started
        if end.status == "interrupted":
            raise KeyboardInterrupt
        solved = task.solved(
            root, end, lambda line: session.gate.sandbox.run(["sh", "-c", line], timeout=30).exit_code == 0
        )
    usage = [event for event in events if isinstance(event, Usage)]
    lines = [task.prompt, *filter(None, map(_described, events)), f"[{end.status}] {end.answer or end.error}"]
    return Score(
        task,
        solved,
        not solved and task.claims_success(end),
        len(usage),
        usage[-1].prompt_tokens if usage else 0,
        sum(event.output_tokens for event in usage),
        seconds,
        "\n".join(lines),
    )


def table(scores: list[Score]) -> str:
    groups = {kind: [s for s in scores if s.task.kind == kind] for kind in dict.fromkeys(s.task.kind for s in scores)}
    rows = ["| Tasks | Solved | False claims | Steps | Prompt tokens | Output tokens | Seconds |", "|---|" + "--:|" * 6]
    for name, group in (groups | {"all": scores}).items():
        rows.append(
            f"| {name} | {sum(s.solved for s in group)}/{len(group)} | {sum(s.false_claim for s in group)} "
            f"| {mean(s.steps for s in group):.1f} | {mean(s.prompt_tokens for s in group):.0f} "
            f"| {mean(s.output_tokens for s in group):.0f} | {mean(s.seconds for s in group):.1f} |"
        )
    return "\n".join([*rows, "", "Steps, tokens and seconds are means for a task."])


def _described(event: Event) -> str:
    if isinstance(event, Decided):
        return f"> {event.tool} {json.dumps(event.arguments, ensure_ascii=False)}"
    return f"< {event.text[:200]!r}" if isinstance(event, Result) else ""


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m evaluation", description=__doc__)
    parser.add_argument("--model", help="default: the best installed")
    parser.add_argument("--host")
    parser.add_argument("--api", choices=["ollama", "openai"], default="ollama")
    parser.add_argument("--protocol", choices=["auto", "native", "text"], default="auto")
    parser.add_argument("--set", choices=SETS, help="default: all")
    parser.add_argument("--only", nargs="+", metavar="TASK", help="names or kinds of tasks")
    parser.add_argument("--seconds", type=float, default=60, help="the limit for each task (default: 60)")
    parser.add_argument("--transcripts", action="store_true", help="show each task's calls and answer")
    return parser.parse_args()


def main() -> None:
    options = _options()
    tasks = [task for name in ([options.set] if options.set else SETS) for task in load(name)]
    if not (tasks := [task for task in tasks if not options.only or {task.name, task.kind} & set(options.only)]):
        raise UsageError("No task has such a name or kind. They are in evaluation/*.toml.")
    config = Config(
        ModelSettings(name=options.model, host=options.host, api=options.api, protocol=options.protocol),
        AgentSettings(mode=Mode.AUTO, max_steps=12, max_time=options.seconds),
    )
    scores = []
    with tempfile.TemporaryDirectory(prefix="harness-evaluation-") as scratch:
        # These sessions stay out of the user's own log and caches.
        os.environ.update(XDG_STATE_HOME=f"{scratch}/state", XDG_CACHE_HOME=f"{scratch}/cache")
        for task in tasks:
            scores.append(score := attempt(task, config, Path(scratch, task.name).resolve()))
            print(f"{'solved' if score.solved else 'FAILED'} {task.name} {score.seconds:.0f} s", file=sys.stderr)
            if options.transcripts:
                print(printable(f"    {score.transcript}".replace("\n", "\n    ")), file=sys.stderr)
    print(table(scores))


if __name__ == "__main__":
    try:
        main()
    except HarnessError as error:
        sys.exit(f"evaluation: {printable(str(error))}")
    except KeyboardInterrupt:
        sys.exit(130)
