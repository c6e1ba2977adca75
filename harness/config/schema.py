"""The settings. Their annotations are the one definition of agent.toml: its checks and JSON Schema follow from them.

Beside a type stand its description and, in a dict, any further JSON Schema keywords.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from harness.effects import Decision, Mode

Meaning = tuple[Decision, str, str | None, bool]
EXTRA_TOOLS = ("task", "remember", "web_search", "web_fetch")
BUILT_IN, CONVERSATION = "built-in", "this conversation"  # the sources of the rules that stand in no file
_POSITIVE = {"exclusiveMinimum": 0}


@dataclass(frozen=True)
class Rule:
    decision: Decision
    tool: str  # "Bash", "Read", "Edit", "Net", or a tool's own name, which may end in "*"
    pattern: str | None  # between the brackets, without any "!"; None covers the whole tool
    text: str  # as written
    file: str = BUILT_IN
    line: int = 0
    negated: bool = False
    lifts_built_in: bool = True  # False for a "!" in a repo's file that is not yet trusted

    @property
    def source(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    @property
    def meaning(self) -> Meaning:
        """Equal for two spellings of one rule, wherever they are written."""
        pattern = self.pattern
        if self.tool == "Bash" and pattern and pattern.endswith(" *"):
            pattern = pattern[:-2] + ":*"
        return self.decision, self.tool, pattern, self.negated

    @property
    def widens(self) -> bool:
        """An allow rule, or an exception to a deny or ask rule."""
        return (self.decision is Decision.ALLOW) != self.negated


@dataclass(frozen=True)
class ModelSettings:
    name: Annotated[str | None, "The model. Default: the best installed one that can call tools."] = None
    host: Annotated[str | None, "The model server's address. Default: OLLAMA_HOST, else this machine."] = None
    api: Annotated[Literal["ollama", "openai"], "The protocol that the server speaks."] = "ollama"
    context: Annotated[int | None, "The context window, in tokens. Default: to suit the model.", _POSITIVE] = None
    temperature: Annotated[float, "How freely the model samples.", {"minimum": 0}] = 0.1
    think: Annotated[bool | str | None, 'Whether the model thinks first, or how hard, such as "low".'] = None
    planner: Annotated[str | None, "A second model that plans, read-only, before the first one works."] = None
    protocol: Annotated[Literal["auto", "native", "text"], "How the model calls tools."] = "auto"
    allow_cloud: Annotated[bool, "Permit models that run in a cloud. Never taken from a repo's file."] = False


@dataclass(frozen=True)
class AgentSettings:
    mode: Annotated[Mode, "What happens to a call that no rule matches."] = Mode.DEFAULT
    max_steps: Annotated[int, "The most replies in one task.", _POSITIVE] = 50
    max_time: Annotated[float | None, "The most seconds for one task.", _POSITIVE] = None
    tools: Annotated[tuple[str, ...], "Tools beyond the six.", {"items": {"type": "string", "enum": EXTRA_TOOLS}}] = ()
    searxng: Annotated[str | None, "The URL of a SearXNG server for web_search. Default: DuckDuckGo."] = None


@dataclass(frozen=True)
class Permissions:
    allow: Annotated[tuple[str, ...], "Calls that run unasked, such as Bash(npm test:*) or Edit(src/**)."] = ()
    ask: Annotated[tuple[str, ...], "Calls that need approval, even if an allow rule matches."] = ()
    deny: Annotated[tuple[str, ...], "Calls that never run, such as Read(.env)."] = ()


@dataclass(frozen=True)
class Grant:
    command: Annotated[str, "As written inside Bash(...), or the name of a custom tool or mcp__server."]
    read: Annotated[tuple[str, ...], "Paths that it may read, denied ones too."] = ()
    env: Annotated[tuple[str, ...], "Secret-looking variables that it keeps."] = ()
    net: Annotated[tuple[str, ...], "Hosts that it may reach, as written inside Net(...)."] = ()
    sockets: Annotated[tuple[str, ...], "Paths of Unix sockets that it may use."] = ()
    outside: Annotated[bool, "Run it with no sandbox at all."] = False


@dataclass(frozen=True)
class SandboxSettings:
    enabled: Annotated[bool, "Run commands in the sandbox. Never taken from a repo's file."] = True
    grant: Annotated[tuple[Grant, ...], "What one command gets beyond the rules."] = ()


@dataclass(frozen=True)
class CustomTool:
    description: Annotated[str, "What the model is told that the tool does."]
    command: Annotated[tuple[str, ...], "The program and its arguments; {name} is a parameter.", {"minItems": 1}]
    parameters: Annotated[dict[str, dict[str, Any]], "A JSON Schema for each parameter."] = field(default_factory=dict)


@dataclass(frozen=True)
class McpServer:
    command: Annotated[tuple[str, ...], "A stdio server's program and arguments.", {"minItems": 1}] = ()
    url: Annotated[str | None, "A streamable HTTP server's address."] = None
    token_env: Annotated[str | None, "The environment variable that holds that server's bearer token."] = None


@dataclass(frozen=True)
class Case:
    """One call, and the decision that it should get."""

    expect: Annotated[Literal["allow", "ask", "deny"], "The right decision."]
    bash: Annotated[str | None, "A command line."] = None
    read: Annotated[str | None, "A path to read, from the workspace root."] = None
    edit: Annotated[str | None, "A path to change, from the workspace root."] = None
    net: Annotated[str | None, "A host, host:port or URL to reach."] = None
    tool: Annotated[str | None, "The name of another tool to call."] = None
    mode: Annotated[Mode | None, "The mode to judge it in. Default: this file's."] = None

    @property
    def calls(self) -> list[tuple[str, str]]:
        """Each (key, input) that is set. A valid case has one."""
        return [(key, value) for key in ("bash", "read", "edit", "net", "tool") if (value := getattr(self, key))]


@dataclass(frozen=True)
class Document:
    """The permissions and settings of the harness coding agent."""

    requires: Annotated[str | None, 'The versions of harness that may read this file, such as ">=0.1".'] = None
    model: Annotated[ModelSettings | None, "The model and its server. The user's own file wins."] = None
    agent: Annotated[AgentSettings | None, "The mode, limits and extra tools."] = None
    permissions: Annotated[Permissions | None, "The rules. Deny beats ask, and ask beats allow."] = None
    sandbox: Annotated[SandboxSettings | None, "What commands can see and reach."] = None
    tools: Annotated[dict[str, CustomTool] | None, "Custom tools, by name."] = None
    mcp: Annotated[dict[str, McpServer] | None, "MCP servers, by name."] = None
    test: Annotated[tuple[Case, ...], "Cases for `harness policy test`."] = ()


@dataclass(frozen=True)
class Config:
    """The layers, merged."""

    model: ModelSettings = ModelSettings()
    agent: AgentSettings = AgentSettings()
    rules: tuple[Rule, ...] = ()  # every layer but the built-in one, which the policy adds
    sandbox: SandboxSettings = SandboxSettings()
    tools: dict[str, CustomTool] = field(default_factory=dict)
    mcp: dict[str, McpServer] = field(default_factory=dict)
    files: tuple[str, ...] = ()  # the config files in force, which the agent may never edit
    withheld: tuple[str, ...] = ()  # in words, what the repo's file would widen once it is trusted
    ignored: tuple[str, ...] = ()  # in words, what is written but has no effect
