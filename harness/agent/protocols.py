"""The two ways to talk about tools: the server's native calls, or JSON in text after a few worked examples."""

from collections.abc import Mapping

from harness.agent import prompt
from harness.agent.examples import examples
from harness.agent.history import calls_of
from harness.agent.schemas import FLAT, any_step
from harness.events import Json
from harness.model.base import Call, Model, compact_json
from harness.tools.base import Tool

TEXT = """\
You are a coding agent. Reply in JSON with one tool call, or your answer.
Tools: {}"""


class Protocol:
    """Native calls. A model that is good at them needs no examples."""

    def __init__(self, model: Model, tools: Mapping[str, Tool], notes: str) -> None:
        self.model = model
        self.tools = tools
        self.offered: list[Json] = []
        self.schema: Json | None = None
        self.prefix = [self.encode(message) for message in self._opening(notes)]
        self.size = len("".join([*self.prefix, compact_json(self.offered)]).encode())

    def encode(self, message: Json) -> str:
        return self.model.encode({key: value for key, value in message.items() if key != "task"})

    def _opening(self, notes: str) -> list[Json]:
        for tool in self.tools.values():
            function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            self.offered.append({"type": "function", "function": function})
        return [{"role": "system", "content": prompt.NATIVE + notes}]


class TextProtocol(Protocol):
    def encode(self, message: Json) -> str:
        role, content = message["role"], message["content"]
        if role == "assistant":
            content = "\n".join(map(_written, calls_of(message))) or compact_json({"answer": content})
        elif role == "tool":
            role, content = "user", f"Result:\n{content}"
        return self.model.encode({"role": role, "content": content})

    def _opening(self, notes: str) -> list[Json]:
        self.schema = any_step(self.tools)
        system = TEXT.format(" ".join(map(_signature, self.tools.values())))
        return [{"role": "system", "content": system + notes}, *examples(self.tools)]


def protocol_for(model: Model, tools: Mapping[str, Tool], notes: str) -> Protocol:
    return (Protocol if model.native else TextProtocol)(model, tools, notes)


def _written(call: Call) -> str:
    return compact_json({"tool": call.name} | (call.arguments if call.name in FLAT else {"arguments": call.arguments}))


def _signature(tool: Tool) -> str:
    if tool.name in FLAT:
        required = tool.parameters.get("required") or tool.parameters["properties"]
        return f"{tool.name}({','.join(required)})"
    return f"\n{tool.name}(arguments: {compact_json(tool.parameters.get('properties', {}))}): {tool.description}"
