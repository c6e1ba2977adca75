"""opencode.json, in both its formats. There the last matching rule wins; here the strictest does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from harness.effects import Decision
from harness.errors import ConfigError
from harness.policy.importing.draft import Draft
from harness.policy.review.coverage import wildcard_covers

# Each tool that has a counterpart, and the rule that covers the whole of it.
_WHOLE = {
    "bash": "Bash",
    "read": "Read",
    "edit": "Edit",
    "grep": "Grep",
    "glob": "Glob",
    "webfetch": "WebFetch",
    "websearch": "WebSearch",
    "task": "task",
}
_RENAMED = {"shell": "bash", "subagent": "task", "write": "edit", "patch": "edit"}
_ALLOWED_UNASKED = ("read", "grep", "glob", "task")
_MOST_INNER_STARS = 3


@dataclass(frozen=True)
class _Entry:
    tool: str
    pattern: str
    decision: Decision

    @property
    def origin(self) -> str:
        return f'{self.tool} "{self.pattern}"'

    def covers(self, other: "_Entry") -> bool:
        if self.tool != other.tool and not wildcard_covers(self.tool, other.tool):
            return False
        return wildcard_covers(self.pattern, other.pattern) or self.pattern == other.pattern + " *"


def import_opencode(settings: dict[str, Any], draft: Draft) -> None:
    agents = draft.table(settings.get("agent", settings.get("agents", {})), "agent")
    main = str(settings.get("default_agent", "build"))
    entries = [*_entries(settings, draft), *_entries(draft.table(agents.get(main, {}), f"agent.{main}"), draft)]
    servers = list(draft.table(settings.get("mcp", {}), "mcp"))
    if entries[:1] == [_Entry("*", "*", Decision.ASK)]:
        draft.notes.append('ask "*" is the default here, except that reading inside the workspace does not ask.')
        del entries[: 1 + len(_WHOLE)]
    restrictions: list[_Entry] = []
    for entry in _unshadowed(entries, draft):
        if entry.tool in _WHOLE:
            _translate(entry, [earlier for earlier in restrictions if earlier.covers(entry)], draft)
        else:
            _other_tool(entry, servers, draft)
        if entry.decision is not Decision.ALLOW and entry.tool != "*" and not _is_our_default(entry):
            restrictions.append(entry)
    if others := [name for name in agents if name != main]:
        draft.notes.append(f"The rules of other agents are not imported: {', '.join(others)}.")
    if "policies" in settings:
        draft.notes.append("policies is not imported: write the organisation's rules in /etc/harness/agent.toml.")
        draft.lost_a_deny = True


def _entries(settings: dict[str, Any], draft: Draft) -> Iterator[_Entry]:
    switches = draft.table(settings.get("tools", {}), "tools")
    written: list[tuple[Any, Any, Any]] = [(tool, "*", "deny") for tool, on in switches.items() if on is False]
    first = settings.get("permission", {})
    for tool, actions in draft.table({"*": first} if isinstance(first, str) else first, "permission").items():
        written += [(tool, *pair) for pair in (actions if isinstance(actions, dict) else {"*": actions}).items()]
    second = settings.get("permissions", [])
    for item in second if isinstance(second, list) else [second]:
        rule = draft.table(item, "permissions")
        written.append((rule.get("action"), rule.get("resource", "*"), rule.get("effect")))
    for tool, pattern, action in written:
        if not isinstance(tool, str) or not isinstance(pattern, str) or action not in ("allow", "ask", "deny"):
            raise ConfigError(f"{draft.file}: the rule for {tool} {pattern} must be allow, ask or deny, not {action}.")
        # A wildcard stands for MCP tools and opencode's own as well. It comes first, or it would shadow the rest.
        for name in (
            _RENAMED.get(tool, tool),
            *(each for each in _WHOLE if each != tool and wildcard_covers(tool, each)),
        ):
            yield _Entry(name, re.sub(r"\*+", "*", pattern), Decision[action.upper()])


def _unshadowed(entries: list[_Entry], draft: Draft) -> list[_Entry]:
    kept: list[_Entry] = []
    for entry in reversed(entries):
        later = next((each for each in kept if each.covers(entry)), None)
        if later is None:
            kept.append(entry)
        elif later.decision is not entry.decision and entry.pattern != "*":
            why = f"the later {later.decision} {later.origin} overrides it there too, which may be a mistake"
            draft.give_up(entry.decision, entry.origin, why)
    return kept[::-1]


def _is_our_default(entry: _Entry) -> bool:
    return entry.pattern == "*" and entry.decision is (
        Decision.ALLOW if entry.tool in _ALLOWED_UNASKED else Decision.ASK
    )


def _translate(entry: _Entry, overriding: list[_Entry], draft: Draft) -> None:
    """`overriding` are the earlier restrictions that this entry makes an exception to there."""
    if _is_our_default(entry):
        return
    whole, allows = _WHOLE[entry.tool], entry.decision is Decision.ALLOW
    texts = _rules(entry, allows)
    if not texts:
        draft.give_up(entry.decision, entry.origin, "no rule here matches just the same calls", whole)
    for stricter in (earlier for earlier in overriding if texts and earlier.decision > entry.decision):
        if entry.tool in ("read", "edit") and stricter.pattern != "*":
            draft.rules[stricter.decision] += [_negated(text) for text in _rules(entry, allows=True)]
        else:
            draft.notes.append(
                f"{entry.decision} {entry.origin} has no effect: here {stricter.decision} {stricter.origin} beats it. "
                f"Delete or narrow that {stricter.decision} rule."
            )
    for text in texts:
        draft.add(entry.decision, text, otherwise=whole, origin=entry.origin)


def _negated(text: str) -> str:
    return text.replace("(", "(!", 1).replace("(!!", "(", 1)


def _rules(entry: _Entry, allows: bool) -> list[str]:
    """Rules that match no more than an allow does, or no less than a restriction."""
    whole, pattern = _WHOLE[entry.tool], entry.pattern
    if pattern == "*":
        return ["Edit(/**)" if allows and whole == "Edit" else whole]
    if entry.tool == "bash":
        if allows and ("?" in pattern or pattern.endswith(":*")):
            return []
        return [f"Bash({re.sub(r':[*]$', '*', pattern.replace('?', '*'))})"]
    if entry.tool in ("read", "edit"):
        paths = _paths(pattern, allows)
        # Here a pattern that matches a folder matches all that is in it.
        contents = [f"!{path}/**" for path in paths if allows and not path.endswith("*")]
        return [f"{whole}({path})" for path in (*paths, *contents)]
    host = r"https?://((?:\*\.)?[\w.-]+)/\*" if allows else r"(?:https?|\*)://([\w.-]+)(?:/.*)?"
    found = re.fullmatch(host, pattern) if entry.tool == "webfetch" else None
    return [f"Net({found[1]})"] if found else []


def _paths(pattern: str, allows: bool) -> list[str]:
    """There a * also matches slashes, and the whole path must match."""
    pattern = re.sub(r"[\[\]\\]", r"\\\g<0>", re.sub(r"^\$HOME", "~", pattern).removeprefix("./"))
    if allows and pattern.startswith(("/", "~", "../")):
        return []  # Outside the project, external_directory has its say as well.
    if not allows:
        pattern = re.sub(r"[?*]+", "*", pattern)  # A ? can be a slash too.
        pattern = re.sub(r"^\*/", "\0/", pattern)  # It is matched against the absolute path as well.
    pattern = pattern if pattern.startswith("~/") else f"/{pattern}"
    pieces = re.split(r"(?<=[^/])\*(?=[^/])", pattern)
    if len(pieces) > _MOST_INNER_STARS + 1:
        return []
    for star, deep in ((r"(?<=/)\*$", "\0"), (r"\*(?=/)", "*/\0"), (r"(?<=/)\*(?=[^/])", "\0/*")):
        pieces = [re.sub(star, deep, piece) for piece in pieces]
    return [
        "".join(map("".join, zip(pieces, (*stars, ""), strict=True))).replace("\0", "**")
        for stars in product(("*", "*/**/*"), repeat=len(pieces) - 1)
    ]


def _other_tool(entry: _Entry, servers: list[str], draft: Draft) -> None:
    server = max((name for name in servers if entry.tool.startswith(f"{name}_")), key=len, default=None)
    if server and entry.pattern == "*":
        text = f"mcp__{server}__{entry.tool[len(server) + 1 :]}"
        draft.add(entry.decision, text, otherwise=f"mcp__{server}", origin=entry.origin)
    elif entry.tool == "*":
        if entry.decision is Decision.DENY:
            draft.rules[Decision.DENY].append("mcp__*")
            draft.notes.append('deny "*" does not cover external_directory: paths outside ask here.')
    elif entry.tool == "external_directory":
        if entry.decision is not Decision.ASK:
            draft.give_up(entry.decision, entry.origin, "paths outside ask here. Write Read(//path/**) rules for them")
            draft.lost_a_deny |= entry.decision is Decision.DENY
    elif re.search("[_*?]", entry.tool) and entry.tool != "doom_loop":
        wider = f"mcp__{server}" if server else f"mcp__{re.split('[_*?]', entry.tool)[0]}*"
        draft.give_up(entry.decision, entry.origin, "it may name MCP tools, which are mcp__server__tool here", wider)
    else:
        draft.give_up(entry.decision, entry.origin, "there is no such tool here", {"list": "Glob"}.get(entry.tool))
