"""What every tool is, and what the gate hands it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from harness.effects import Effect, Reach
from harness.events import Json
from harness.policy.calls import effects_of
from harness.workspace import Workspace

if TYPE_CHECKING:
    from harness.policy.decide import Policy
    from harness.redact.redactor import Redactor
    from harness.sandbox.runner import Completed

RESULT_LIMIT = 25_000


@dataclass(frozen=True)
class ToolResult:
    text: str
    ok: bool = True
    diff: str = ""


@dataclass(frozen=True)
class ToolContext:
    """One call's view of the session."""

    workspace: Workspace
    policy: "Policy"
    redactor: "Redactor"
    # Runs (argv, timeout in seconds) in the sandbox, with what this call was granted.
    execute: Callable[[Sequence[str], float], "Completed"]
    # Judges a host that turned up while running, as after a redirect, and asks if need be.
    may_reach: Callable[[Reach], bool]
    # Absolute paths of the read-denied files now in the tree.
    denied_files: Callable[[], Sequence[str]] = tuple
    # Each path in the call's effects, and what it resolved to when it was judged. Tools open only the latter.
    resolved: dict[str, str] = field(default_factory=dict)
    # Resolved path -> whatever the file tools remember of it as this conversation's model last saw it.
    seen: dict[str, object] = field(default_factory=dict)
    limit: int = RESULT_LIMIT


class Tool(ABC):
    name: str
    description: str
    parameters: Json  # a JSON Schema of type object, as the model is shown it
    # What arguments are checked against, if that is more than is worth its tokens or than a server can be shown.
    accepts: Json | None = None
    changes_files = False  # so calls are recorded for undo
    runs_in_dry_run = False  # it has no effect outside the workspace

    @abstractmethod
    def subject(self, args: Json) -> str:
        """The call in one string: its command, path, URL or query."""

    def effects(self, args: Json, workspace: Workspace) -> Sequence[Effect]:
        return effects_of(self.name, self.subject(args), workspace)

    def preview(self, args: Json, context: ToolContext) -> str:
        """The diff to show with an ask. Raises ToolError if the call would fail, so that nobody is asked in vain."""
        return ""

    @abstractmethod
    def run(self, args: Json, context: ToolContext) -> ToolResult:
        """Raises ToolError with the cause and the next step."""
