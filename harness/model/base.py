"""What the agent needs of a model, whichever server runs it.

Messages have Ollama's shape everywhere in harness; a client for another API translates them in `encode`.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field

from harness.config.schema import ModelSettings
from harness.events import Json
from harness.model.server import Server

SMALL_PARAMETERS = 3e9
MIN_WINDOW = 8192


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json
    id: str = ""


@dataclass(frozen=True)
class Request:
    messages: Sequence[str]  # each from Model.encode, so that a long history is not encoded again at every step
    tools: Sequence[Json] = ()
    schema: Json | None = None  # the reply must match it
    max_tokens: int | None = None
    think: bool = True  # False turns thinking off; True leaves it to the settings
    deadline: float | None = None
    on_loading: Callable[[bool], None] | None = None  # told, during a silence, whether the model is still loading


@dataclass
class Chunk:
    """A piece of a reply. Only the last has a `finish`."""

    text: str = ""
    thinking: str = ""
    calls: list[Call] = field(default_factory=list)
    finish: str = ""  # "stop" if the model ended the reply itself
    prompt_tokens: int = 0
    output_tokens: int = 0


class Model(ABC):
    name: str
    window: int
    calls_tools: bool
    parameters: float  # 0 if the server does not say

    def __init__(self, server: Server, settings: ModelSettings) -> None:
        self.server = server
        self.settings = settings

    @property
    def small(self) -> bool:
        return 0 < self.parameters < SMALL_PARAMETERS

    @property
    def native(self) -> bool:
        """Whether to use the server's own tool calls, rather than JSON in text."""
        if self.settings.protocol == "auto":
            return self.calls_tools and not self.small
        return self.settings.protocol == "native"

    @abstractmethod
    def encode(self, message: Json) -> str: ...

    @abstractmethod
    def _stream(self, request: Request) -> Generator[Chunk, None, None]: ...

    def chat(self, request: Request) -> Generator[Chunk, None, None]:
        """Raises the errors of model.errors. Closing the generator stops the model."""
        with self.server.expecting_its_api():
            yield from self._stream(request)

    def shrink_window(self) -> bool:
        """Take a smaller window, if that is ours to choose."""
        return False


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def request_body(fields: Json, messages: Sequence[str]) -> str:
    return f'{compact_json(fields)[:-1]},"messages":[{",".join(messages)}]}}'
