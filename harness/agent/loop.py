"""The loop: ask the model, pass its calls through the gate, tell it the results, until it answers."""

import time
from dataclasses import dataclass, replace
from typing import Literal

from harness.agent.briefing import Briefing
from harness.agent.conversation import Conversation
from harness.agent.repeats import DEMAND, NUDGE, Repeats
from harness.agent.schemas import ANSWER
from harness.config.schema import AgentSettings
from harness.errors import HarnessError
from harness.events import Notice
from harness.model.errors import OutOfTime
from harness.model.reply import Reply

MAX_SLIPS = 3  # in a row


@dataclass(frozen=True)
class Outcome:
    status: Literal["done", "limit", "loop"]
    answer: str = ""


def run_task(conversation: Conversation, settings: AgentSettings, prompt: str) -> Outcome:
    """Whatever it raises, the history stays fit to go on from."""
    seconds = settings.max_time
    conversation.gate.deadline = time.monotonic() + seconds if seconds else None
    try:
        return _loop(conversation, conversation.begin(prompt), settings.max_steps)
    except OutOfTime:
        conversation.emit(Notice(f"Stopped at the time limit of {seconds:g} s. Raise it with --max-time."))
        return Outcome("limit")
    finally:
        conversation.history.answer_open_calls()


def _loop(conversation: Conversation, briefing: Briefing, max_steps: int) -> Outcome:
    gate, repeats = conversation.gate, Repeats()
    for _ in range(max_steps):
        reply = _usable_reply(conversation, briefing)
        if not reply.calls:
            return Outcome("done", reply.text)
        repeats.next_step()
        for call in reply.calls:
            if gate.deadline and time.monotonic() > gate.deadline:
                raise OutOfTime
            result = gate.call(call.name, call.arguments)
            briefing.observe(call, result)
            conversation.history.add_result(call, result.text + NUDGE * repeats.is_repeat(call, result.text))
        if repeats.stuck:
            return _force_answer(conversation)
    conversation.emit(Notice(f"Stopped after {max_steps} steps. Allow more with --max-steps."))
    return Outcome("limit")


def _usable_reply(conversation: Conversation, briefing: Briefing) -> Reply:
    for slips in range(MAX_SLIPS + 1):
        # A model that slipped has often spent the whole reply on thinking.
        reply = conversation.ask(briefing.next_schema(), think=not slips)
        if not reply.slip:
            return conversation.keep(replace(reply, calls=list(map(briefing.meant, reply.calls))))
        conversation.tell(reply.slip)
    raise HarnessError(
        f"{conversation.model.name} gave {MAX_SLIPS + 1} empty, cut-off or malformed replies in a row. "
        "Try a smaller task or another model, or see the server's log."
    )


def _force_answer(conversation: Conversation) -> Outcome:
    conversation.tell(DEMAND)
    reply = conversation.ask(ANSWER, think=False)
    answer = "" if reply.calls or reply.slip else conversation.keep(reply).text
    conversation.emit(Notice("Stopped: the model kept repeating the same call."))
    return Outcome("loop", answer)
