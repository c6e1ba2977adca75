"""Notices a model that goes round in circles."""

import re
from collections import Counter

from harness.model.base import Call

NUDGE = "\n\n[You already made this call, and got this result. Do something else, or answer.]"
DEMAND = "You keep repeating the same call. Call no more tools. Answer now with what you have, and say what is undone."


class Repeats:
    """Anything new clears the count, so running the same failing test after each new edit is no loop."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._again: Counter[int] = Counter()
        self._this_step: set[int] = set()

    @property
    def stuck(self) -> bool:
        """A call was repeated even after the nudge."""
        return any(count > 1 for count in self._again.values())

    def next_step(self) -> None:
        self._this_step.clear()

    def is_repeat(self, call: Call, result: str) -> bool:
        # A test run reports its duration, which differs each time.
        timeless = re.sub(r"\d+(\.\d+)? ?m?s\b", "", result) if call.name == "bash" else result
        key = hash((call.name, repr(sorted(call.arguments.items())), timeless))
        repeated = key in self._seen
        if not repeated:
            self._again.clear()
        elif key not in self._this_step:
            self._again[key] += 1
        self._seen.add(key)
        self._this_step.add(key)
        return repeated
