"""The one door. Every call, from every front end and subagent, is decided, asked about, run, redacted and recorded."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial

from harness.audit import Audit, TaskRecord
from harness.consent import Consent
from harness.dry_run_limits import left_out_of_dry_run
from harness.effects import Access, Decision, Edit, Effect, Mode, Reach, Read, Verdict
from harness.enclosure import Enclosure
from harness.errors import NO_OTHER_ROUTE, HarnessError, ToolError, UsageError
from harness.events import Decided, End, Json, Notice, Output, Question, Result, Start, Status
from harness.judged_call import JudgedCall
from harness.policy.decide import Policy
from harness.sandbox.approved import access_for
from harness.sandbox.runner import Completed, Sandbox
from harness.text import clip
from harness.tools.arguments import check_arguments
from harness.tools.base import RESULT_LIMIT, Tool, ToolContext, ToolResult
from harness.workspace import Workspace

_MOVE_ON = f"{NO_OTHER_ROUTE} Go on without it, or tell the user what you need."


class Gate:
    def __init__(self, enclosure: Enclosure, tools: Mapping[str, Tool], consent: Consent, audit: Audit) -> None:
        self.enclosure = enclosure
        self.consent = consent
        self.emit = audit.emit
        self.redact = audit.clean
        self.record = TaskRecord()
        self.output_limit = RESULT_LIMIT
        self.deadline: float | None = None  # on time.monotonic()
        self.has_changed_files = False
        self._tools = dict(tools)
        self._seen: dict[str, object] = {}
        self._numbers = itertools.count(1)
        self.mode = enclosure.config.agent.mode

    @property
    def workspace(self) -> Workspace:
        return self.enclosure.workspace

    @property
    def policy(self) -> Policy:
        return self.enclosure.policy

    @property
    def sandbox(self) -> Sandbox:
        return self.enclosure.sandbox

    @property
    def tools(self) -> dict[str, Tool]:
        """Those that the model is shown."""
        return {name: tool for name, tool in self._tools.items() if not self.policy.tool_denied(name)}

    @property
    def mode(self) -> Mode:
        return self._mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        if mode in (Mode.AUTO, Mode.YOLO) and self.enclosure.config.sandbox.enabled and not self.sandbox.confined:
            raise UsageError(
                f"The {mode} mode needs the sandbox. {self.sandbox.problem}\n"
                "To let commands run unconfined all the same, pass --no-sandbox."
            )
        self._mode = mode

    def call(self, name: str, arguments: Json) -> ToolResult:
        number = next(self._numbers)
        try:
            result = self._pass(number, name, arguments)
        except (HarnessError, OSError) as error:
            result = ToolResult(str(error), ok=False)
        result = replace(result, text=clip(self.redact(result.text), self._limit), diff=self.redact(result.diff))
        self.emit(Result(number, name, result.ok, result.text, result.diff))
        return result

    def peek(self, name: str, arguments: Json) -> str | None:
        """A read on the harness's own behalf: None unless the rules allow it outright and it works."""
        with suppress(HarnessError, OSError):
            tool = self._find(name)
            args = check_arguments(tool, arguments)
            call = self._judge(0, tool, args)
            if call.verdict.decision == Decision.ALLOW and name in ("read", "grep", "glob"):
                self.enclosure.learn_secrets()
                result = tool.run(args, self._context(call))
                return clip(self.redact(result.text), self._limit) if result.ok else None
        return None

    def begin_task(self, session: str, prompt: str, model: str) -> None:
        enclosure = self.enclosure
        self.record = TaskRecord()
        enclosure.tasks.begin(session, prompt)
        root, cwd = str(self.workspace.real_root), str(self.workspace.real_cwd)
        self.emit(Start(session, prompt, model, str(self.mode), self.sandbox.confined, root, cwd))
        if not enclosure.tasks.baseline_is_slow:  # Else the first command warns, since it waits for that anyway.
            self._warn_of_unrecoverable()
        enclosure.warm_up(checkpoints=self.mode != Mode.PLAN)

    def ending(self, status: Status, answer: str = "", error: str = "") -> End:
        """The task's end, with what really happened in it."""
        record = self.record
        status = "refused" if status == "done" and record.refused else status
        changed, ran, failed, refused = map(tuple, (record.changed, record.ran, record.failed, record.refused))
        return End(status, answer, changed, ran, failed, refused, error)

    def forget_reads(self) -> None:
        self._seen.clear()

    @contextmanager
    def narrowed(self, *, read_only: bool = False) -> Iterator[None]:
        """For another model's turn at this gate: it has read nothing yet, and cannot start a subagent."""
        before = self._tools, self._seen, self._mode, self.output_limit, self.deadline
        self._tools, self._seen = {name: tool for name, tool in self._tools.items() if name != "task"}, {}
        self._mode = Mode.PLAN if read_only else self._mode
        try:
            yield
        finally:
            self._tools, self._seen, self._mode, self.output_limit, self.deadline = before

    def _pass(self, number: int, name: str, arguments: Json) -> ToolResult:
        tool = self._find(name)
        self.enclosure.learn_secrets()
        call = self._judge(number, tool, check_arguments(tool, arguments))
        self._announce(number, name, call.subject, call.verdict, call.args)
        context = self._context(call)
        if refusal := self._refusal(call, context) or left_out_of_dry_run(call, self.enclosure):
            self.record.refused.append(f"{name} {call.subject}")
            return ToolResult(refusal, ok=False)
        return self._run(call, context)

    def _judge(self, number: int, tool: Tool, args: Json) -> JudgedCall:
        effects = list(tool.effects(args, self.workspace))
        # A tool opens the resolved path, so that is judged by name too: a link may change from one look to the next.
        files = [] if tool.name == "bash" else [effect for effect in effects if isinstance(effect, Read | Edit)]
        resolved = {effect.path: self.enclosure.resolve(effect.path) for effect in files}
        effects += [
            replace(effect, path=resolved[effect.path])
            for effect in files
            if resolved[effect.path] != os.path.normpath(effect.path)
        ]
        verdict = self._decide(effects)
        grant = self.policy.grant_for(effects) if self.mode != Mode.PLAN else Access()
        if grant.outside and self.has_changed_files and verdict.decision == Decision.ALLOW:
            reason = "it runs outside the sandbox, and the agent has changed files that it may execute"
            verdict = Verdict(Decision.DENY if self.mode == Mode.YOLO else Decision.ASK, reason)
        # With no rule and no question behind it, a path in /tmp is in the session's own.
        private = verdict.decision == Decision.ALLOW and (verdict.rule is None or self.workspace.origin is not None)
        opened = {path: self.enclosure.on_host(real, always_private=private) for path, real in resolved.items()}
        access = grant | access_for(verdict, self.workspace, verdict.decision == Decision.ASK)
        return JudgedCall(number, tool, args, tool.subject(args), effects, verdict, access, opened)

    def _refusal(self, call: JudgedCall, context: ToolContext) -> str:
        """What the model is told if the rules or the user say no."""
        if call.verdict.decision == Decision.ALLOW:
            return ""
        if call.verdict.decision == Decision.DENY:
            return _with_reason("Denied", call.verdict)
        diff = call.tool.preview(call.args, context) if self.consent.approver else ""
        answer = self.consent.ask(call.number, Question(call.tool.name, call.subject, call.verdict, diff))
        if answer.approved:
            return ""
        if not self.consent.approver:
            return _with_reason("Refused, since it needs approval and nobody is there to give it", call.verdict)
        return "The user refused this call. " + (f"They said: {answer.message}" if answer.message else _MOVE_ON)

    def _run(self, call: JudgedCall, context: ToolContext) -> ToolResult:
        changed: Sequence[str] = ()
        # What changes during a `sleep` is the user's work, not the agent's.
        may_change = call.tool.changes_files and not self.enclosure.only_reads(call.effects)
        if may_change and not call.opened:
            self._warn_of_unrecoverable()
        recording = self.enclosure.recording([*call.opened.values()] or None, call.effects)
        try:
            with recording if may_change else nullcontext(()) as changed:
                return call.tool.run(call.args, context)
        finally:
            if may_change:
                self.enclosure.learn_secrets()
            self.record.changed = list(dict.fromkeys([*self.record.changed, *changed]))
            self.has_changed_files |= bool(changed)

    def _warn_of_unrecoverable(self) -> None:
        if self.mode in (Mode.AUTO, Mode.YOLO) and (warning := self.enclosure.tasks.take_warning()):
            self.emit(Notice(warning))

    def _find(self, name: str) -> Tool:
        if name not in self._tools:
            raise ToolError(f"There is no tool {name!r}. Use one of {', '.join(self.tools)}, or answer in plain text.")
        return self._tools[name]

    def _decide(self, effects: Sequence[Effect]) -> Verdict:
        return self.policy.decide(effects, self.mode, self.sandbox.confined)

    def _announce(self, number: int, name: str, subject: str, verdict: Verdict, args: Json) -> None:
        decision, mode = str(verdict.decision), str(self.mode)
        self.emit(Decided(number, name, subject, decision, verdict.rule, verdict.reason, verdict.source, mode, args))

    def _context(self, call: JudgedCall) -> ToolContext:
        return ToolContext(
            workspace=self.workspace,
            policy=self.policy,
            redactor=self.enclosure.redactor,
            execute=partial(self._execute, call),
            may_reach=partial(self._may_reach, call.number),
            denied_files=self.sandbox.denied_files,
            resolved=call.opened,
            seen=self._seen,
            limit=self._limit,
        )

    def _execute(self, call: JudgedCall, argv: Sequence[str], timeout: float) -> Completed:
        number, subject = call.number, call.subject

        def attempt(extra: Access) -> Completed:
            return self.enclosure.run(
                argv,
                timeout=timeout,
                deadline=self.deadline,
                access=call.access | extra,
                read_only=self.mode == Mode.PLAN,
                on_output=lambda lines: self.emit(Output(number, lines)),
                ask_host=lambda host, port: self._may_reach(number, Reach(host, port)),
            )

        self.record.outcomes[subject] = False
        completed = attempt(Access())
        if completed.cures and self.mode != Mode.PLAN and not self.workspace.origin:
            cure = self.consent.choose_cure(number, subject, completed.cures, may_widen=self.mode != Mode.YOLO)
            completed = attempt(cure.access) if cure else completed
        self.record.outcomes[subject] = completed.exit_code == 0
        return completed

    def _may_reach(self, number: int, reach: Reach) -> bool:
        if self.workspace.origin:
            return False
        verdict = self._decide([reach])
        address = reach.address
        if verdict.decision == Decision.ALLOW:
            return True
        self._announce(number, "net", address, verdict, {})
        if verdict.decision == Decision.ASK and self.consent.ask(number, Question("net", address, verdict)).approved:
            return True
        self.record.refused.append(f"net {address}")
        return False

    @property
    def _limit(self) -> int:
        return min(self.output_limit, RESULT_LIMIT)


def _with_reason(lead: str, verdict: Verdict) -> str:
    text = f"{lead}: {verdict.reason.rstrip('.')}."
    return text if NO_OTHER_ROUTE in text else f"{text} {_MOVE_ON}"
