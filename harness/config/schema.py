"""The settings, as the rest of harness sees them once the layers are merged."""

from dataclasses import dataclass, field
from typing import Any, Literal

from harness.effects import Decision, Mode


@dataclass(frozen=True)
class Rule:
    decision: Decision
    tool: str  # "Bash", "Read", "Edit", "Net", or a tool's own name, which may end in "*"
    pattern: str | None  # between the brackets, without any "!"; None covers the whole tool
    text: str  # as written
    file: str = "built-in"
    line: int = 0
    negated: bool = False
    lifts_built_in: bool = True  # False for a "!" in a repo's file that is not yet trusted

    @property
    def source(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class ModelSettings:
    name: str | None = None
    host: str | None = None  # None: nobody named one, so the default address is used
    api: Literal["ollama", "openai"] = "ollama"
    context: int | None = None
    temperature: float = 0.1
    think: bool | str | None = None
    planner: str | None = None
    protocol: Literal["auto", "native", "text"] = "auto"
    allow_cloud: bool = False  # never taken from a repo's file


@dataclass(frozen=True)
class AgentSettings:
    mode: Mode = Mode.DEFAULT
    max_steps: int = 50
    max_time: float | None = None
    tools: tuple[str, ...] = ()
    searxng: str | None = None


@dataclass(frozen=True)
class Grant:
    command: str  # as written inside Bash(...), or the name of a custom tool or mcp__server
    read: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    net: tuple[str, ...] = ()
    sockets: tuple[str, ...] = ()
    outside: bool = False


@dataclass(frozen=True)
class SandboxSettings:
    enabled: bool = True  # never taken from a repo's file
    grant: tuple[Grant, ...] = ()


@dataclass(frozen=True)
class CustomTool:
    description: str
    command: tuple[str, ...]
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class McpServer:
    command: tuple[str, ...] = ()
    url: str | None = None


@dataclass(frozen=True)
class Config:
    model: ModelSettings = ModelSettings()
    agent: AgentSettings = AgentSettings()
    rules: tuple[Rule, ...] = ()  # every layer but the built-in one, which the policy adds
    sandbox: SandboxSettings = SandboxSettings()
    tools: dict[str, CustomTool] = field(default_factory=dict)
    mcp: dict[str, McpServer] = field(default_factory=dict)
    files: tuple[str, ...] = ()  # the config files in force, which the agent may never edit
    withheld: tuple[str, ...] = ()  # in words, what the repo's file would widen once it is trusted
