"""Claude Code's settings.json. The syntax is ours too, so the work is in the rules that would mean more here."""

import json
import re
from fnmatch import fnmatchcase
from typing import Any

from harness.config.spelling import advice, nearest
from harness.effects import Decision, Mode
from harness.errors import ConfigError
from harness.policy.importing.draft import Draft

# Each tool that has a counterpart, and the rule that covers the whole of it.
_WHOLE = {
    "Bash": "Bash",
    "Read": "Read",
    "Edit": "Edit",
    "Write": "Edit",
    "MultiEdit": "Edit",
    "NotebookEdit": "Edit",
    "Grep": "Grep",
    "Glob": "Glob",
    "LS": "Glob",
    "NotebookRead": "Read",
    "WebFetch": "WebFetch",
    "WebSearch": "WebSearch",
    "Agent": "task",
    "Task": "task",
}
_MODES = {"default": None, "manual": None, "acceptEdits": Mode.ACCEPT_EDITS, "plan": Mode.PLAN}
_PARAMETER = r"(command|timeout|run_in_background|dangerouslyDisableSandbox|description|file_path|url|prompt):(?!\*$)"


def import_claude(settings: dict[str, Any], draft: Draft, *, own: bool) -> None:
    """`own` says that these are the user's settings, in which a leading / means ~/.claude/."""
    for key, value in settings["permissions"].items():
        if key in ("allow", "ask", "deny"):
            if not isinstance(value, list) or not all(isinstance(text, str) for text in value):
                raise ConfigError(f'{draft.file}: "permissions.{key}" must be a list of strings.')
            # An exception cannot reach an anchored rule there. Here it cannot reach a later one.
            anchored_last = key != "allow" and any("(!" in text for text in value)
            for text in sorted(value, key=lambda text: anchored_last and bool(re.search(r"^\w+\([/~]", text))):
                _rule(text.strip(), Decision[key.upper()], draft, own)
        elif key == "defaultMode" and isinstance(value, str) and value in _MODES:
            draft.mode = _MODES[value]
        elif key == "defaultMode":
            draft.notes.append(f"defaultMode {value} is not imported: no mode here means the same. Choose agent.mode.")
        elif key == "additionalDirectories":
            draft.notes.append(f"additionalDirectories {value} is not imported: write Read(//path/**) rules for them.")
        elif nearest(key, ("allow", "ask", "deny")):
            raise ConfigError(f'{draft.file}: unknown key "permissions.{key}". {advice(key, ("allow", "ask", "deny"))}')
        else:
            draft.notes.append(f"permissions.{key} is not imported: there is no such setting here.")
    if others := [key for key in settings if key not in ("permissions", "$schema")]:
        draft.notes.append(f"Only permissions are imported, and not: {', '.join(others)}.")
    if re.search(r'"den(yRead|yWrite|iedDomains)": \["', json.dumps(settings.get("sandbox"))):
        draft.notes.append("What sandbox denies is not imported: write Read, Edit and Net deny rules for it.")
        draft.lost_a_deny = True


def _rule(text: str, decision: Decision, draft: Draft, own: bool) -> None:
    name, bracket, rest = (piece.strip() for piece in text.partition("("))
    allows = decision is Decision.ALLOW
    if not allows and rest.startswith("!") and name != "Read" and (name, decision) != ("Edit", Decision.DENY):
        draft.give_up(decision, text, "here this exception could lift rules that it does not reach there")
        return
    if not allows:  # A restriction that is misspelt, and so has no effect there, was still meant.
        name = nearest(name, _WHOLE, cutoff=0.75) or name
    if name.startswith("mcp__"):
        draft.add(decision, text, otherwise=re.split(r"[*(]", text)[0] + "*", origin=text)
    elif "*" in name and not allows:
        tools = [whole for known, whole in (_WHOLE | {"mcp__": "mcp__*"}).items() if fnmatchcase(known, name)]
        draft.rules[decision] += tools
        draft.notes.append(f"{decision} {text} became {', '.join(dict.fromkeys(tools)) or 'nothing'}.")
    elif name not in _WHOLE:
        draft.give_up(decision, text, "there is no such tool here")
        draft.lost_a_deny |= decision is Decision.DENY and not re.fullmatch(r"[A-Z]\w+", name)
    elif why := _grants_more(name, rest) if allows else _cannot_restrict(name, rest):
        draft.give_up(decision, text, why, _WHOLE[name])
    elif not bracket:
        # A bare Edit there stays inside the project.
        draft.rules[decision].append("Edit(/**)" if allows and name == "Edit" else _WHOLE[name])
    else:
        tool = "Read" if _WHOLE[name] in ("Grep", "Glob") else _WHOLE[name]
        if own and tool in ("Read", "Edit") and re.match("/(?!/)", rest):
            rest = f"~/.claude{rest}"
        draft.add(decision, f"{tool}({rest}", otherwise=_WHOLE[name], origin=text)


def _grants_more(name: str, rest: str) -> str:
    if name in ("Write", "MultiEdit", "NotebookEdit"):
        return "here it would allow every kind of edit. Write an Edit rule if that is meant"
    if name in ("LS", "NotebookRead") or (rest and name in ("Grep", "Glob")):
        return "Claude Code never consults it, and here it would allow reading"
    if rest and name == "WebFetch" and not rest.startswith("domain:"):
        return "Claude Code takes only WebFetch(domain:...)"
    return _cannot_restrict(name, rest)


def _cannot_restrict(name: str, rest: str) -> str:
    if rest and name in ("Agent", "Task", "WebSearch"):
        return "this tool takes no pattern here"
    return "rules here do not look at a tool's parameters" if re.match(_PARAMETER, rest[:-1]) else ""
