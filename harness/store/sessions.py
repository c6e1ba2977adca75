"""Each session's messages and audit trail, stored as they happen."""

import json
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.dirs import state_dir
from harness.errors import UsageError
from harness.events import End, Event, Json, Notice, Output, Start, Text, Thinking, Waiting
from harness.store.database import Database
from harness.text import encodable
from harness.workspace import Workspace

_SCHEMA = (
    """
    CREATE TABLE sessions (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, key TEXT NOT NULL, workspace TEXT NOT NULL,
        started REAL NOT NULL, updated REAL NOT NULL, prompt TEXT NOT NULL, status TEXT NOT NULL,
        dry_run INTEGER NOT NULL);
    CREATE INDEX sessions_by_workspace ON sessions (key, updated);
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
        time REAL NOT NULL, type TEXT NOT NULL, body TEXT NOT NULL);
    CREATE INDEX events_by_session ON events (session, type);
    CREATE TABLE messages (
        id INTEGER PRIMARY KEY, session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
        current INTEGER NOT NULL DEFAULT 1, body TEXT NOT NULL);
    CREATE INDEX messages_by_session ON messages (session, current)
    """,
)
_STREAMED = (Text, Thinking, Output, Waiting)  # pieces of what a message or a result then holds whole
_SUMMARY = "SELECT id, key, workspace, started, updated, prompt, status, dry_run FROM sessions"
_PROMPT_CHARS = 1000


@dataclass(frozen=True)
class Summary:
    id: str
    key: str
    workspace: str
    started: float
    updated: float
    prompt: str  # the start of the first one
    status: str  # how the last task ended
    dry_run: bool


class Journal:
    """One session. It is stored from its first event or message on, so an unused one leaves no trace."""

    def __init__(self, database: Database, summary: Summary) -> None:
        self._database, self.summary, self.id = database, summary, summary.id

    def record(self, event: Event) -> None:
        if isinstance(event, _STREAMED) or (isinstance(event, Notice) and not self._stored()):
            return
        now, body = time.time(), json.dumps(event.to_json(), default=str)
        with self._database.transaction():
            session = self._number()
            self._database.insert("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", session, now, event.type, body)
            if isinstance(event, Start | End):
                self._database.query(
                    "UPDATE sessions SET updated = ?, status = ?, prompt = coalesce(nullif(prompt, ''), ?),"
                    " dry_run = dry_run AND NOT ? WHERE number = ?",
                    now,
                    event.status if isinstance(event, End) else "unfinished",
                    encodable(event.prompt[:_PROMPT_CHARS]) if isinstance(event, Start) else "",
                    isinstance(event, End) and event.patch is None,  # a dry run's session was resumed for real
                    session,
                )

    def add_message(self, message: Mapping[str, Any]) -> None:
        with self._database.transaction():
            self._append([message])

    def replace_messages(self, messages: Iterable[Mapping[str, Any]]) -> None:
        """Sets what a resumed session goes on from. The messages that this drops stay in the audit trail."""
        with self._database.transaction():
            session, kept = self._stored(), list(messages)
            if not (session or kept):
                return
            bodies = set(map(json.dumps, kept))
            rows = self._database.query("SELECT id, body FROM messages WHERE session = ? AND current = 1", session)
            self._database.many("DELETE FROM messages WHERE id = ?", [(id,) for id, body in rows if body in bodies])
            self._database.query("UPDATE messages SET current = 0 WHERE session = ? AND current = 1", session)
            self._append(kept)

    def messages(self, *, current: bool = True) -> list[Json]:
        """The conversation or, if not `current`, the messages that were dropped from it."""
        rows = self._database.query(
            "SELECT body FROM messages JOIN sessions ON session = number"
            " WHERE sessions.id = ? AND current = ? ORDER BY messages.id",
            self.id,
            current,
        )
        return [json.loads(body) for (body,) in rows]

    def events(self) -> list[Json]:
        return _events(self._database, "sessions.id = ?", self.id)

    def _append(self, messages: Iterable[Mapping[str, Any]]) -> None:
        session = self._number()
        rows = [(session, json.dumps(message)) for message in messages]
        self._database.many("INSERT INTO messages (session, body) VALUES (?, ?)", rows)

    def _stored(self) -> int | None:
        # Looked up each time, since `harness log` may delete a session that is still running.
        found = self._database.query("SELECT number FROM sessions WHERE id = ?", self.id)
        return found[0][0] if found else None

    def _number(self) -> int:
        return self._stored() or self._database.insert(
            "INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", *vars(self.summary).values()
        )


class Sessions:
    def __init__(self) -> None:
        self._database = Database(state_dir() / "sessions.db", _SCHEMA)

    def create(self, workspace: Workspace) -> Journal:
        now, root = time.time(), encodable(str(workspace.real_root))
        summary = Summary(os.urandom(6).hex(), workspace.key, root, now, now, "", "", workspace.origin is not None)
        return Journal(self._database, summary)

    def open(self, id_or_prefix: str) -> Journal:
        prefix = encodable(id_or_prefix.strip().lower())
        rows = self._database.query(f"{_SUMMARY} WHERE id >= ? AND id < ? LIMIT 2", prefix, prefix + "~")
        if not rows or not prefix:
            raise UsageError(f"There is no session {id_or_prefix!r}. `harness log --all` lists them.")
        if len(rows) > 1:
            raise UsageError(f"More than one session starts with {id_or_prefix!r}. Give more of its id.")
        return Journal(self._database, Summary(*rows[0]))

    def latest(self, workspace: Workspace, *, resumable: bool = False) -> Journal | None:
        """The last session or, if `resumable`, the last conversation whose work is in the real tree."""
        conversation = "AND NOT dry_run AND EXISTS (SELECT 1 FROM messages WHERE session = number)" if resumable else ""
        sql = f"{_SUMMARY} WHERE key = ? {conversation} ORDER BY updated DESC LIMIT 1"
        rows = self._database.query(sql, workspace.key)
        return Journal(self._database, Summary(*rows[0])) if rows else None

    def summaries(self, workspace: Workspace | None, limit: int | None = None) -> list[Summary]:
        """The sessions of one workspace or of all, the last used first."""
        where, values = ("WHERE key = ?", [workspace.key]) if workspace else ("", [])
        rows = self._database.query(f"{_SUMMARY} {where} ORDER BY updated DESC LIMIT ?", *values, limit or -1)
        return [Summary(*row) for row in rows]

    def events(self, workspace: Workspace, type: str) -> list[Json]:
        """Every event of one type in a workspace, oldest first."""
        return _events(self._database, "key = ? AND type = ?", workspace.key, type)

    def delete(self, sessions: Iterable[Summary]) -> None:
        """Erases sessions, and their checkpoints."""
        from harness.store.undo.history import forget_sessions

        by_workspace: dict[tuple[str, str], list[str]] = {}
        for session in sessions:
            by_workspace.setdefault((session.key, session.workspace), []).append(session.id)
        self._database.query("PRAGMA secure_delete = ON")
        for (key, root), ids in by_workspace.items():
            forget_sessions(key, Path(root), ids)
            with self._database.transaction():
                self._database.many("DELETE FROM sessions WHERE id = ?", [(id,) for id in ids])
        self._database.shrink()

    def close(self) -> None:
        self._database.close()


def _events(database: Database, condition: str, *values: str) -> list[Json]:
    rows = database.query(
        f"SELECT sessions.id, time, body FROM sessions JOIN events ON session = number WHERE {condition}"
        " ORDER BY events.id",
        *values,
    )
    return [{"session": session, "time": when, **json.loads(body)} for session, when, body in rows]
