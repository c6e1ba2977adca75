"""The syntax of one rule, which is Claude Code's."""

import re
from collections.abc import Collection
from itertools import accumulate

from harness.config.schema import BUILT_IN, EXTRA_TOOLS, Rule
from harness.config.spelling import advice, fold
from harness.effects import Decision
from harness.errors import ConfigError

# What each name means with a pattern after it.
_PATTERNED = {
    "Bash": "Bash",
    "Read": "Read",
    "Edit": "Edit",
    "Net": "Net",
    "Write": "Edit",
    "MultiEdit": "Edit",
    "NotebookEdit": "Edit",
    "Grep": "Read",
    "Glob": "Read",
    "WebFetch": "Net",
}
_FOLDED = {fold(name): tool for name, tool in _PATTERNED.items()}
# Alone, these name one tool: a bare WebFetch must not open the network to every command.
_BARE = _FOLDED | {fold(name): name for name in (*EXTRA_TOOLS, "grep", "glob")} | {"agent": "task"}
_EXAMPLES = {"Bash": "npm test:*", "Read": ".env", "Edit": "src/**", "Net": "example.com"}

_RULE = re.compile(r"([\w*-]+)\s*(?:\((.*)\))?", re.DOTALL)
_HOST = r"(?:[\w*-]+(?:\.[\w*-]+)*|\[[0-9a-f:.]+\])(?::(\d{1,5}))?"


class RuleError(ConfigError):
    def __init__(self, problem: str, file: str, line: int) -> None:
        super().__init__(f"{file}:{line}: {problem}" if line else problem)


def parse_rule(text: str, decision: Decision, file: str = BUILT_IN, line: int = 0) -> Rule:
    """Any bare name passes as a custom tool's; `check_tool` says whether there is such a tool."""
    text = text.strip()
    try:
        tool, pattern, negated = _split(text, decision)
    except ValueError as error:
        raise RuleError(f'bad rule "{text}": {error}', file, line) from None
    return Rule(decision, tool, pattern, text, file, line, negated)


def check_tool(rule: Rule, custom_tools: Collection[str]) -> None:
    if not (is_built_in_tool(rule.tool) or rule.tool in custom_tools):
        cure = advice(rule.tool, ["Bash", "Read", "Edit", "Write", "Net", *EXTRA_TOOLS, *custom_tools])
        if " " not in rule.tool and not cure.startswith("Did"):
            cure += f" For a command, write Bash({rule.tool}:*)."
        raise RuleError(f'unknown tool "{rule.tool}". {cure}', rule.file, rule.line)


def is_built_in_tool(name: str) -> bool:
    return name in _EXAMPLES or fold(name) in _BARE or name.casefold().startswith("mcp__")


def _split(text: str, decision: Decision) -> tuple[str, str | None, bool]:
    found = _RULE.fullmatch(text)
    if not found:
        raise ValueError(_shape_advice(text))
    name, pattern = found.groups()
    if pattern is None:
        return _bare_tool(name, decision), None, False
    tool = _FOLDED.get(name.casefold()) or _FOLDED.get(fold(name))
    if tool is None:
        if is_built_in_tool(name):
            raise ValueError(f"{name} takes no pattern. Write its name alone.")
        raise ValueError(f'unknown tool "{name}". {advice(name, _PATTERNED)}')
    pattern = pattern.strip()
    negated = pattern.startswith("!")
    if negated:
        if tool not in ("Read", "Edit"):
            raise ValueError("only Read and Edit rules take a ! exception. Make the other rule narrower instead.")
        pattern = pattern[1:].lstrip()
    _check_pattern(tool, pattern)
    if tool == "Bash":
        return tool, _command(pattern), False
    return tool, _host(pattern) if tool == "Net" else _path(pattern), negated


