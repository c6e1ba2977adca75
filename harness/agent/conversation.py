"""One side of the loop: what is sent to the model, and getting its reply."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from harness.agent import prompt
from harness.agent.attachments import found_rows, listing
from harness.agent.briefing import Briefing
from harness.agent.history import History
from harness.agent.protocols import ToolProtocol
from harness.agent.window import AFTER_COMPACTION, DENSE, Window
from harness.effects import Mode
from harness.errors import HarnessError
from harness.events import Emit, Json, Notice, Waiting
from harness.gate import Gate
from harness.model.base import Model, Request
from harness.model.errors import Overflow, ToolsUnsupported
from harness.model.reply import Reply, get_reply

if TYPE_CHECKING:
    from harness.store.sessions import Journal

SMALL_RESULT = 3000
SMALL_REPLY_TOKENS = 2048  # past this a small model is rambling


class Conversation:
    def __init__(
        self,
        model: Model,
        gate: Gate,
        emit: Emit,
        *,
        journal: "Journal | None" = None,
        messages: Iterable[Json] = (),
        memory: str = "",
    ) -> None:
        self.model = model
        self.history = History(messages, journal)
        self.gate, self.emit, self._memory = gate, emit, memory
        self._window = Window(self.history, gate)
        self._protocol: ToolProtocol | None = None

    @property
    def messages(self) -> list[Json]:
        return self.history.messages

    def begin(self, task: str) -> Briefing:
        self.history.answer_open_calls()
        # A byte for each token of the window is about a third of it. A small model is slow to read, and gets lost.
        self.gate.output_limit = min(self.model.window, SMALL_RESULT) if self.model.small else self.model.window
        self._current_protocol()
        task = self.gate.redact(task)
        briefing = self._briefing(task)
        parts = [*briefing.sections, task, *self._word_on_mode()]
        self.history.add({"role": "user", "content": "\n\n".join(parts), "task": task})
        return briefing

    def tell(self, text: str) -> None:
        self.history.add({"role": "user", "content": self.gate.redact(text)})

    def keep(self, reply: Reply) -> Reply:
        """Add `reply` to the history. Its calls come back as the model sent them, each with an id."""
        # Mistral's template insists on nine letters and digits.
        calls = [replace(call, id=call.id or os.urandom(5).hex()[:9]) for call in reply.calls]
        text = self.gate.redact(reply.text)
        stored = [
            replace(call, name=self.gate.redact(call.name), arguments=self.gate.redact(call.arguments))
            for call in calls
        ]
        self.history.add_reply(text, self.gate.redact(reply.thinking), stored)
        return replace(reply, text=text, calls=calls)

    def ask(self, schema: Json | None = None, think: bool = True) -> Reply:
        while True:
            protocol = self._current_protocol()
            self._window.make_room(self.model.window, protocol.size)
            request = replace(self._request(protocol), schema=schema or protocol.schema, think=think)
            try:
                reply = get_reply(self.model, request, protocol.tools, self.emit)
            except Overflow:
                self._window.overflowed(self.model.window)
            except ToolsUnsupported:
                if not self.model.native or self.model.settings.protocol == "native":
                    raise
                self.model.calls_tools, self._protocol = False, None
                self.emit(Notice("The server has no native tool calls for this model, so calls are written as text."))
            else:
                self._window.counted(reply.prompt_tokens, protocol.size)
                return reply

    def warm(self) -> None:
        """Have the server load the model and read the prompt. A fault is left for the real request to report."""
        request = replace(self._request(self._current_protocol()), max_tokens=1, deadline=None, on_loading=None)
        # Some templates refuse a conversation in which the user has not spoken.
        request = replace(request, messages=[*request.messages, self.model.encode({"role": "user", "content": "."})])

        def send(model: Model) -> None:
            with suppress(HarnessError):
                list(model.chat(request))

        threading.Thread(target=send, args=(self.model,), daemon=True).start()

    def compact(self) -> None:
        room = min(self.history.size // 3, int(AFTER_COMPACTION * self.model.window * DENSE))
        if not self._window.compact(room):
            self.emit(Notice("There is nothing to compact."))

    def _briefing(self, task: str) -> Briefing:
        if self.model.small and not self.model.native:
            from harness.agent.guide.steering import Steering

            return Steering(self.gate, task, follow_up=bool(self.messages))
        briefing = Briefing(self.gate, task)
        if not (self.model.native or self.messages):
            briefing.sections[:0] = listing(found_rows(self.gate, "glob", {}))
        return briefing

    def _word_on_mode(self) -> list[str]:
        """It goes with the task, since a change to the system prompt would cost the whole cache."""
        if self.gate.mode == Mode.PLAN:
            return [prompt.PLAN_MODE]
        previous = next((message["content"] for message in reversed(self.messages) if "task" in message), "")
        return [prompt.PLAN_MODE_OVER] if previous.endswith(prompt.PLAN_MODE) else []

    @cached_property
    def _notes(self) -> str:
        return prompt.project_notes(self.gate, self._memory, self.model.window // (4 if self.model.small else 2))

    def _current_protocol(self) -> ToolProtocol:
        tools = self.gate.tools
        if not self._protocol or self._protocol.model is not self.model or self._protocol.tools != tools:
            self._protocol = ToolProtocol(self.model, tools, self._notes)
        return self._protocol

    def _request(self, protocol: ToolProtocol) -> Request:
        return Request(
            [*protocol.prefix, *self.history.encoded(protocol.encode)],
            protocol.offered,
            max_tokens=SMALL_REPLY_TOKENS if self.model.small else None,
            deadline=self.gate.deadline,
            on_loading=lambda loading: self.emit(Waiting("loading" if loading else "reading")),
        )
