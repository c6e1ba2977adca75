"""Whether one rule matches every call that another does. Where the patterns do not prove it, the answer is no."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import takewhile

from harness.config.schema import Rule
from harness.effects import Decision
from harness.policy import hosts

_LITERAL_WORD = re.compile(r"(?<![^ /.:])[^ /.:*?\[\]\\]+(?![^ /.:])")


class RuleSet:
    """Files each rule under its rarest literal word, which any rule that it covers must hold too."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._position = {rule: index for index, rule in enumerate(rules)}
        self._exceptions = [rule for rule in rules if rule.negated]
        worded = [(rule, _words(rule)) for rule in rules if not rule.negated]
        counts = Counter(word for _, words in worded for word in words)
        self._filed: dict[str, list[Rule]] = defaultdict(list)
        for rule, words in worded:
            self._filed[min(words, key=counts.__getitem__, default="")].append(rule)

    @property
    def has_exceptions(self) -> bool:
        return bool(self._exceptions)

    def covering(self, rule: Rule, sparing: Set[str | None] = frozenset()) -> Iterator[Rule]:
        """The rules that cover all of `rule`, but for what the exceptions in `sparing` take from them."""
        return (general for general in self.matching(rule) if self.exceptions_to(general) <= sparing)

    def exceptions_to(self, rule: Rule) -> set[str | None]:
        return {each.pattern for each in self.exceptions_after(rule)}

    def exceptions_after(self, rule: Rule) -> list[Rule]:
        return [each for each in self._exceptions if self._precedes(rule, each)]

    def cancelling(self, exception: Rule) -> Rule | None:
        """A rule that `exception` cannot reach: a later one, or one on a whole folder."""
        alike = (each for each in self.matching(exception) if each.decision is exception.decision)
        whole = exception.decision is not Decision.ALLOW
        for rule in alike:
            is_folder = whole and (rule.pattern or "").endswith("/") and rule.pattern != exception.pattern
            if is_folder or not self._precedes(rule, exception):
                return rule
        return None

    def matching(self, rule: Rule) -> Iterator[Rule]:
        for word in ("", *_words(rule)):
            yield from (general for general in self._filed.get(word, ()) if covers(general, rule))

    def _precedes(self, rule: Rule, exception: Rule) -> bool:
        alike = (rule.file, rule.tool, rule.decision) == (exception.file, exception.tool, exception.decision)
        return alike and self._position[rule] < self._position[exception]


def covers(general: Rule, specific: Rule) -> bool:
    if general.meaning == specific.meaning:
        return True
    # What may not be read may not be edited.
    reaches_edits = (general.tool, general.decision, specific.tool) == ("Read", Decision.DENY, "Edit")
    if not (reaches_edits or wildcard_covers(general.tool, specific.tool)):
        return False
    if general.pattern is None and general.decision is Decision.ALLOW and general.tool != "Bash":
        return covers(replace(general, pattern="*"), specific) or specific.pattern is None
    if general.pattern is None or specific.pattern is None:
        return general.pattern is None
    if general.tool == "Bash":
        # A restriction also matches other spellings of its flags, which a wildcard inside a word does not.
        if specific.decision is not Decision.ALLOW and "*" in command_of(general.pattern)[0]:
            return general.pattern == specific.pattern
        forms = _command_forms(general.pattern)
        return all(any(wildcard_covers(form, each) for form in forms) for each in _command_forms(specific.pattern))
    if general.tool == "Net":
        return _host_covers(general, specific.pattern)
    (base, outer), (other_base, inner) = _segments(general), _segments(specific)
    return base == other_base and ".." not in inner and _segments_cover(outer, inner)


def are_apart(one: Rule, other: Rule) -> bool:
    """Whether two path rules of one list surely share no path: they are anchored in different folders."""
    (base, names), (other_base, other_names) = _segments(one), _segments(other)
    plain = takewhile(
        lambda pair: not re.search(r"[*?\[\\]|\.\.", "".join(pair)), zip(names, other_names, strict=False)
    )
    return base == other_base and any(name.casefold() != other_name.casefold() for name, other_name in plain)


def wildcard_covers(general: str, specific: str) -> bool:
    """For patterns in which * is any text and ? is one character."""
    if "*" not in general and "?" not in general:
        return general == specific
    return fnmatchcase(specific, general.replace("[", "[[]").replace("?", "[!*]"))


def command_of(pattern: str) -> tuple[str, bool]:
    """A Bash pattern without its closing `:*` or ` *`, and whether it had one."""
    return (pattern[:-2], True) if pattern.endswith((":*", " *")) else (pattern, False)


def _words(rule: Rule) -> list[str]:
    return _LITERAL_WORD.findall(rule.pattern or "")


def _command_forms(pattern: str) -> list[str]:
    command, is_prefix = command_of(pattern.replace("?", "\0"))  # A ? is literal in a command.
    return [command, f"{command} *"] if is_prefix else [command]


def _host_covers(general: Rule, specific: str) -> bool:
    # A wildcard is tried as a name that only another wildcard matches, at two depths if it leads.
    host, port = hosts.split_port(specific.replace("*", "_"))
    if specific.split(":")[0].endswith("*"):
        return general.pattern == specific or (general.pattern == "*" and general.decision is not Decision.ALLOW)
    return all(hosts.covers(general, each, port) for each in (host, "_." * specific.startswith("*.") + host))


def _segments(rule: Rule) -> tuple[str, tuple[str, ...]]:
    """Where the pattern starts, and its segments. A last * stands for what is inside a folder."""
    pattern = rule.pattern or ""
    base = start[0] if (start := re.match(r"//|~(/|$)|(\.\./)+", pattern)) else ""
    rest = pattern[len(base) :].removeprefix("./")
    if rest in ("", "."):
        return base, ("*",)
    restricts = rule.decision is not Decision.ALLOW
    floats = "/" not in (rest.removesuffix("/**") if restricts else pattern).rstrip("/") and not base
    names = re.sub(r"/(\*\*)?$", "/*", rest).removeprefix("/").split("/")
    return base, ("**", *names) if floats else tuple(names)


def _segments_cover(outer: tuple[str, ...], inner: tuple[str, ...]) -> bool:
    """Whether `outer` matches the start of whatever `inner` matches: a folder's rule holds for all that is in it."""
    reached = {0}
    for name in outer:
        if name == "**":
            reached = set(range(min(reached), len(inner) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(inner) and _name_covers(name, inner[at])}
        if not reached:
            return False
    return True


def _name_covers(general: str, specific: str) -> bool:
    if re.search(r"[\[\\]", general + specific):
        return general in (specific, "*") and specific != "**"
    return specific != "**" and wildcard_covers(general, specific)
