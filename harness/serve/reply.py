"""One chat completion, in the shapes that OpenAI's API gives it."""

import json
import secrets
import time

from harness.events import End, Json
from harness.serve.markdown import without_images
from harness.serve.narration import Narrator, summary

MODEL = "harness"
EVENT_STREAM = "text/event-stream"
DONE = "data: [DONE]\n\n"


def server_event(data: Json) -> str:
    return f"data: {json.dumps(data)}\n\n"


class Reply:
    def __init__(self, stream: bool) -> None:
        self.stream = stream
        self.narrator = Narrator()
        self.end = End("done", "")
        self._header = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": MODEL}

    @property
    def content(self) -> str:
        """All that the client is told. Only a stream shows the calls on the way."""
        if self.stream:
            return "".join(self.narrator.text)
        return without_images(self.end.answer + summary(self.end)).strip()

    def whole(self, content: str) -> Json:
        choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": self._finish}
        return {**self._header, "object": "chat.completion", "choices": [choice], "usage": self._usage}

    def chunk(self, **delta: str) -> str:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": None}])

    def last(self, usage: bool = False) -> str:
        finish = self._chunk(choices=[{"index": 0, "delta": {}, "finish_reason": self._finish}])
        return finish + (self._chunk(choices=[], usage=self._usage) if usage else "") + DONE

    def _chunk(self, **fields: object) -> str:
        return server_event({**self._header, "object": "chat.completion.chunk", **fields})

    @property
    def _finish(self) -> str:
        return "length" if self.end.status == "limit" else "stop"

    @property
    def _usage(self) -> Json:
        read, written = self.narrator.prompt_tokens, self.narrator.output_tokens
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
