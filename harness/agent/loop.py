"""The loop: ask the model, pass its calls through the gate, tell it the results, until it answers."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from harness.agent.briefing import Briefing
from harness.agent.conversation import Conversation
from harness.agent.repeats import DEMAND, NUDGE, Repeats
from harness.agent.schemas import ANSWER
from harness.config.schema import AgentSettings
from harness.errors import HarnessError
from harness.events import Emit, Json, Notice
from harness.gate import Gate
from harness.model.base import Model
from harness.model.errors import OutOfTime
from harness.model.reply import Reply

if TYPE_CHECKING:
    from harness.store.sessions import Journal

MAX_SLIPS = 3  # in a row


@dataclass(frozen=True)
class Outcome:
    status: Literal["done", "limit", "loop"]
    answer: str = ""


class Agent(Conversation):
    def __init__(
        self,
        model: Model,
        gate: Gate,
        emit: Emit,
        settings: AgentSettings,
        *,
        journal: "Journal | None" = None,
        messages: Iterable[Json] = (),
        memory: str = "",
    ) -> None:
        super().__init__(model, gate, emit, journal, messages, memory)
        self._settings = settings

    def run(self, prompt: str) -> Outcome:
        """One task. Whatever it raises, the history stays fit to go on from."""
        seconds = self._settings.max_time
        self._gate.deadline = time.monotonic() + seconds if seconds else None
        try:
            return self._loop(self.begin(prompt))
        except OutOfTime:
            return self._stop("limit", f"Stopped at the time limit of {seconds:g} s. Raise it with --max-time.")
        finally:
            self.history.answer_open_calls()

    def _loop(self, briefing: Briefing) -> Outcome:
        repeats = Repeats()
        for _ in range(self._settings.max_steps):
            reply = self._usable_reply(briefing)
            if not reply.calls:
                return Outcome("done", reply.text)
            repeats.next_step()
            for call in reply.calls:
                if self._gate.deadline and time.monotonic() > self._gate.deadline:
                    raise OutOfTime
                result = self._gate.call(call.name, call.arguments)
                briefing.observe(call, result)
                self.history.add_result(call, result.text + NUDGE * repeats.is_repeat(call, result.text))
            if repeats.stuck:
                return self._force_answer()
        return self._stop("limit", f"Stopped after {self._settings.max_steps} steps. Allow more with --max-steps.")

    def _usable_reply(self, briefing: Briefing) -> Reply:
        for slips in range(MAX_SLIPS + 1):
            # A model that slipped has often spent the whole reply on thinking.
            reply = self.ask(briefing.next_schema(), think=not slips)
            if not reply.slip:
                return self.keep(replace(reply, calls=list(map(briefing.meant, reply.calls))))
            self.tell(reply.slip)
        raise HarnessError(
            f"{self.model.name} gave {MAX_SLIPS + 1} empty, cut-off or malformed replies in a row. "
            "Try a smaller task or another model, or see the server's log."
        )

    def _force_answer(self) -> Outcome:
        self.tell(DEMAND)
        reply = self.ask(ANSWER, think=False)
        answer = "" if reply.calls or reply.slip else self.keep(reply).text
        return self._stop("loop", "Stopped: the model kept repeating the same call.", answer)

    def _stop(self, status: Literal["limit", "loop"], why: str, answer: str = "") -> Outcome:
        self._emit(Notice(why))
        return Outcome(status, answer)
