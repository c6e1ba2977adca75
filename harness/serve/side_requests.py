"""What Open WebUI asks a model on its own account. These quote the user's task, and must not run it again."""

import json
import re
from collections.abc import Sequence

from harness.serve.chats import Turn

# How its default prompts begin. "### Task:" alone is not enough: so does a user's message with a document attached.
_OPENINGS = re.compile(
    r"### Task:\s*+(?!Respond to the user query)"
    r"(?:.*(?:<chat_history>|\n### (?:Chat History|Previous Summary):)|You are an autocompletion)"
    r"|(?:### Task:\s*+)?(?:Generate|Create) (?:a concise, 3-5 word title|1-3 broad tags)"
    r"|Your task is to reflect the speaker's likely facial expression"
    r"|You have been provided with a set of responses from various models",
    re.DOTALL,
)
_NOTHING: dict[str, object] = {"tags": [], "follow_ups": [], "queries": [], "text": "", "prompt": ""}


def side_answer(turns: Sequence[Turn], marked: bool) -> str | None:
    """The reply to such a request; None if it is the user's own. `marked` says that a header calls it one."""
    if turns[0].role == "system" and turns[0].text.startswith("Available Tools:"):
        return json.dumps({"tool_calls": []})
    if not (marked or _OPENINGS.match(turns[-1].text)):
        return None
    instructions, _, history = turns[-1].text.partition("<chat_history>")
    if wanted := {key: value for key, value in _NOTHING.items() if f'"{key}"' in instructions}:
        return json.dumps(wanted)
    if "broad tags" in instructions:
        return json.dumps({"tags": []})
    if not re.search(r"\btitle\b", instructions, re.IGNORECASE):
        return ""
    asked = re.search(r"^USER: (.+)", history, re.MULTILINE)
    return json.dumps({"title": " ".join(asked[1].split()[:6])[:60] if asked else "Coding task"})
