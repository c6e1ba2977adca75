"""The way out for every event: redacted, stored, then handed to the front end."""

from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

from harness.events import Emit, Event, Output, Text, Thinking
from harness.redact.redactor import Redactor
from harness.text import encodable

if TYPE_CHECKING:
    from harness.store.sessions import Journal

T = TypeVar("T")
# Fields that programs parse. A patch is checked before it gets here, and has to stay exact.
_VERBATIM = {"session", "decision", "mode", "status", "scope", "phase", "workspace", "cwd", "patch"}


@dataclass
class TaskRecord:
    """What really happened in one task, whatever the model says."""

    changed: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    outcomes: dict[str, bool] = field(default_factory=dict)  # command -> whether its last run succeeded

    @property
    def ran(self) -> list[str]:
        return list(self.outcomes)

    @property
    def failed(self) -> list[str]:
        return [command for command, ok in self.outcomes.items() if not ok]


class Audit:
    def __init__(self, redactor: Redactor, journal: "Journal | None", emit: Emit) -> None:
        self.journal = journal
        self._redactor = redactor
        self._forward = emit
        self._held: Text | Thinking | Output | None = None  # may be the first half of a secret

    def emit(self, event: Event) -> None:
        if isinstance(event, Text | Thinking | Output):
            self._stream(event)
            return
        self._release()
        event = self.clean(event)
        if self.journal:
            self.journal.record(event)
        self._forward(event)

    def clean(self, value: T) -> T:
        """`value` with every string in it redacted, however deep."""
        return cast(T, self._clean(value))

    def _clean(self, value: Any) -> Any:
        if type(value) is str:
            return encodable(self._redactor.redact(value))
        if isinstance(value, dict):
            return {self._clean(key): self._clean(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._clean, value))
        if is_dataclass(value) and not isinstance(value, type):
            names = [each.name for each in fields(value) if each.init and each.name not in _VERBATIM]
            return replace(value, **{name: self._clean(getattr(value, name)) for name in names})
        return value

    def _stream(self, piece: Text | Thinking | Output) -> None:
        if type(self._held) is not type(piece):
            self._release()
        text = (self._held.text if self._held else "") + piece.text
        cut = self._redactor.settled(text)
        self._held = replace(piece, text=text[cut:]) if text[cut:] else None
        if cut:
            self._forward(self.clean(replace(piece, text=text[:cut])))

    def _release(self) -> None:
        held, self._held = self._held, None
        if held:
            self._forward(self.clean(held))
