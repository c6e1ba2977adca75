"""Facts about one workspace that the model asked to keep."""

from dataclasses import dataclass

from harness.dirs import state_dir
from harness.errors import ToolError, UsageError
from harness.store.database import Database
from harness.text import encodable
from harness.workspace import Workspace

_SCHEMA = (
    "CREATE TABLE facts (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, text TEXT NOT NULL,"
    " UNIQUE (key, text) ON CONFLICT REPLACE)",
)
MAX_FACT_CHARS = 500


@dataclass(frozen=True)
class Fact:
    id: int
    text: str


class Memory:
    def __init__(self, workspace: Workspace) -> None:
        self._key = workspace.key
        self._database = Database(state_dir() / "memory.db", _SCHEMA)

    def add(self, fact: str) -> Fact:
        """Stores `fact` as one line. A fact that is told again becomes the newest."""
        text = encodable(" ".join(fact.split()))
        if not 0 < len(text) <= MAX_FACT_CHARS:
            raise ToolError(f"Give the fact as one sentence of at most {MAX_FACT_CHARS} characters.")
        return Fact(self._database.insert("INSERT INTO facts VALUES (NULL, ?, ?)", self._key, text), text)

    def facts(self) -> list[Fact]:
        """Oldest first."""
        if not self._database.path.exists():
            return []
        rows = self._database.query("SELECT id, text FROM facts WHERE key = ? ORDER BY id", self._key)
        return [Fact(*row) for row in rows]

    def delete(self, *ids: int) -> None:
        if unknown := set(ids) - {fact.id for fact in self.facts()}:
            raise UsageError(f"This workspace has no fact {min(unknown)}. `harness memory` lists them.")
        self._database.query("PRAGMA secure_delete = ON")
        with self._database.transaction():
            self._database.many("DELETE FROM facts WHERE id = ?", [(id,) for id in ids])
        self._database.shrink()

    def recall(self, max_chars: int) -> str:
        """The newest facts that fit in `max_chars`, as a list, oldest first."""
        lines = []
        for fact in reversed(self.facts()):
            line = f"- {fact.text}"
            if len(line) <= max_chars:
                lines.append(line)
                max_chars -= len(line) + 1
        return "\n".join(reversed(lines))

    def close(self) -> None:
        self._database.close()
