"""What the model is shown with a task, and how much it is steered."""

from harness.agent.attachments import mentioned
from harness.events import Json
from harness.gate import Gate
from harness.model.base import Call
from harness.tools.base import ToolResult


class Briefing:
    """For a capable model: the files that the user named with @, and no steering."""

    def __init__(self, gate: Gate, task: str) -> None:
        self.pages, notes = mentioned(gate, task)
        self.sections = [*notes, *(page.section() for page in self.pages)]

    def next_schema(self) -> Json | None:
        return None

    def meant(self, call: Call) -> Call:
        return call

    def observe(self, call: Call, result: ToolResult) -> None:
        """Learn from a call that the gate has answered."""
