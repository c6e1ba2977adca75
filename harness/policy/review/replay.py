"""Judges the calls of a past session by today's rules."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.config.schema import CONVERSATION
from harness.effects import Decision, Mode, Verdict
from harness.errors import UsageError
from harness.events import Json
from harness.policy.calls import effects_of
from harness.policy.judge import Judge, parse_mode

_DECISIONS = [str(decision) for decision in Decision]


@dataclass(frozen=True)
class Replayed:
    tool: str
    input: str
    was: Decision
    now: Verdict
    differs: bool


def read_stream(lines: Iterable[bytes], name: str) -> Iterator[Json]:
    """The events in what `harness run --json` printed."""
    empty = True
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            event = json.loads(line)
            valid = event["type"] != "decision" or (
                isinstance(event["tool"], str) and isinstance(event["input"], str) and event["decision"] in _DECISIONS
            )
            valid = valid and b"\0" not in os.fsencode(event.get("cwd", ""))
        except (ValueError, TypeError, KeyError, RecursionError):
            valid = False
        if not valid:
            raise UsageError(f"{name}:{number}: this is not a whole event. Give the output of `harness run --json`.")
        empty = False
        yield event
    if empty:
        raise UsageError(f"{name} is empty. Give the output of `harness run --json`.")


def judge_again(events: Iterable[Json], judge: Judge, mode: Mode | None = None) -> Iterator[Replayed]:
    """Each call is judged where it was made, and in the mode that it had unless `mode` is given."""
    root, cwd, old_root = judge.workspace.root, judge.workspace.root, ""
    decide = cache(judge.decide)
    for event in events:
        if event["type"] == "start":
            old_root = str(event.get("workspace", ""))
            cwd = root / _moved(str(event.get("cwd", "")), old_root, root)
        elif event["type"] == "decision":
            tool, subject, was = event["tool"], _moved(event["input"], old_root, root), event["decision"]
            now = decide(tool, subject, mode or parse_mode(event.get("mode")), cwd)
            differs = was != str(now.decision) and not _was_decided_by_the_moment(event, now, judge)
            yield Replayed(tool, event["input"], Decision[was.upper()], now, differs)


def _moved(text: str, old_root: str, root: Path) -> str:
    """The session may have run in another checkout."""
    if len(old_root) < 2 or old_root == str(root):
        return text
    return re.sub(rf"(?<![\w./-]){re.escape(old_root)}(?![\w.-])", lambda _: str(root), text)


def _was_decided_by_the_moment(event: Json, now: Verdict, judge: Judge) -> bool:
    """By an answer for that conversation, or because an unconfined command followed an edit: neither is a rule."""
    if now.decision is Decision.ASK:
        return event["decision"] == "allow" and event.get("source") == CONVERSATION
    if now.decision is Decision.ALLOW and event.get("rule") is None and judge.config.sandbox.grant:
        return judge.policy.grant_for(effects_of(event["tool"], event["input"], judge.workspace)).outside
    return False
