"""The task that the command line and standard input give."""

import sys

from harness.errors import UsageError

_LONGEST_INPUT = 32 << 20


def read_task(prompt: list[str]) -> str:
    """A last word of `-` stands for standard input."""
    reads = not prompt or prompt[-1] == "-"
    task = f"{' '.join(prompt[:-1])}\n\n{_standard_input()}" if reads else " ".join(prompt)
    if not task.strip():
        raise UsageError('The prompt is empty. Give one, as in: harness run "fix the failing test"')
    return task.strip()


def _standard_input() -> str:
    data = sys.stdin.buffer.read(_LONGEST_INPUT + 1)
    if len(data) > _LONGEST_INPUT:
        raise UsageError("Standard input is over 32 MiB. Save it in a file, and name that in the prompt.")
    if b"\0" in data:
        raise UsageError("Standard input is binary or UTF-16. Pipe in UTF-8 text.")
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
