"""Gets one whole reply from a model: streams it, retries what is worth retrying, and reads its calls."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

from harness.events import Emit, Notice, Text, Thinking, Usage, Waiting
from harness.model.base import Call, Chunk, Model, Request
from harness.model.calls import calls_in_text
from harness.model.errors import MalformedCall, OutOfMemory, ServerDown, Transient
from harness.model.names import canonical, tool_named
from harness.model.prose import Prose, unwrapped, without_thinking
from harness.model.server import retrying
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


def get_reply(model: Model, request: Request, tools: Mapping[str, Tool], emit: Emit) -> Reply:
    attempt = partial(_attempt, model, request, tools, emit)
    announce = partial(emit, Notice("The model server failed or is busy. Trying again."))
    while True:
        try:
            return retrying(attempt, Transient, ServerDown, on_first=announce)
        except MalformedCall as error:
            return Reply(slip=MALFORMED.format(error))
        except OutOfMemory:
            if not model.shrink_window():
                raise
            emit(Notice(f"Memory is short, so the context window is now {model.window} tokens."))


def _attempt(model: Model, request: Request, tools: Mapping[str, Tool], emit: Emit) -> Reply:
    wrapped = request.schema is not None
    prose = Prose(lambda text: emit(Text(text)), lambda text: emit(Thinking(text)), wrapped)
    whole = _listen(model, request, prose, emit)
    text, calls = without_thinking(whole.text)[1].strip(), whole.calls
    usage = Usage(whole.prompt_tokens, whole.output_tokens, model.window)
    if whole.finish != "stop":
        emit(usage)
        return Reply(slip=CUT_OFF if text or calls else EMPTY, prompt_tokens=whole.prompt_tokens)
    if wrapped and (answer := unwrapped(text)) != text:
        text = answer.strip()
    elif not calls:
        text, calls = calls_in_text(text, lambda name: bool(tool_named(name, tools)))
    prose.finish(text)
    emit(usage)  # Not sooner: any other event ends the text's redaction as a stream.
    calls = [canonical(call, tools) for call in calls]
    return Reply(text, whole.thinking, calls, "" if text or calls else EMPTY, whole.prompt_tokens)


def _listen(model: Model, request: Request, prose: Prose, emit: Emit) -> Chunk:
    """Shows the reply as it streams, and returns it as one chunk."""
    chunk, thoughts, calls = Chunk(), [], []
    emit(Waiting("reading"))
    with closing(model.chat(request)) as chunks:
        for number, chunk in enumerate(chunks):
            if not number:
                emit(Waiting("writing"))
            if chunk.thinking:
                thoughts.append(chunk.thinking)
                emit(Thinking(chunk.thinking))
            if chunk.text:
                prose.add(chunk.text)
            calls += chunk.calls
    return replace(chunk, text=prose.text, thinking="".join(thoughts), calls=calls)
