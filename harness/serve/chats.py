"""An OpenAI chat request carries the whole conversation. This finds the session that it goes on from."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.errors import UsageError
from harness.events import Emit, End, Event
from harness.session import Session
from harness.text import clip, encodable

REMEMBERED_CHATS = 1000
HISTORY_CHARACTERS = 6000


@dataclass(frozen=True)
class Turn:
    role: str
    text: str


def parse_turns(messages: object) -> list[Turn]:
    if not (isinstance(messages, list) and messages and all(isinstance(message, dict) for message in messages)):
        raise UsageError("`messages` must be a list of objects, each with a role and content.")
    turns = [Turn(str(message.get("role")), _text(message.get("content"))) for message in messages]
    if turns[-1].role != "user" or not turns[-1].text:
        raise UsageError("The last message must be the user's, and hold text.")
    if isinstance(parts := messages[-1]["content"], list) and any(part.get("type") != "text" for part in parts):
        raise UsageError("Harness takes text only. Remove the attachment, or put it in the workspace.")
    return turns


def _text(content: object) -> str:
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        content = "\n".join(str(part.get("text", "")) for part in content)
    if not isinstance(content, str | None):
        raise UsageError("A message's content must be a string, or a list of text parts.")
    return encodable(content or "").strip()


class Chats:
    """Only the latest chat's session is open; the others are resumed from the store."""

    def __init__(self, open_session: Callable[[Emit, str | None], Session], emit: Emit) -> None:
        self._open_session = open_session
        self._session: Session | None = None
        self._listener = emit  # until the first task
        self._session_ids: dict[str, str] = {}

    def open(self, resume: str | None = None) -> Session:
        self.close()
        self._session = self._open_session(self._emit, resume)
        return self._session

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def run(self, turns: Sequence[Turn], listener: Emit) -> tuple[End, str]:
        """The task's end, and its session's id."""
        *history, request = turns
        known = self._session_ids.pop(_key(history), None)  # a session goes on from each point only once
        self._listener = listener
        session = self._session
        if session is None or (known and known != session.id):
            session = self.open(known)
        elif not known and session.messages:
            session.clear()
        return session.run(request.text if known else _recap(history) + request.text), session.id

    def remember(self, turns: Sequence[Turn], session_id: str) -> None:
        self._session_ids[_key(turns)] = session_id
        if len(self._session_ids) > REMEMBERED_CHATS:
            del self._session_ids[next(iter(self._session_ids))]

    def _emit(self, event: Event) -> None:
        self._listener(event)


def _key(turns: Sequence[Turn]) -> str:
    """Interfaces put the time in the system prompt, reflow spaces, and fold thinking into <details>."""
    said = [
        (turn.role, "".join(re.sub(r"^<details.*?</details>", "", turn.text, flags=re.DOTALL).split()))
        for turn in turns
        if turn.role in ("user", "assistant")
    ]
    return hashlib.sha256(json.dumps(said).encode()).hexdigest()


def _recap(history: Sequence[Turn]) -> str:
    """For a chat that no session matches: a new one, an edited one, or one from before the server started."""
    said = "\n\n".join(f"{turn.role}: {turn.text}" for turn in history if turn.text)
    return f"Earlier in this chat:\n{clip(said, HISTORY_CHARACTERS)}\n\nThe request now:\n" if said else ""
