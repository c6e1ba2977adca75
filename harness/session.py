"""Puts the parts together: one conversation with a model, behind one gate. Every front end starts here."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Self

from harness.agent.conversation import Conversation
from harness.agent.loop import Outcome, run_task
from harness.audit import Audit
from harness.config.schema import Config
from harness.consent import Consent
from harness.effects import Access, Mode, Use
from harness.enclosure import Enclosure
from harness.errors import HarnessError, ToolError, UsageError
from harness.events import Approver, Emit, End, Event, Json, Notice, Status, Text
from harness.gate import Gate
from harness.model.connect import connect
from harness.policy.decide import Policy
from harness.redact.patch import without_secrets
from harness.store.sessions import Journal, Sessions
from harness.tools.base import Tool
from harness.tools.registry import build_tools
from harness.workspace import Workspace

if TYPE_CHECKING:
    from harness.store.dry_run.run import DryRun
    from harness.store.undo.checkpoints import Checkpoints

SUBAGENT_STEPS = 20
MEMORY_CHARACTERS = 1200  # about 300 tokens


@contextmanager
def _open_gate(
    workspace: Workspace,
    config: Config,
    emit: Emit,
    approver: Approver | None,
    attended: bool = False,
    extra: Sequence[Tool] = (),
    dry_run: "DryRun | None" = None,
) -> Iterator[tuple[Gate, Audit]]:
    enclosure = Enclosure(workspace, config, dry_run)
    audit = Audit(enclosure.redactor, None, emit)
    try:
        grants = (enclosure.policy.grant_for([Use(f"mcp__{server}")]) for server in config.mcp)
        enclosure.learn_granted(reduce(or_, grants, Access()))
        enclosure.learn_secrets(lambda: audit.emit(Notice("Searching git's history for committed secrets, once.")))
        with build_tools(workspace, config, enclosure.sandbox, lambda text: audit.emit(Notice(text))) as tools:
            if taken := [tool.name for tool in extra if tool.name in tools]:
                raise UsageError(f"There is already a tool named {taken[0]}. Give yours another name.")
            for tool in tools.values():
                if tool.name.startswith("mcp__"):  # A database server may quote its URL.
                    tool.description, tool.parameters = audit.clean((tool.description, tool.parameters))
            consent = Consent(enclosure, audit, approver, attended)
            yield Gate(enclosure, tools | {tool.name: tool for tool in extra}, consent, audit), audit
    finally:
        for note in enclosure.close():
            audit.emit(Notice(note))


@contextmanager
def open_tools(workspace: Workspace, config: Config, *, emit: Emit, approver: Approver | None) -> Iterator[Gate]:
    """A recorded gate for a client that brings its own model."""
    with closing(Sessions()) as sessions, _open_gate(workspace, config, emit, approver) as (gate, audit):
        audit.journal = sessions.create(workspace)
        gate.begin_task(audit.journal.id, "(calls from an MCP client)", "")
        yield gate


class Session:
    """`attended` says that a person at the terminal answers; only they are offered a way past the sandbox."""

    def __init__(
        self,
        workspace: Workspace,
        config: Config,
        *,
        emit: Emit = lambda event: None,
        approver: Approver | None = None,
        attended: bool = False,
        tools: Sequence[Tool] = (),
        dry_run: bool = False,
        resume: str | None = None,
        continue_last: bool = False,
    ) -> None:
        self._workspace = workspace
        self._sessions = Sessions()
        self._dry_run: DryRun | None = None
        if "task" in config.agent.tools:
            from harness.tools.task import TaskTool

            tools = [*tools, TaskTool(self._run_subagent)]
        with ExitStack() as stack:
            stack.callback(self._sessions.close)
            earlier = self._earlier_session(resume, continue_last)
            self.model = connect(config.model)
            if dry_run:
                from harness.store.dry_run import run as dry_runs

                view = dry_runs.DryRun(workspace, Policy(workspace, config), lambda text: emit(Notice(text)))
                self._dry_run = stack.enter_context(view)
                workspace = self._dry_run.workspace
            opening = _open_gate(workspace, config, emit, approver, attended, tools, self._dry_run)
            self.gate, self._audit = stack.enter_context(opening)
            self._start_conversation(earlier)
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    @property
    def id(self) -> str:
        return self._journal.id

    @property
    def config(self) -> Config:
        return self.gate.enclosure.config

    @property
    def mode(self) -> Mode:
        return self.gate.mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        self.gate.mode = mode

    @property
    def messages(self) -> Sequence[Json]:
        return self._conversation.messages

    @property
    def checkpoints(self) -> "Checkpoints":
        self.gate.enclosure.settle()
        return self.gate.enclosure.tasks.checkpoints

    def run(self, prompt: str) -> End:
        """One task. A fault or Ctrl-C ends the task, not the conversation."""
        gate, answer, error = self.gate, "", ""
        status: Status
        try:
            gate.enclosure.learn_secrets()
            prompt = gate.redact(prompt)
            gate.begin_task(self.id, prompt, self.model.name)
            outcome = self._work(prompt)
            status, answer = outcome.status, outcome.answer
        except KeyboardInterrupt:
            status = "interrupted"
        except (HarnessError, OSError) as fault:
            status, error = "error", str(fault)
        end = replace(self._audit.clean(gate.ending(status, answer, error)), patch=self._patch())
        gate.emit(end)
        return end

    def warm(self) -> None:
        self._conversation.warm()

    def compact(self) -> None:
        self._conversation.compact()

    def take_back(self, *, redo: bool = False) -> str:
        """Undo or redo, and say what that did. The model is told too, or it would build on edits that are gone."""
        report = self.checkpoints.redo() if redo else self.checkpoints.undo()
        if report.done and self.messages:
            done = "restored" if redo else "undone"
            self._conversation.tell(f"(The user has {done} the file changes of an earlier task.)")
        return report.describe()

    def clear(self) -> None:
        """Start a new conversation. The old one stays in the log."""
        self.gate.enclosure.forget()
        self.gate.forget_reads()
        self._start_conversation(None)

    def switch_model(self, name: str) -> None:
        self.model = self._conversation.model = connect(replace(self.config.model, name=name))

    def _earlier_session(self, resume: str | None, continue_last: bool) -> Journal | None:
        if resume:
            return self._sessions.open(resume)
        latest = self._sessions.latest(self._workspace, resumable=True) if continue_last else None
        if continue_last and not latest:
            raise UsageError("There is no earlier session in this workspace. Run without --continue.")
        return latest

    def _start_conversation(self, earlier: Journal | None) -> None:
        self._journal = self._audit.journal = earlier or self._sessions.create(self.gate.workspace)
        memory = ""
        if "remember" in self.config.agent.tools:
            from harness.store.memory import Memory

            memory = self.gate.redact(Memory(self._workspace).recall(MEMORY_CHARACTERS))
        messages = self._audit.clean(earlier.messages()) if earlier else []
        self.gate.has_changed_files |= bool(messages)  # Its earlier turns may have.
        self._conversation = Conversation(
            self.model, self.gate, self.gate.emit, journal=self._journal, messages=messages, memory=memory
        )

    def _work(self, prompt: str) -> Outcome:
        if planner := self.config.model.planner:
            plan = self._plan(planner, prompt)
            if plan.status != "done" or self.mode == Mode.PLAN:
                return plan
            self.gate.emit(Notice(f"{self.model.name} carries out the plan."))
            prompt = f"{prompt}\n\nFollow this plan:\n{plan.answer}"
        return run_task(self._conversation, self.config.agent, prompt)

    def _plan(self, model_name: str, prompt: str) -> Outcome:
        planner = connect(replace(self.config.model, name=model_name))
        self.gate.emit(Notice(f"{planner.name} plans, read-only."))
        with self.gate.narrowed(read_only=True):
            planning = Conversation(planner, self.gate, self.gate.emit, messages=self.messages)
            return run_task(planning, self.config.agent, prompt)

    def _run_subagent(self, prompt: str) -> str:
        def all_but_prose(event: Event) -> None:
            if not isinstance(event, Text):
                self.gate.emit(event)

        deadline = self.gate.deadline
        settings = replace(
            self.config.agent,
            max_steps=min(self.config.agent.max_steps, SUBAGENT_STEPS),
            max_time=deadline and max(0.001, deadline - time.monotonic()),
        )
        with self.gate.narrowed():
            outcome = run_task(Conversation(self.model, self.gate, all_but_prose), settings, prompt)
        if outcome.status != "done":
            raise ToolError(f"The subagent stopped unfinished. Give it less to do, or do it yourself. {outcome.answer}")
        return outcome.answer

    def _patch(self) -> str | None:
        if not self._dry_run:
            return None
        gate = self.gate
        patch, left_out = without_secrets(self._dry_run.patch, gate.workspace, gate.policy, gate.enclosure.redactor)
        if left_out:
            gate.emit(Notice(f"Left out of the patch, since they hold secrets: {', '.join(left_out)}."))
        return patch
