"""A call as the gate holds it between deciding and running."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.effects import Access, Effect, Verdict
from harness.events import Json
from harness.tools.base import Tool


@dataclass(frozen=True)
class JudgedCall:
    number: int
    tool: Tool
    args: Json
    subject: str
    effects: Sequence[Effect]
    verdict: Verdict
    access: Access  # what it gets if it runs
    opened: dict[str, str]  # a file tool's path -> the file behind it
