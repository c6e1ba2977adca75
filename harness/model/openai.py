"""The OpenAI-compatible API of llama-server, vLLM and LM Studio."""

import json
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import groupby

from harness.config.schema import ModelSettings
from harness.events import Json
from harness.model.base import MIN_WINDOW, Call, Chunk, Model, Request, compact_json, request_body
from harness.model.calls import native_call
from harness.model.cloud import entries_named, refuse_cloud
from harness.model.server import Server


class OpenAIModel(Model):
    def __init__(self, server: Server, settings: ModelSettings, name: str) -> None:
        super().__init__(server, settings)
        self.name = name
        served = server.look_up("/v1/models").get("data") or []
        # A server with one model may take any name for it. If it does not, the first chat says so.
        entry: Json = next((entry for entry in served if entry["id"] == name), served[0] if len(served) == 1 else {})
        # Ollama speaks this API too, and forwards its cloud aliases here as well.
        refuse_cloud(settings, server.url, name, *entries_named(name, server.probe("/api/tags")))
        props = server.probe("/props") if entry.get("owned_by") == "llamacpp" else {}
        limit = entry.get("max_model_len") or props.get("default_generation_settings", {}).get("n_ctx")
        wanted = settings.context or limit or MIN_WINDOW
        self.window = min(wanted, limit or wanted)
        self.calls_tools = props.get("chat_template_caps", {}).get("supports_tool_calls", True)
        self.parameters = (entry.get("meta") or {}).get("n_params") or 0

    def encode(self, message: Json) -> str:
        wire: Json = {key: message[key] for key in ("role", "content", "tool_call_id") if key in message}
        if calls := message.get("tool_calls"):
            wire["tool_calls"] = [
                {
                    "id": call["id"],
                    "type": "function",
                    "function": call["function"] | {"arguments": compact_json(call["function"]["arguments"])},
                }
                for call in calls
            ]
        return compact_json(wire)

    def _stream(self, request: Request) -> Generator[Chunk, None, None]:
        body = request_body(self._fields(request), _alternating(request.messages))
        calls: dict[object, Json] = defaultdict(lambda: {"function": {"name": "", "arguments": []}})
        finish = ""
        usage: Json = {}
        with closing(self.server.lines("/v1/chat/completions", body, deadline=request.deadline)) as lines:
            for page in self._events(lines):
                usage = page.get("usage") or usage
                for choice in page.get("choices") or ():
                    delta = choice.get("delta") or {}
                    finish = choice.get("finish_reason") or finish
                    for piece in delta.get("tool_calls") or ():
                        _extend(calls[piece.get("index", piece.get("id"))], piece)
                    yield Chunk(
                        delta.get("content") or "", delta.get("reasoning_content") or delta.get("reasoning") or ""
                    )
        yield Chunk(
            calls=list(map(_joined, calls.values())),
            finish="stop" if finish == "tool_calls" else finish,
            prompt_tokens=usage.get("prompt_tokens") or 0,
            output_tokens=usage.get("completion_tokens") or 0,
        )

    def _events(self, lines: Iterable[bytes]) -> Iterator[Json]:
        for line in lines:
            field, _, data = line.partition(b":")
            if field == b"error":
                raise self.server.fault(data.decode(errors="replace"), 500)
            if field == b"data" and data.strip() != b"[DONE]":
                yield self.server.decode(data)

    def _fields(self, request: Request) -> Json:
        fields: Json = {
            "model": self.name,
            "stream": True,
            "stream_options": {"include_usage": True},
            "temperature": self.settings.temperature,
        }
        if request.tools:
            fields["tools"] = request.tools
        if request.tools and request.schema:  # servers refuse the two together; all that is wanted is an answer
            fields["tool_choice"] = "none"
        elif request.schema:
            fields["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "step", "schema": request.schema},
            }
        if request.max_tokens:
            fields["max_tokens"] = request.max_tokens
        think = self.settings.think if request.think else False
        if isinstance(think, str):
            fields["reasoning_effort"] = think
        elif think is not None:
            fields["chat_template_kwargs"] = {"enable_thinking": think}
        return fields


def _alternating(messages: Iterable[str]) -> list[str]:
    """Joins the user's messages that follow one another, which Gemma's and Mistral's templates refuse."""
    joined: list[str] = []
    for by_user, group in groupby(messages, lambda message: message.startswith('{"role":"user"')):
        if len(run := list(group)) > 1 and by_user:
            run = [compact_json({"role": "user", "content": "\n\n".join(json.loads(each)["content"] for each in run)})]
        joined += run
    return joined


def _extend(call: Json, piece: Json) -> None:
    """Calls are streamed in fragments."""
    call["id"] = piece.get("id") or call.get("id")
    function = piece.get("function") or {}
    call["function"]["name"] = function.get("name") or call["function"]["name"]
    arguments = function.get("arguments") or ""
    call["function"]["arguments"].append(arguments if isinstance(arguments, str) else compact_json(arguments))


def _joined(call: Json) -> Call:
    return native_call(call | {"function": call["function"] | {"arguments": "".join(call["function"]["arguments"])}})
