"""Gets one whole reply from a model: streams it, retries what is worth retrying, and reads its calls."""

import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field

from harness.events import Emit, Notice, Text, Thinking, Usage, Waiting
from harness.model.base import Call, Model, Request
from harness.model.calls import calls_in_text
from harness.model.errors import MalformedCall, OutOfMemory, ServerDown, Transient
from harness.model.names import canonical, tool_named
from harness.model.prose import Prose, unwrapped, without_thinking
from harness.model.server import RETRY_PAUSES
from harness.tools.base import Tool

EMPTY = "Your reply was empty. Call a tool, or answer."
CUT_OFF = "Your reply was cut off, so nothing was run. Send a shorter one; write a long file in several parts."
MALFORMED = "Your tool call could not be read, so nothing was run: {}. Send it again, well formed."


@dataclass
class Reply:
    text: str = ""
    thinking: str = ""
    calls: list[Call] = field(default_factory=list)
    slip: str = ""  # why the reply is of no use, in words for the model
    prompt_tokens: int = 0
    output_tokens: int = 0


def get_reply(model: Model, request: Request, tools: Mapping[str, Tool], emit: Emit) -> Reply:
    pauses = iter(RETRY_PAUSES)
    while True:
        try:
            return _attempt(model, request, tools, emit)
        except MalformedCall as error:
            return Reply(slip=MALFORMED.format(error))
        except OutOfMemory:
            if not model.shrink_window():
                raise
            emit(Notice(f"Memory is short, so the context window is now {model.window} tokens."))
        except (Transient, ServerDown):
            if (pause := next(pauses, None)) is None:
                raise
            if pause == RETRY_PAUSES[0]:
                emit(Notice("The model server failed or is busy. Trying again."))
            time.sleep(pause)


def _attempt(model: Model, request: Request, tools: Mapping[str, Tool], emit: Emit) -> Reply:
    wrapped = request.schema is not None
    reply, finish, heard = Reply(), "", False
    prose = Prose(lambda text: emit(Text(text)), lambda text: emit(Thinking(text)), wrapped)
    emit(Waiting("reading"))
    with closing(model.chat(request)) as chunks:
        for chunk in chunks:
            if not heard:
                heard = True
                emit(Waiting("writing"))
            if chunk.thinking:
                reply.thinking += chunk.thinking
                emit(Thinking(chunk.thinking))
            if chunk.text:
                prose.add(chunk.text)
            reply.calls += chunk.calls
            finish, reply.prompt_tokens, reply.output_tokens = chunk.finish, chunk.prompt_tokens, chunk.output_tokens
    if finish == "stop":
        text = without_thinking(prose.text)[1].strip()
        reply.text = unwrapped(text).strip() if wrapped else text
        if not reply.calls and reply.text == text:
            reply.text, reply.calls = calls_in_text(text, lambda name: bool(tool_named(name, tools)))
        reply.calls = [canonical(call, tools) for call in reply.calls]
        prose.finish(reply.text)
    emit(Usage(reply.prompt_tokens, reply.output_tokens, model.window))
    if finish != "stop" and (reply.calls or without_thinking(prose.text)[1].strip()):
        reply.slip, reply.calls = CUT_OFF, []
    elif not (reply.text or reply.calls):
        reply.slip = EMPTY
    return reply
