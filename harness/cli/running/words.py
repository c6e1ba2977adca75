"""The wording that every view shares. All that is returned here is safe to print."""

from itertools import takewhile
from pathlib import Path

from harness.dirs import state_dir
from harness.errors import NO_OTHER_ROUTE
from harness.events import Answered, Decided, End
from harness.text import count, printable

_LISTED = 8
STATUS = {
    "done": "Done",
    "refused": "Done, but a call was refused",
    "limit": "Stopped at a limit",
    "loop": "Stopped in a loop",
    "interrupted": "Interrupted",
    "error": "Failed",
}
_SCOPES = {"once": "once", "conversation": "for this conversation", "always": "always"}


def one_line(text: str, limit: int = 200) -> str:
    """The start of `text`, and how much was left out."""
    first, *others = printable(text.strip()).expandtabs(1).split("\n")
    if len(first) > limit:
        first = first[: limit - 1] + "…"
    return f"{first} (+{count(len(others), 'line')})" if others else first


def subject(call: Decided) -> str:
    """What a call is about. Rules judge a search by its path, but a reader wants its pattern."""
    pattern = call.arguments.get("pattern") if call.tool in ("grep", "glob") else None
    if not pattern:
        return call.input
    return str(pattern) if call.input == "." else f"{pattern} in {call.input}"


def grounds(call: Decided) -> str:
    """The rule and where it is written. Or else the reason, less the call itself and the advice to the model."""
    if call.rule:
        return one_line(f"{call.rule}, {source(call.source)}" if call.source else call.rule, 400)
    reason = call.reason.removesuffix(f". {NO_OTHER_ROUTE}")
    for opening in (f"`{call.input}` ", f"reading {call.input} ", f"editing {call.input} "):
        reason = reason.removeprefix(opening)
    return one_line(reason.removeprefix("is "), 400)


def source(place: str) -> str:
    """Where a rule is written. Saved answers are in a file whose name means nothing to the user."""
    return "saved by you" if Path(place).is_relative_to(state_dir()) else place


def call_line(call: Decided) -> str:
    why = grounds(call).removeprefix("allowed ").removeprefix("needs approval: ")
    return f"{one_line(call.tool)} {one_line(subject(call))}  [{call.decision}: {why}]"


def output_lines(text: str) -> list[str]:
    """A line that redraws itself, as a progress bar does, is shown as it ends up."""
    lines = (line.rstrip("\r").rpartition("\r") for line in text.removesuffix("\n").split("\n"))
    return [printable(f"… {last}" if earlier.strip() else last).expandtabs(4) for earlier, _, last in lines]


def after_output(result: str, last_shown: str) -> list[str]:
    """What a command's result adds to its live output: the exit code, and the sandbox's notes."""
    return list(takewhile(lambda line: line != last_shown.rstrip(), reversed(output_lines(result)[-6:])))[::-1]


def answer_words(answer: Answered) -> str:
    by = "you" if answer.by == "user" else one_line(answer.by)
    if answer.approved:
        return f"allowed by {by} {_SCOPES.get(answer.scope, '')}".rstrip()
    return "refused: nobody to ask" if answer.by in ("", "nobody") else f"refused by {by}"


def headline(end: End) -> str:
    return f"{STATUS[end.status]}: {printable(end.error)}" if end.error else f"{STATUS[end.status]}."


def facts(end: End) -> list[tuple[str, list[str]]]:
    """What the gate saw happen, whatever the model says. An empty `changed` is a fact too."""
    failed = set(end.failed)
    groups = {
        "changed": end.changed or ("no files",),
        "ran": tuple(command for command in end.ran if command not in failed),
        "failed": end.failed,
        "refused": end.refused,
    }
    return [(label, _some(list(dict.fromkeys(items)))) for label, items in groups.items() if items]


def _some(items: list[str]) -> list[str]:
    rest = [f"and {len(items) - _LISTED:,} more"] if len(items) > _LISTED else []
    return [one_line(item) for item in items[:_LISTED]] + rest


def dry_run_note(patch: str) -> str:
    return f"This was a dry run: your files are as they were{'' if patch else ', and the patch is empty'}."