def _shape_advice(text: str) -> str:
    name, bracket, rest = text.partition("(")
    if text.startswith("!") and bracket:
        return f"the ! goes inside the brackets. Write {name[1:].strip()}(!{rest}."
    if bracket and ")" not in rest:
        return f"the closing bracket is missing. Write {text})."
    if bracket:
        return "write one Tool(pattern), with nothing before or after it."
    found = re.fullmatch(r"(\w+)\s*[\s:=\[{]\s*(.+?)[\]})]?", text)
    if found and fold(found[1]) in _FOLDED:
        return f"the pattern goes in round brackets. Write {found[1]}({found[2]})."
    guess = "Bash" if " " in text or text.endswith(":*") else "Read"
    return f"a rule is Tool(pattern). Did you mean {guess}({text})?"


def _bare_tool(name: str, decision: Decision) -> str:
    if not name.casefold().startswith("mcp__"):
        if "*" in name:
            raise ValueError("only the names of MCP tools take a *. Name each tool, such as Bash or Edit.")
        return _BARE.get(fold(name), name)
    server, _, tool = name[len("mcp__") :].partition("__")
    if not server or "*" in name[:-1]:
        raise ValueError("write mcp__server or mcp__server__tool. A * may stand only at the end.")
    if "*" not in server:
        return f"mcp__{server}__{tool or '*'}"
    if decision is Decision.ALLOW:
        raise ValueError("an allow rule names its server in full, as in mcp__db__*.")
    return f"mcp__{server}"


def _check_pattern(tool: str, pattern: str) -> None:
    if pattern in ("", ":*"):
        raise ValueError(f"the pattern is empty. Write one, as in {tool}({_EXAMPLES[tool]}), or {tool} alone for all.")
    if tool == "Bash" and ("'" in pattern or '"' in pattern):
        return  # Inside quotes, anything may be meant.
    if not pattern.isprintable() and not (tool == "Bash" and re.sub("[\t\n]", "", pattern).isprintable()):
        hidden = next(character for character in pattern if not character.isprintable())
        raise ValueError(f"it holds the invisible character U+{ord(hidden):04X}. Retype it, with / between folders.")
    if "(" in pattern or ")" in pattern:
        depths = list(accumulate({"(": 1, ")": -1}.get(character, 0) for character in re.sub(r"\\.", "_", pattern)))
        if min(depths) < 0 or depths[-1]:
            raise ValueError("its brackets do not pair up. Put each rule in quotes of its own.")


def _command(pattern: str) -> str | None:
    if "'" not in pattern and '"' not in pattern and "\\" not in pattern:
        pattern = re.sub(r"[ \t]+", " ", pattern)
    if pattern.endswith((" :*", ": *")):
        pattern = pattern[:-3].rstrip() + ":*"
    return None if pattern == "*" else pattern


def _host(pattern: str) -> str:
    host = re.sub(r"^domain\s*:\s*|\.(?=(:\d+)?$)", "", pattern.lower())
    found = re.fullmatch(_HOST, host)
    if found and 0 < int(found[1] or 1) < 65536:
        return host
    if inner := re.match(r"(?:\w+://([^/]+)|([^/]+)/\D)", host):
        raise ValueError(f"a rule covers a whole host, not a URL. Write Net({inner[1] or inner[2]}).")
    raise ValueError("write a host, as in Net(example.com), Net(*.example.com) or Net(localhost:5432).")


def _path(pattern: str) -> str:
    if pattern.startswith("#"):
        raise ValueError(r"a pattern that starts with # is a comment. Write \# for a file of that name.")
    if "\\" in pattern and re.search(r"\\(\w|\.|\*\*|$)", pattern.replace("\\\\", "")):
        raise ValueError("folders are separated by /, not by a backslash.")
    if "[" in pattern:
        from pathspec import GitIgnoreSpec

        try:
            valid = all(each.include is not None for each in GitIgnoreSpec.from_lines([pattern]).patterns)
        except (ValueError, re.error):
            valid = False
        if not valid:
            raise ValueError(r"its [...] is not a valid set of characters. Write \[ for the bracket itself.")
    return pattern
