"""The conversation: append-only, so that the server's cache stays valid, and saved as it grows."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from harness.events import Json
from harness.model.base import Call, compact_json

if TYPE_CHECKING:
    from harness.store.sessions import Journal

UNANSWERED = "Interrupted: this call has no result. It may have run in part, or not at all."


class History:
    """A user's own message has a `task` key, which holds the prompt without what harness attached to it."""

    def __init__(self, messages: Iterable[Json], journal: "Journal | None") -> None:
        self._journal = journal
        self._encode: Callable[[Json], str] | None = None
        self._encoded: list[str] = []
        self._load(messages)

    def add(self, message: Json) -> None:
        self.messages.append(message)
        self.size += size_of(message)
        if self._journal:
            self._journal.add_message(message)

    def add_reply(self, text: str, thinking: str, calls: Sequence[Call]) -> None:
        extras = {"thinking": thinking, "tool_calls": list(map(entry_of, calls))}
        self.add({"role": "assistant", "content": text, **{key: value for key, value in extras.items() if value}})

    def add_result(self, call: Call, text: str) -> None:
        self.add({"role": "tool", "tool_name": call.name, "tool_call_id": call.id, "content": text})

    def answer_open_calls(self) -> None:
        """Servers refuse a call without a result, which Ctrl-C or a kill leaves behind."""
        for answered, message in enumerate(reversed(self.messages)):
            if message["role"] != "tool":
                for call in calls_of(message)[answered:]:
                    self.add_result(call, UNANSWERED)
                return

    def replace(self, messages: Sequence[Json]) -> None:
        self._load(messages)
        if self._journal:
            self._journal.replace_messages(self.messages)

    def encoded(self, encode: Callable[[Json], str]) -> list[str]:
        """Each message is encoded once, for as long as `encode` is the same."""
        if encode != self._encode:
            self._encode, self._encoded = encode, []
        self._encoded += map(encode, self.messages[len(self._encoded) :])
        return self._encoded

    def _load(self, messages: Iterable[Json]) -> None:
        self.messages = list(messages)
        self.size = sum(map(size_of, self.messages))
        self._encoded = []


def entry_of(call: Call) -> Json:
    return {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}


def calls_of(message: Json) -> list[Call]:
    entries = message.get("tool_calls") or ()
    return [Call(entry["function"]["name"], entry["function"]["arguments"], entry.get("id", "")) for entry in entries]


def size_of(message: Json) -> int:
    """In bytes, which follow tokens more closely across languages than characters do."""
    calls = "".join(call.name + compact_json(call.arguments) for call in calls_of(message))
    return len(f"{message['content']}{message.get('thinking', '')}{calls}".encode(errors="replace"))
