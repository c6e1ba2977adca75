"""The one stream that every front end consumes, and the questions that travel the other way.

Text in events is already redacted, but not yet safe for a terminal: show it through `text.printable`.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal

from harness.effects import Verdict

Json = dict[str, Any]
Status = Literal["done", "refused", "limit", "loop", "interrupted", "error"]
EXIT_CODES: dict[Status, int] = {"done": 0, "error": 1, "refused": 3, "limit": 4, "loop": 4, "interrupted": 130}


@dataclass(frozen=True)
class Event:
    type: ClassVar[str]

    def to_json(self) -> Json:
        return {"type": self.type, **asdict(self)}


@dataclass(frozen=True)
class Start(Event):
    """A task begins."""

    type = "start"
    session: str
    prompt: str
    model: str
    mode: str
    sandbox: bool
    workspace: str
    cwd: str


@dataclass(frozen=True)
class Waiting(Event):
    """What the model is doing while it sends nothing."""

    type = "waiting"
    phase: Literal["loading", "reading", "writing"]


@dataclass(frozen=True)
class Thinking(Event):
    type = "thinking"
    text: str


@dataclass(frozen=True)
class Text(Event):
    """The next piece of the model's prose."""

    type = "text"
    text: str


@dataclass(frozen=True)
class Usage(Event):
    """A reply is complete."""

    type = "usage"
    prompt_tokens: int
    output_tokens: int
    window: int


@dataclass(frozen=True)
class Decided(Event):
    type = "decision"
    call: int
    tool: str
    input: str  # the command, path, URL or query, as `harness check` takes it
    decision: str
    rule: str | None
    reason: str
    source: str | None = None
    mode: str = "default"
    arguments: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Answered(Event):
    """How an ask ended."""

    type = "approval"
    call: int
    approved: bool
    scope: str
    by: str
    patterns: tuple[str, ...] = ()  # the narrow rules that would have spared the question


@dataclass(frozen=True)
class Output(Event):
    """Whole lines from a command that is still running."""

    type = "output"
    call: int
    text: str


@dataclass(frozen=True)
class Result(Event):
    type = "result"
    call: int
    tool: str
    ok: bool
    text: str  # exactly what the model is told
    diff: str = ""


@dataclass(frozen=True)
class Notice(Event):
    """A word from the harness to the user."""

    type = "notice"
    text: str


@dataclass(frozen=True)
class End(Event):
    """A task is over. `changed`, `ran` and `refused` come from the gate's records, not from the model."""

    type = "end"
    status: Status
    answer: str
    changed: tuple[str, ...] = ()
    ran: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()  # those of `ran` whose last run failed
    refused: tuple[str, ...] = ()
    error: str = ""
    patch: str | None = None  # only in a dry run

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]


Emit = Callable[[Event], None]


@dataclass(frozen=True)
class Question:
    tool: str
    input: str
    verdict: Verdict
    diff: str = ""
    patterns: tuple[str, ...] = ()  # what "conversation" and "always" would allow; empty means: offer neither


@dataclass(frozen=True)
class Answer:
    scope: Literal["no", "once", "conversation", "always"]
    message: str = ""  # the user's word to the model
    by: str = "user"

    @property
    def approved(self) -> bool:
        return self.scope != "no"


Approver = Callable[[Question], Answer]
