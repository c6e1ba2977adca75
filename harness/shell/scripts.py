"""What a sed or an awk program does besides printing."""

import re

from harness.shell.syntax import NUMBER, UNKNOWN

_LONGEST_AWK = 5_000
_AWK_LITERAL = r'"(?:[^"\\\n]|\\.)*"|/(?:[^/\\\[\n]|\\.|\[\^?+[^\]\[/\\\n]+\])*/'
# Atomic groups stand in for (...)*+, which Python matches wrongly before 3.11.5.
_BRACKETS = r"\[\^?\]?(?>(?:\[:\w+:\]|[^\]\n])*)\]"


def _delimited(group: str, brackets: str = "") -> str:
    return rf"(?>(?:\\.|{brackets}(?!(?P={group}))[^\\])*)(?P={group})"


def _sed_command(brackets: str) -> str:
    def address(group: str) -> str:
        return rf"(?:[+~]?\d+(?:~\d+)?|\$|(?:(?=/)|\\)(?P<{group}>[^\\\n]){_delimited(group, brackets)}[IM]*)"

    return (
        rf"[\s;]*+(?:{address('a')}(?:[ \t]*,[ \t]*{address('b')})?)?[ \t!]*(?:"
        rf"s(?P<s>[^\\\n]){_delimited('s', brackets)}{_delimited('s')}(?P<flags>[gpiImMe\d \t]*)(?:w(?P<copy>[^\n]*))?"
        rf"|y(?P<y>[^\\\n]){_delimited('y')}{_delimited('y')}"
        r"|(?P<verb>[rRwWe])(?P<file>[^\n]*)|[aic](?>(?:\\.?|[^\\\n])*)|#[^\n]*|[:btT][ \t]*[\w.-]*"
        r"|[qQl][ \t]*\d*|[{}=dDgGhHnNpPxzF]|\Z)"
    )


def sed_files(script: str) -> list[tuple[str, str]] | None:
    """The files that `script` names, with their roles; None if it runs a command, or is not understood."""
    if UNKNOWN in script:
        return None
    script = script.replace(NUMBER, "1")
    found = _scan(script, f"{_BRACKETS}|")
    # Versions of sed disagree on whether a delimiter counts inside [...], so both readings must be safe.
    other = _scan(script, "") if "[" in script else found
    if any(role == "run" for role, _ in found + other) or ("stuck", "") in found:
        return None
    return [each for each in found + other if each[0] != "stuck"]


def _scan(script: str, brackets: str) -> list[tuple[str, str]]:
    pattern = re.compile(_sed_command(brackets), re.DOTALL)
    files: list[tuple[str, str]] = []
    at = 0
    while at < len(script):
        if not (found := pattern.match(script, at)):
            return [*files, ("stuck", "")]
        at = found.end()
        if found["verb"] == "e" or "e" in (found["flags"] or ""):
            files.append(("run", ""))
        elif name := (found["file"] or found["copy"] or "").lstrip():
            files.append(("read" if found["verb"] in ("r", "R") else "edit", name))
    return files


def awk_only_prints(script: str) -> bool:
    if len(script) > _LONGEST_AWK or UNKNOWN in script or "\\\n" in script:
        return False
    code, unread = _without_literals(script)
    if re.search("system|getline|ARGV|SYMTAB|@", code + unread):
        return False
    if unread:
        return not re.search(r"print.*[|>]", code + unread, re.DOTALL)
    # Inside brackets, > compares.
    while (shorter := re.sub(r"\((?:(?!print)[^()|])*\)", " ", code.replace("||", " "))) != code:
        code = shorter
    return not re.search(r"print[^;}]*[|>]", code)


def _without_literals(script: str) -> tuple[str, str]:
    """awk code without its strings and regexes, and the rest from the first / or # that may be read in two ways."""
    code, at = "", 0
    while at < len(script):
        if script[at] in '"/#':
            starts_a_value = script[at] == '"' or code.rstrip(" \t")[-1:] in "(,~!{};&|=\n"
            if not (starts_a_value and (found := re.compile(_AWK_LITERAL).match(script, at))):
                break
            code, at = code + " 0 ", found.end()
        else:
            code, at = code + script[at], at + 1
    return code, script[at:]
