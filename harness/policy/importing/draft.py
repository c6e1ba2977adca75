"""An agent.toml in the making, from another agent's settings."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import tomli_w

from harness.config.rules import parse_rule
from harness.effects import Decision, Mode
from harness.errors import ConfigError
from harness.text import printable

_STRING = r'("(?:\\.|[^"\\])*")'


@dataclass
class Draft:
    file: str
    rules: dict[Decision, list[str]] = field(default_factory=lambda: {decision: [] for decision in Decision})
    mode: Mode | None = None
    notes: list[str] = field(default_factory=list)  # what was left out or changed, and why
    lost_a_deny: bool = False

    def add(self, decision: Decision, text: str, *, otherwise: str | None, origin: str) -> None:
        """A restriction that is not valid here gives way to `otherwise`, a wider one."""
        try:
            parse_rule(text, decision)
            text.encode()
        except (ConfigError, UnicodeEncodeError) as error:
            self.give_up(decision, origin, str(error).rstrip("."), otherwise)
            self.lost_a_deny |= decision is Decision.DENY
        else:
            self.rules[decision].append(text)

    def give_up(self, decision: Decision, origin: str, why: str, otherwise: str | None = None) -> None:
        if otherwise and decision is not Decision.ALLOW:
            self.rules[decision].append(otherwise)
            self.notes.append(f"{decision} {origin} became {decision} {otherwise}, which is stricter: {why}.")
        else:
            self.notes.append(f"{decision} {origin} is not imported: {why}.")

    def table(self, value: Any, name: str) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise ConfigError(f'{self.file}: "{name}" must be a JSON object.')
        return value

    def toml(self) -> str:
        comments = [f"Imported from {self.file}.", *self.notes]
        # Of two equal rules the last counts, since a ! exception may stand between them.
        lists = {str(key): list(dict.fromkeys(texts[::-1]))[::-1] for key, texts in self.rules.items() if texts}
        document = ({"agent": {"mode": str(self.mode)}} if self.mode else {}) | {"permissions": lists}
        head = "".join(f"# {printable(' '.join(comment.split()))}\n" for comment in comments)
        return f"{head}\n{tomli_w.dumps(document)}"


def parse_settings(text: str, file: str) -> dict[str, Any]:
    """JSON, with the comments and trailing commas that both agents' files may hold."""
    text = re.sub(rf"(?s){_STRING}|//[^\n]*|/\*.*?\*/", lambda found: found[1] or "\n" * found[0].count("\n"), text)
    text = re.sub(rf"{_STRING}|,(?=\s*[\]}}])", lambda found: found[1] or "", text)
    try:
        settings = json.loads(text)
    except (ValueError, RecursionError) as error:
        line, problem = getattr(error, "lineno", 1), getattr(error, "msg", "too large or too deep")
        raise ConfigError(f"{file}:{line}: not valid JSON: {problem}. Give a settings.json or opencode.json.") from None
    if not isinstance(settings, dict):
        raise ConfigError(f"{file} holds no JSON object. Give a settings.json or opencode.json.")
    return settings
