"""The decision on a call: the strictest over its effects. It runs nothing."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from harness.config.schema import Config, Rule
from harness.effects import Access, Decision, Edit, Effect, Mode, Part, Reach, Read, Run, Unknown, Use, Verdict
from harness.errors import NO_OTHER_ROUTE
from harness.paths import below
from harness.policy import hosts
from harness.policy.built_in import built_in_rules
from harness.policy.files import FileRules
from harness.policy.rulings import NO_RULE, NO_SANDBOX, NOT_IN_PLAN, Ruling, as_part, by, by_mode, shown, widening
from harness.policy.unconfined import needs_a_sandbox
from harness.workspace import Workspace

if TYPE_CHECKING:
    from harness.policy.running import RunRules

ALLOW, ASK, DENY = Decision

_SYSTEM = ("/usr/", "/bin/", "/sbin/", "/lib", "/opt/", "/dev/", "/nix/store/")


class Policy(FileRules):
    def __init__(self, workspace: Workspace, config: Config) -> None:
        super().__init__(workspace, (*built_in_rules(), *config.rules), config.files)
        self._config = config
        self._net_rules = [rule for rule in config.rules if rule.tool == "Net"]
        self._tool_rules = [rule for rule in config.rules if rule.pattern is None]

    def decide(self, effects: Sequence[Effect], mode: Mode, sandboxed: bool = True) -> Verdict:
        granted = self.grant_for(effects).read if mode is not Mode.PLAN else ()
        parts = tuple(
            as_part(effect, ruling, self.workspace)
            for effect in effects
            if not (isinstance(effect, Read) and effect.guessed and self._is_granted(effect, granted))
            and (ruling := self._judge(effect, mode, sandboxed))
        )
        if not parts:
            return Verdict(ALLOW, "it runs no command and changes no file")
        worst = max(parts, key=lambda part: _weight(part, mode))
        parsed = not any(isinstance(effect, Unknown) and effect.kind in ("syntax", "limit") for effect in effects)
        reason = worst.reason
        if worst.decision is DENY and not isinstance(worst.effect, Unknown):
            reason += f". {NO_OTHER_ROUTE}"
        return Verdict(worst.decision, reason, worst.rule, worst.source, parts, parsed)

    def net(self, host: str, port: int | None) -> Decision:
        return self._reach(Reach(host, port))[0]

    def local_ports(self) -> list[int]:
        named = {hosts.split_port(rule.pattern or "") for rule in self._net_rules}
        return sorted(port for host, port in named if host == "localhost" and port and self.net(host, port) is ALLOW)

    def tool_denied(self, name: str) -> bool:
        """Whether every call of the tool, or of every tool of an MCP server, would be denied."""
        kinds = {"bash": ["Bash"], "write": ["Edit", "Read"], "edit": ["Edit", "Read"]}.get(name, [])
        kinds += ["Read"] * (name in ("read", "grep", "glob"))
        with_exceptions = {rule.tool for rule in self._config.rules if rule.negated and rule.decision is DENY}
        rules = [self._tool_rule(each) for each in (name, f"{name}__", *kinds) if each not in with_exceptions]
        return any(rule and rule.decision is DENY for rule in rules)

    def grant_for(self, effects: Sequence[Effect]) -> Access:
        if not self._config.sandbox.grant:
            return Access()
        from harness.policy.running import access_of

        return access_of(self._config.sandbox.grant, effects)

    def _is_granted(self, read: Read, granted: Sequence[str]) -> bool:
        folders = [self.spellings(os.path.expanduser(path))[-1] for path in granted]
        return any(below(self.spellings(read.path)[-1], folder) is not None for folder in folders)

    def _judge(self, effect: Effect, mode: Mode, sandboxed: bool) -> Ruling | None:
        """None where the effect adds nothing to the command that it belongs to."""
        match effect:
            case Run():
                return self._run(effect, mode, sandboxed)
            case Read():
                return self._read(effect, mode, sandboxed)
            case Edit():
                return self._edit(effect, mode)
            case Reach():
                ruling = self._reach(effect)
                # A command's hosts are asked about when it reaches for them.
                return None if effect.tool == "bash" and ruling[0] is not DENY else widening(ruling, mode)
            case Use():
                return self._use(effect.tool, mode)
            case Unknown():
                return self._unknown(effect, mode, sandboxed)

    def _unknown(self, unknown: Unknown, mode: Mode, sandboxed: bool) -> Ruling | None:
        why = f"cannot be checked: {unknown.why}"
        is_suspect = unknown.line and (unknown.kind == "syntax" or mode is Mode.YOLO)
        if is_suspect and (rule := self._run_rules.denying_text(unknown.line)):
            return DENY, f"{why}. It may hold a command that {rule.text} denies", rule
        if unknown.kind == "limit" or (mode is Mode.PLAN and unknown.kind != "read"):
            return DENY, why, None
        unasked = mode is Mode.YOLO or (mode is Mode.AUTO and unknown.kind in ("read", "edit"))
        if unasked and (sandboxed or not self._config.sandbox.enabled):
            return by_mode(mode)
        if sandboxed and unknown.among and self.all_readable(unknown.among):
            return None
        return widening((ASK, why, None), mode)

    @cached_property
    def _run_rules(self) -> "RunRules":
        from harness.policy.running import RunRules

        return RunRules([rule for rule in self.rules if rule.tool == "Bash"])

    def _run(self, run: Run, mode: Mode, sandboxed: bool) -> Ruling | None:
        rule, surely = self._run_rules.barring(run)
        if rule and surely and rule.decision is DENY:
            return by(rule)
        if mode is Mode.PLAN and not run.needs_no_rule:
            return NOT_IN_PLAN
        if rule and not surely and (mode is not Mode.YOLO or rule.decision is DENY):
            return widening((ASK, f"has words that cannot be known, and may match {rule.text}", rule), mode)
        if rule and mode is not Mode.YOLO:
            return by(rule)
        return None if run.carried else self._unbarred_run(run, mode, sandboxed)

    def _unbarred_run(self, run: Run, mode: Mode, sandboxed: bool) -> Ruling:
        if run.needs_no_rule and (sandboxed or not needs_a_sandbox(run)):
            return ALLOW, "needs no rule", None
        if mode is Mode.PLAN:
            return NOT_IN_PLAN
        if not sandboxed and self._config.sandbox.enabled:
            return widening((ASK, f"needs approval, since there is {NO_SANDBOX} to run it in", None), mode)
        if rule := self._run_rules.allowing(run):
            return by(rule)
        if mode in (Mode.AUTO, Mode.YOLO):
            return by_mode(mode)
        return (ASK, f"needs approval: {run.taint} can change what it runs", None) if run.taint else NO_RULE

    def _read(self, read: Read, mode: Mode, sandboxed: bool) -> Ruling | None:
        names, is_dir = self.spellings(read.path), os.path.isdir(read.path)
        if rule := self.barring("Read", DENY, names, is_dir):
            return by(rule)
        if mode is not Mode.YOLO and (rule := self.barring("Read", ASK, names, is_dir)):
            return by(rule)
        ruling: Ruling = ALLOW, "is allowed inside the workspace", None
        if not self.inside(names[-1]) and not (self.inside(names[0]) and _is_interpreter(names[-1])):
            if read.guessed and (names[-1] == "/" or names[-1].startswith(_SYSTEM)):
                return None
            ruling = self._outside("Read", read.path, names, mode)
        is_unscreened = read.recursive and is_dir and not sandboxed and ruling[0] is ALLOW
        if is_unscreened and (barred := self.barred_below(read.path)):
            what = "files that may be denied" if barred == read.path else shown(barred, self.workspace)
            return widening((ASK, f"takes in {what}, with {NO_SANDBOX} to hide it. Name the files", None), mode)
        return None if read.guessed and ruling[0] is ALLOW else ruling

    def _edit(self, edit: Edit, mode: Mode) -> Ruling | None:
        names = self.spellings(edit.path)
        is_dir = edit.path.endswith("/") or os.path.isdir(edit.path)
        if rule := self.barring("Edit", DENY, names, is_dir):
            return by(rule)
        if mode is Mode.PLAN:
            return NOT_IN_PLAN
        if (rule := self.barring("Edit", ASK, names, is_dir)) and mode is not Mode.YOLO:
            return by(rule)
        if rule and (rule := self.built_in_guard(names, is_dir)):
            return widening(by(rule), mode)
        if not self.inside(names[-1]):
            return self._outside("Edit", edit.path, names, mode)
        if edit.by_command:
            return None
        if rule := self.allowing("Edit", names, is_dir):
            return by(rule)
        if mode is Mode.DEFAULT:
            return NO_RULE
        return by_mode(mode)

    def _outside(self, tool: str, path: str, names: Sequence[str], mode: Mode) -> Ruling:
        if rule := self.allowing(tool, names, path.endswith("/") or os.path.isdir(path)):
            return by(rule)
        if mode in (Mode.AUTO, Mode.YOLO) and not self.inside(path) and self._is_scratch(names[-1]):
            return by_mode(mode)
        return widening((ASK, "needs approval: it is outside the workspace", None), mode)

    def _is_scratch(self, path: str) -> bool:
        """In /tmp, but not beside a workspace or a home that happens to be there."""
        tmp = os.path.realpath("/tmp")
        relative = below(path, tmp)
        taken = [below(str(each), tmp) for each in (self.workspace.real_root, os.path.expanduser("~"))]
        return relative is not None and relative.partition("/")[0] not in [x.partition("/")[0] for x in taken if x]

    def _reach(self, reach: Reach) -> Ruling:
        rules = [rule for rule in self._net_rules if hosts.covers(rule, reach.host, reach.port)]
        by_tool = self._tool_rule(reach.tool) if reach.tool else None
        if by_tool and (by_tool.decision is not ALLOW or hosts.is_public_name(reach.host)):
            rules.append(by_tool)
        if rules:
            return by(max(rules, key=lambda rule: rule.decision))
        return ASK, "needs approval: no Net rule allows it", None

    def _use(self, tool: str, mode: Mode) -> Ruling | None:
        rule = self._tool_rule(tool)
        if rule and rule.decision is DENY:
            return by(rule)
        if tool in ("grep", "glob"):
            return by(rule) if rule and rule.decision is ASK and mode is not Mode.YOLO else None
        if tool == "task":
            return ALLOW, "is allowed, since its own calls are judged", None
        if mode is Mode.PLAN and tool not in ("web_search", "web_fetch"):
            return NOT_IN_PLAN
        if mode is Mode.YOLO:
            return by_mode(mode)
        return by(rule) if rule else NO_RULE

    def _tool_rule(self, name: str) -> Rule | None:
        rules = [
            rule
            for rule in self._tool_rules
            if rule.tool == name or (rule.tool.endswith("*") and name.startswith(rule.tool[:-1]))
        ]
        return max(rules, key=lambda rule: rule.decision, default=None)


def _weight(part: Part, mode: Mode) -> tuple[Decision, bool, bool]:
    """Among parts with one decision, the verdict is told by the one that needed most: a rule, or else the mode."""
    return part.decision, part.rule is not None, part.reason.endswith(by_mode(mode)[1])


def _is_interpreter(path: str) -> bool:
    """Where a virtualenv's python leads."""
    is_named_so = re.fullmatch(r"(python|pypy)[\d.]*t?", os.path.basename(path))
    return bool(is_named_so) and os.path.isfile(path) and os.access(path, os.X_OK)
