"""How much more an allow rule lets through than it seems to."""

import os
import re

from harness.config.schema import Config, Rule
from harness.effects import Decision, Mode
from harness.policy.judge import Judge
from harness.policy.review.coverage import command_of
from harness.workspace import Workspace

# Programs, or their subcommands, that run whatever their next operand names or holds.
_LAUNCHER = re.compile(
    r"""(?: (?:python|pypy|perl|ruby|php|lua)[\d.]* | node | tsx | ts-node | Rscript | java | osascript | [gm]?awk
    | (?:ba|z|da|k|fi)?sh | pwsh | eval | exec | source | \. | xargs | env | sudo | doas | ssh | watch | setsid | flock
    | timeout | time | nice | nohup | command | npx | pnpx | bunx | uvx | go\ run
    | (?:npm|pnpm|yarn|bun|bundle|uv|pipx|poetry|pipenv|pdm|hatch|conda|deno|docker|podman)
      (?:\ (?:exec|dlx|x|eval|(?:tool\ )?run))?
    | (?:git|go|cargo|make)$ ) (?:\ |$)""",
    re.VERBOSE,
)


def allows_anything(rule: Rule) -> str | None:
    pattern = rule.pattern or "*"
    if rule.tool == "Bash" and runs_anything(pattern):
        return "any command" if pattern == "*" else "any code to run"
    if rule.tool == "Net" and re.fullmatch(r"\*(\.\w+)?(:\d+)?", pattern):
        return "any host"
    if rule.tool in ("Read", "Edit") and re.fullmatch(r"(~/|//)[*/]*", pattern):
        return f"any file in {'the home folder' if pattern[0] == '~' else 'the system'}"
    return None


def runs_anything(pattern: str) -> bool:
    """Whether a wildcard stands where the program, its script or its code would."""
    if "*" not in pattern:
        return False
    program, space, rest = command_of(pattern)[0].partition("*")[0].partition(" ")
    rest = os.path.basename(program) + space + rest
    if not rest:
        return True
    while launcher := _LAUNCHER.match(rest):
        rest = rest[launcher.end() :]
        flags = re.match(r"(-\S+( |$))*", rest)
        rest = rest[flags.end() if flags else 0 :]
        if not rest.strip("'\" "):
            return True
    return False


class BuiltIns:
    """What the built-in rules alone say to the plainest call that a rule matches."""

    def __init__(self, workspace: Workspace) -> None:
        self._judge = Judge(workspace, Config())

    def question_on(self, rule: Rule) -> str | None:
        """The rule that asks before an outward command, unless an allow rule names that command."""
        if rule.tool != "Bash" or rule.pattern is None:
            return None
        verdict = self._judge.decide("bash", _plainest(rule.pattern), Mode.AUTO)
        return verdict.rule if verdict.decision is Decision.ASK else None

    def yields_only_to(self, specific: Rule, general: Rule) -> bool:
        """`git push:*` lifts the built-in question that `git:*` leaves in place, although it is the narrower text."""
        if specific.tool != "Bash" or specific.pattern is None:
            return False
        narrow, wide = (Judge(self._judge.workspace, Config(rules=(rule,))) for rule in (specific, general))
        lines = {_plainest(specific.pattern), _plainest(specific.pattern, "x")}
        return any(narrow.decide("bash", line).decision < wide.decide("bash", line).decision for line in lines)

    def restriction_on(self, rule: Rule) -> Rule | None:
        if rule.tool not in ("Read", "Edit") or rule.pattern is None:
            return None
        path = re.sub(r"\*+|\?", "x", re.sub("^/", "", rule.pattern))
        path = os.path.join(self._judge.workspace.root, os.path.expanduser(path + "x" * path.endswith("/")))
        policy = self._judge.policy
        return (
            policy.read_denied(path) if rule.tool == "Read" else policy.edit_denied(path) or policy.edit_guarded(path)
        )


def _plainest(pattern: str, filler: str = "") -> str:
    return command_of(pattern)[0].replace("*", filler)
