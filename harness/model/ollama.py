"""Ollama's own API. Its SDK is not used here, since that cannot forbid truncation and hides remote models."""

import re
from collections.abc import Generator
from contextlib import closing

from harness.config.schema import ModelSettings
from harness.events import Json
from harness.machine import memory_bytes
from harness.model.address import is_loopback
from harness.model.base import MIN_WINDOW, Chunk, Model, Request, compact_json, request_body
from harness.model.calls import native_call
from harness.model.cloud import entries_named, refuse_cloud
from harness.model.server import Server

WINDOWS = (32768, 16384, MIN_WINDOW)
REMOTE_WINDOW = 16384  # that machine's memory is unknown
CACHE_SHARE = 0.2  # of memory
KEEP_ALIVE = "30m"  # the default of five minutes loses the cache while the user reads a diff


class OllamaModel(Model):
    def __init__(self, server: Server, settings: ModelSettings, name: str) -> None:
        super().__init__(server, settings)
        self.name = name
        refuse_cloud(settings, server.url, name, *entries_named(name, server.look_up("/api/tags")))
        shown = server.look_up("/api/show", {"model": name})
        refuse_cloud(settings, server.url, name, shown)
        info = shown.get("model_info") or {}
        prefix = f"{info.get('general.architecture')}."
        shape = {key.removeprefix(prefix): value for key, value in info.items() if isinstance(value, int)}
        capabilities = shown.get("capabilities")
        self.calls_tools = "tools" in capabilities if capabilities else ".Tools" in shown.get("template", "")
        self.parameters = shape.get("general.parameter_count") or _stated_size(shown)
        wanted = settings.context or self._suitable_window(shape, shown.get("parameters") or "")
        self.window = min(wanted, shape.get("context_length") or wanted)
        self._loaded = False

    def encode(self, message: Json) -> str:
        return compact_json(message)

    def _stream(self, request: Request) -> Generator[Chunk, None, None]:
        def report_loading() -> None:
            if request.on_loading and not self._loaded:
                running = self.server.probe("/api/ps", seconds=0.5)
                self._loaded = not running or bool(entries_named(self.name, running))
                request.on_loading(not self._loaded)

        body = request_body(self._fields(request), request.messages)
        with closing(self.server.lines("/api/chat", body, deadline=request.deadline, on_quiet=report_loading)) as lines:
            for line in filter(bytes.strip, lines):
                page = self.server.decode(line)
                refuse_cloud(self.settings, self.server.url, self.name, page)
                self._loaded = True
                message = page.get("message") or {}
                yield Chunk(
                    message.get("content") or "",
                    message.get("thinking") or "",
                    [native_call(call) for call in message.get("tool_calls") or ()],
                    (page.get("done_reason") or "stop") if page.get("done") else "",
                    page.get("prompt_eval_count") or 0,
                    page.get("eval_count") or 0,
                )

    def shrink_window(self) -> bool:
        if self.settings.context or self.window <= MIN_WINDOW:
            return False
        self.window = max(MIN_WINDOW, self.window // 2)
        return True

    def _fields(self, request: Request) -> Json:
        # A penalty on repeats, the default of older servers, punishes copying a line of code.
        options = {"num_ctx": self.window, "temperature": self.settings.temperature, "repeat_penalty": 1.0}
        if request.max_tokens:
            options["num_predict"] = request.max_tokens
        optional = {
            "tools": request.tools or None,
            "format": request.schema,
            "think": self.settings.think if request.think else False,
        }
        return {
            "model": self.name,
            "stream": True,
            "truncate": False,
            "shift": False,
            "keep_alive": KEEP_ALIVE,
            "options": options,
            **{key: value for key, value in optional.items() if value is not None},
        }

    def _suitable_window(self, shape: dict[str, int], modelfile_parameters: str) -> int:
        """It depends on nothing that varies, since a change of window reloads the model."""
        if own := re.search(r"^num_ctx\s+(\d+)", modelfile_parameters, re.MULTILINE):
            return max(MIN_WINDOW, int(own[1]))
        if not is_loopback(self.server.url):
            return REMOTE_WINDOW
        heads = shape.get("attention.head_count") or 32
        head_size = shape.get("attention.key_length") or shape.get("embedding_length", 4096) // heads
        # Keys and values, two bytes each.
        token_bytes = 4 * shape.get("block_count", 32) * shape.get("attention.head_count_kv", 8) * head_size
        return next((size for size in WINDOWS if size * token_bytes <= CACHE_SHARE * memory_bytes()), MIN_WINDOW)


def _stated_size(shown: Json) -> float:
    size = re.fullmatch(r"([\d.]+)([MB])", (shown.get("details") or {}).get("parameter_size") or "")
    return float(size[1]) * (1e9 if size[2] == "B" else 1e6) if size else 0
